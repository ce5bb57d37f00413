"""What a function's arguments mean."""

import pytest
import torch

from cubind import cublas, cudnn, driver, runtime

from ..support import compile_cubin
from .blas import call_without, unread_if_alpha_is_zero
from .harness import FLOAT, SOURCE, N, describe, first_int, ones, start


def case_transform_from_double():
    x, y = ones(2, 4, 2, 2, dtype=torch.float64), ones(2, 4, 2, 2)
    cudnn.Handle().transform_tensor(3.0, describe(x), x, 2.0, describe(y), y)
    assert (y == 5).all(), y.flatten()[0]


def case_algorithm_searches_give_all():
    handle, x, w = (
        cudnn.Handle(),
        describe(ones(8, 64, 16, 16, dtype=torch.half)),
        ones(64, 64, 3, 3),
    )
    weights = cudnn.FilterDescriptor.from_array(w.half())
    mode = cudnn.ConvolutionMode.CROSS_CORRELATION
    convolution = cudnn.ConvolutionDescriptor((1, 1), (1, 1), (1, 1), mode, FLOAT)
    convolution.set_math_type(cudnn.MathType.TENSOR_OP_MATH)
    most = handle.get_convolution_forward_algorithm_max_count()
    search = handle.get_convolution_forward_algorithm_v7
    assert len(search(x, weights, convolution, x)) == len(search(x, weights, convolution, x, most))
    assert most > 8 and len(search(x, weights, convolution, x, 3)) == 3


def case_none_for_an_operand_that_is_not_read():
    handle, a, c = cublas.Handle(), ones(64, 64), ones(64, 64)
    handle.sgemm(N, N, 64, 64, 64, 0.0, None, 64, None, 64, 2.0, c, 64)
    handle.sgemm(N, N, 64, 64, 0, 1.0, None, 64, None, 1, 2.0, c, 64)
    handle.sgemm_strided_batched(N, N, 64, 64, 64, 0.0, None, 64, 0, None, 64, 0, 2.0, c, 64, 0, 1)
    handle.sgemv(N, 64, 64, 0.0, None, 64, None, 1, 1.0, c, 1)
    handle.sgeam(N, N, 64, 64, 0.0, None, 64, 1.0, c, 64, c, 64)
    handle.saxpy(64, 0.0, None, 1, c, 1)
    handle.saxpy(0, 1.0, None, 1, None, 1)
    assert (c == 8).all()
    with pytest.raises(TypeError, match="a must not be None"):
        handle.ssyrk(cublas.FillMode.LOWER, N, 64, 64, 0.0, None, 64, 0.5, c, 64)
    with pytest.raises(TypeError, match="b must not be None"):
        handle.sgeam(N, N, 64, 64, 1.0, a, 64, 1.0, None, 64, c, 64)
    with pytest.raises(TypeError, match="a must not be None"):
        handle.sgemm(N, N, 64, 64, 64, 1.0, None, 64, a, 64, 0.0, c, 64)


def case_every_operand_that_a_zero_alpha_leaves_unread():
    start()
    handle = cublas.Handle()
    for name, operands in unread_if_alpha_is_zero().items():
        for size in (1, 8, 300):
            call_without(handle, name, operands, size)
            driver.ctx_synchronize()


def case_launch_attributes_without_their_count():
    start()
    code = """extern "C" __global__ void size(int *x) {
        asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*x));
    }"""
    kernel, x = driver.Module(compile_cubin(code)).get_function("size"), driver.mem_alloc(4)
    cluster = driver.LaunchAttribute(id=driver.LaunchAttributeID.CLUSTER_DIMENSION)
    cluster.value.clusterDim = (2, 1, 1)
    driver.launch_kernel_ex(driver.LaunchConfig(2, 1, 1, 1, 1, 1, attrs=[cluster]), kernel, [x])
    assert first_int(x) == 2


def case_sizes_of_uint8gemm_bias():
    a, short = ones(64, dtype=torch.uint8), ones(63, dtype=torch.uint8)
    with pytest.raises(ValueError, match="c has 63 bytes, but 64"):
        cublas.Handle().uint8gemm_bias(N, N, N, 8, 8, 8, a, 0, 8, a, 0, 8, short, 0, 8, 1, 0)


def case_truncated_cubin():
    start()
    image = compile_cubin(SOURCE)
    for load in (driver.Module, driver.Library, runtime.Library):
        for length in (20, len(image) // 2, len(image) - 1):
            with pytest.raises(ValueError, match="cut short"):
                load(image[:length])
