"""Kernels that are compiled in one call and called like functions."""

import threading

import numpy as np
import pytest

from cubind import driver

from .support import busy, close, compile_cubin, once, randn, require_gpu

torch = require_gpu("torch")
SOURCE = """
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;
namespace ns {
template <class T, int N> __global__ void scale(const T *x, T *y, T by) {
    int i = cg::this_grid().thread_rank();
    if (i < N) y[i] = x[i] * by;
}
}
extern "C" __global__ void mix(double *out, float a, __nv_bfloat16 b, unsigned char c, bool d) {
    out[0] = a; out[1] = float(b); out[2] = c; out[3] = d;
}
__global__ void wide(int *out, int last) {
    extern __shared__ int room[];
    room[last] = cg::this_cluster().num_blocks();
    *out = room[last];
}
"""
TYPES = {"float": torch.float32, "__half": torch.float16, "__nv_bfloat16": torch.bfloat16}


@pytest.mark.parametrize("name", [*TYPES, "double"])
@pytest.mark.parametrize("by", [3, 3.0, np.float64(3), np.int8(3)], ids=repr)
def test_numbers_are_converted_and_arrays_checked(name, by):
    kernel = driver.Kernel.from_source(SOURCE, f"ns::scale<{name}, 100>")
    x, y = (randn(100, dtype=TYPES.get(name, torch.float64)) for _ in range(2))
    for each in (kernel, kernel.get_function()):
        each(x, y.zero_(), by, grid=4, block=(8, 4))
        assert torch.equal(y, x * 3)
        with pytest.raises(ValueError, match="argument 1 has int32 elements"):
            each(x, y.int(), by, grid=4, block=32)
        with pytest.raises(ValueError, match="argument 0 is not contiguous"):
            each(x[::2], y, by, grid=1, block=32)
        with pytest.raises(TypeError, match="argument 2 must be a number"):
            each(x, y, x, grid=1, block=32)


def test_the_types_of_a_c_kernel_are_known_from_its_source():
    mix, out = driver.Kernel.from_source(SOURCE, "mix"), randn(4, dtype=torch.float64)
    mix(out, 3, 3.0, 200, True, grid=1, block=1)
    assert out.tolist() == [3, 3, 200, 1]
    with pytest.raises(OverflowError, match="argument 3"):
        mix(out, 3, 3.0, -1, True, grid=1, block=1)
    with pytest.raises(TypeError, match="argument 3"):
        mix(out, 3, 3.0, 1.5, True, grid=1, block=1)
    with pytest.raises(TypeError, match="takes 5 arguments"):
        mix(out, grid=1, block=1)
    once(mix, out, 4, 5, 255, False)
    assert out.tolist() == [4, 5, 255, 0]


def test_a_kernel_of_unknown_types(module):
    out = torch.zeros(1, dtype=torch.int32, device="cuda")
    module.get_function("add")(out, np.int32(2), grid=(2, 3), block=5)
    assert out.item() == 60


@pytest.mark.parametrize("cluster", [None, 2, (4, 4)])
def test_shared_memory_and_clusters(cluster):
    wide = driver.Kernel.from_source(SOURCE, "wide")
    out = torch.zeros(1, dtype=torch.int32, device="cuda")
    image = compile_cubin("__global__ void k(int *x, int) { *x = 7; }")
    how = {"grid": (4, 4), "block": 1, "cluster": cluster}
    for nbytes in (1024, 100 << 10, 50 << 10):
        wide(out.zero_(), nbytes // 4 - 1, shared_memory=nbytes, **how)
        assert out.item() == np.prod(cluster or 1)
    driver.Module(image).get_function("_Z1kPii")(out, 1.0, shared_memory=100 << 10, **how)
    assert out.item() == 7


def test_streams_captures_and_threads():
    scale, x = driver.Kernel.from_source(SOURCE, "ns::scale<float, 8>"), randn(8)
    first = x.clone()
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        scale(x, x, 2, grid=1, block=8)
        scale(x, x, 3, grid=2, block=4, cluster=2)
    for is_named in (False, True):
        with busy(side := torch.cuda.Stream()):
            scale(x.neg_(), x, -1, grid=1, block=8, stream=side if is_named else None)
            close(x, first)
    thread = threading.Thread(target=scale, args=(x, x, 5), kwargs={"grid": 1, "block": 8})
    thread.start()
    thread.join()
    del scale, thread
    captured.replay()
    close(x, 30 * first)
