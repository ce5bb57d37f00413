"""An array is not laid out as the call is told."""

import numpy as np
import pytest
import torch

from cubind import cublas, cublaslt, cudnn, driver, runtime
from cubind.cudnn import backend

from .harness import FLOAT, N, describe, not_silent, ones, pointwise


def case_channels_last_under_a_contiguous_descriptor():
    x, y = ones(2, 8, 4, 3), ones(2, 8, 4, 3)
    other = x.to(memory_format=torch.channels_last)
    with not_silent():
        cudnn.Handle().transform_tensor(1.0, describe(x), other, 0.0, describe(y), y)


def case_write_outside_a_column():
    z = ones(16, 16)
    with not_silent():
        cublas.Handle().saxpy(16, 1.0, ones(16), 1, z[:, 0], 1)


def case_slice_with_the_wrong_leading_dimension():
    a, b, c = ones(8, 16)[:, :8], ones(8, 8), ones(8, 8)
    with not_silent():
        cublas.Handle().sgemm(N, N, 8, 8, 8, 1.0, b, 8, a, 8, 0.0, c, 8)


def case_copy_between_unlike_layouts():
    with not_silent():
        driver.memcpy_dtoh(np.empty((3, 2), np.float32), ones(2, 3).T)


def case_lazy_conjugate():
    x = torch.tensor([1 + 2j, 3 + 4j], device="cuda")
    with not_silent():
        cublas.Handle().cdotu(2, x.conj(), 1, x, 1)


def case_negative_batch_stride_before_the_array():
    a, c, handle = ones(12), ones(36)[12:24], cublas.Handle()
    with not_silent():
        handle.sgemm_strided_batched(N, N, 2, 2, 2, 1.0, a, 2, 4, a, 2, 4, 0.0, c, 2, -4, 3)


def case_short_bias():
    f32, a, d = cublaslt.DataType.R_32F, ones(64, 64), ones(64, 64)
    layout = cublaslt.MatrixLayout(f32, 64, 64, 64)
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, f32)
    op.set_attribute(cublaslt.MatmulDescAttributes.EPILOGUE, cublaslt.Epilogue.BIAS)
    with not_silent():
        op.set_attribute(cublaslt.MatmulDescAttributes.BIAS_POINTER, ones(16))
        cublaslt.Handle().matmul(op, 1.0, a, layout, a, layout, 0.0, d, layout, d, layout)


def case_tensor_map_larger_than_its_array():
    kind, small = driver.TensorMapDataType.FLOAT32, ones(16, 16)
    with not_silent():
        driver.tensor_map_encode_tiled(kind, small, (4096, 4096), (16384,), (16, 16), (1, 1))


def case_boolean_tensors_are_packed_bits():
    x, y = torch.randn(1, 32, 64, device="cuda"), ones(1, 32, 64)
    mask = x > 0
    try:
        tensors = xt, mt, yt = [backend.Tensor.from_array(each) for each in (x, mask, y)]
        pointwise("MUL", xdesc=xt, bdesc=mt, ydesc=yt).execute(
            dict(zip(tensors, (x, mask, y), strict=True))
        )
    except (ValueError, TypeError):
        return
    assert torch.equal(y, x * mask)


def case_number_of_another_type_by_value():
    x, y = ones(1, 32, 64), ones(1, 32, 64)
    xt, yt = map(backend.Tensor.from_array, (x, y))
    unit = dict(dimensions=(1, 1, 1), strides=(1, 1, 1), byte_alignment=4, unique_id=1)
    factor = backend.Tensor(data_type=FLOAT, is_by_value=True, **unit)
    pointwise("MUL", xdesc=xt, bdesc=factor, ydesc=yt).execute({xt: x, yt: y, factor: np.int64(3)})
    assert (y == 3).all(), y.flatten()[0]


def case_workspace_array_in_a_variant_pack():
    x = ones(8)
    backend.VariantPack(unique_ids=[1], data_pointers=[x], workspace=x)


def case_valid_views():
    handle, big = cublas.Handle(), torch.randn(16, 32, device="cuda")
    a, b, c = big[4:12, 8:16], torch.randn(8, 8, device="cuda"), ones(64)
    handle.sgemm(N, N, 8, 8, 8, 1.0, b, 8, a, 32, 0.0, c, 8)  # a slice, and flat storage
    torch.testing.assert_close(c.view(8, 8), a @ b)
    tall, x, y = big.T, torch.randn(16, device="cuda"), ones(32)
    handle.sgemv(N, 32, 16, 1.0, tall, 32, x, 1, 0.0, y, 1)  # column-major already
    torch.testing.assert_close(y, tall @ x)
    assert abs(handle.sdot(16, big[:, 3], 32, x, 1) - big[:, 3] @ x) < 1e-3
    nhwc, out = torch.randn(2, 4, 3, 8, device="cuda"), ones(2, 8, 4, 3)
    desc = cudnn.TensorDescriptor.from_4d(cudnn.TensorFormat.NHWC, FLOAT, 2, 8, 4, 3)
    cudnn.Handle().transform_tensor(1.0, desc, nhwc, 0.0, describe(out), out)
    assert torch.equal(out, nhwc.permute(0, 3, 1, 2))


def case_lazy_negation():
    x = torch.tensor([1 + 2j, 3 + 4j], device="cuda").conj().imag
    with not_silent():
        cublas.Handle().sasum(2, x, 2)


def case_plan_tensor_with_other_strides():
    x, y = ones(1, 32, 32), ones(1, 32, 32)
    xt, yt = map(backend.Tensor.from_array, (x, y))
    plan = pointwise("RELU_FWD", xdesc=xt, ydesc=yt)
    with not_silent():
        plan.execute({xt: x.transpose(1, 2), yt: y})
    ids = [xt.unique_id, yt.unique_id]
    pack = backend.VariantPack(unique_ids=ids, data_pointers=[x, ones(4)], workspace=ones(64))
    with pytest.raises(ValueError, match="16 bytes, but 4096"):
        cudnn.Handle().backend_execute(plan.execution_plan, pack)


def case_a_mask_is_used_byte_by_byte():
    x, y = torch.randn(1, 32, 64, device="cuda"), ones(1, 32, 64)
    tensors = xt, mt, yt = [backend.Tensor.from_array(each) for each in (x, x > 0, y)]
    plan = pointwise("MUL", xdesc=xt, bdesc=mt, ydesc=yt)
    plan.execute(dict(zip(tensors, (x, x > 0, y), strict=True)))
    assert torch.equal(y, x.relu())


def case_packed_booleans():
    x, y = torch.randn(1, 32, 64, device="cuda"), ones(1, 32, 64)
    xt, yt = map(backend.Tensor.from_array, (x, y))
    mt = backend.Tensor.from_array(x > 0, data_type=cudnn.DataType.BOOLEAN)
    plan = pointwise("MUL", xdesc=xt, bdesc=mt, ydesc=yt)
    bits = torch.from_numpy(np.packbits((x > 0).cpu().numpy(), bitorder="little")).cuda()
    plan.execute({xt: x, mt: bits, yt: y})
    assert torch.equal(y, x.relu())
    with not_silent():
        plan.execute({xt: x, mt: x > 0, yt: y})


def case_scale_and_auxiliary_buffers():
    names, half = cublaslt.MatmulDescAttributes, cublaslt.DataType.R_16F
    a, d = ones(128, 128, dtype=torch.half), ones(128, 128, dtype=torch.half)
    layout, handle = cublaslt.MatrixLayout(half, 128, 128, 128), cublaslt.Handle()

    def multiply(**attributes):
        op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, cublaslt.DataType.R_32F)
        for name, value in attributes.items():
            op.set_attribute(names[name], value)
        handle.matmul(op, 1.0, a, layout, a, layout, 0.0, None, layout, d, layout)

    gelu = dict(EPILOGUE=cublaslt.Epilogue.GELU_AUX, EPILOGUE_AUX_LD=128)
    multiply(**gelu, EPILOGUE_AUX_POINTER=(before := torch.zeros_like(d)))
    assert (before == 128).all()
    relu = dict(EPILOGUE=cublaslt.Epilogue.RELU_AUX, EPILOGUE_AUX_LD=128)
    multiply(**relu, EPILOGUE_AUX_POINTER=ones(2048, dtype=torch.uint8))
    outer = cublaslt.MatmulMatrixScale.OUTER_VEC_32F
    for attributes in (
        gelu | dict(EPILOGUE_AUX_POINTER=before[:64]),
        relu | dict(EPILOGUE_AUX_POINTER=driver.mem_alloc(2047)),
        dict(EPILOGUE=cublaslt.Epilogue.BIAS, BIAS_POINTER=ones(128)),
        dict(A_SCALE_MODE=outer, A_SCALE_POINTER=ones(1)),
        dict(B_SCALE_POINTER=ones(1, dtype=torch.float64)),
    ):
        with pytest.raises(ValueError, match="_POINTER has"):
            multiply(**attributes)


def case_arrays_in_copy_records():
    device, host = ones(4, 8), np.zeros((4, 8), np.float32)
    kinds = dict(srcMemoryType=driver.MemoryType.DEVICE, dstMemoryType=driver.MemoryType.HOST)
    copy = dict(srcDevice=device, srcPitch=32, dstHost=host, dstPitch=32, WidthInBytes=32, **kinds)
    driver.memcpy_2d(copy | dict(Height=4))
    assert host.all()
    for wrong in (
        dict(Height=5),
        dict(Height=4, dstY=1),
        dict(Height=4, srcDevice=ones(4, 9)[:, :8]),
    ):
        with pytest.raises(ValueError, match="copy.(src|dst)"):
            driver.memcpy_2d(copy | wrong)
    with pytest.raises(ValueError, match="128 bytes, but 256"):
        driver.memcpy_3d(copy | dict(Height=4, Depth=2, srcHeight=4, dstHeight=4))
    with pytest.raises(ValueError, match="128 bytes, but 256"):
        runtime.memset_3d(dict(ptr=device, pitch=32, xsize=32, ysize=4), 0, (32, 4, 2))
    with pytest.raises(ValueError, match="128 bytes, but 132"):
        runtime.Graph().add_memset_node((), dict(dst=device, elementSize=4, width=33, height=1))
