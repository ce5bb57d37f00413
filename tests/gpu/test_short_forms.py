"""The short ways to make plans, descriptors, captures and memory, against PyTorch and CuPy."""

import multiprocessing
import os

import numpy as np
import pytest

from cubind import cublaslt, cufft, cusolver, cusparse, driver

from ..support import python
from .support import busy, close, permuted, randn, read, require_gpu, spoiled, zeroed

torch = require_gpu("torch")
PLAIN, FLOAT = cusparse.Operation.NON_TRANSPOSE, cusparse.DataType.R_32F


@pytest.mark.parametrize(
    "line", ["mem_alloc(8)", "Stream()", "Event()", "mem_get_info()", "VirtualMemory(8, 8)"]
)
def test_a_first_call_gets_the_primary_context(line):
    same = "driver.ctx_get_current() == driver.device_primary_ctx_retain(0)"
    done = python(f"from cubind import driver; driver.{line}; print({same})", env=os.environ)
    assert done.stdout == "True\n", done.stderr


# Workspaces. The tests of each library leave them out too.


def factorize(handle, a, info=None):
    handle.spotrf(cusolver.FillMode.LOWER, len(a), a, len(a), None, info)


def test_workspaces_on_several_streams_and_in_a_capture():
    root, handle = randn(300, 300), cusolver.Handle()
    whole = (root @ root.T + 300 * torch.eye(300, device="cuda")).T
    copies, info = [whole.clone() for _ in range(5)], torch.zeros(5, dtype=torch.int32).cuda()
    for i, stream in enumerate([torch.cuda.Stream(), torch.cuda.Stream()] * 2):
        with busy(stream):
            factorize(handle, copies[i], info[i:])
    torch.cuda.synchronize()
    with driver.Stream() as stream:
        with stream.capture() as graph:
            factorize(handle, copies[4], info[4:])
        graph.instantiate().launch(stream)
        stream.synchronize()
    for each in copies:
        close(each.tril(), torch.linalg.cholesky(whole), 1e-3)


def test_the_workspace_of_an_algorithm():
    half, handle = cublaslt.DataType.R_16F, cublaslt.Handle()
    a, b, d = (randn(*e, dtype=torch.float16).T for e in ((8192, 32), (32, 8192), (32, 32)))
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, cublaslt.DataType.R_32F)
    ad, bd, dd = (cublaslt.MatrixLayout(half, *each.shape, len(each)) for each in (a, b, d))
    preference = cublaslt.MatmulPreference(max_workspace_bytes=32 << 20)
    found = handle.matmul_algo_get_heuristic(op, ad, bd, dd, dd, preference, 16)
    assert (best := max(found, key=lambda each: each.workspaceSize)).workspaceSize
    handle.matmul(op, 0.01, a, ad, b, bd, 0.0, None, dd, d, dd, best.algo)
    close(d, 0.01 * a.double() @ b.double(), 2e-2)


def test_limits_are_named():
    kernel = driver.Kernel.from_source("__global__ void k() {}", "k")
    for message, launch in (
        ("2,048, but the limit is 1,024", {"block": 2048}),
        ("307,200, but the limit is", {"block": 1, "shared_memory": 300 << 10}),
        ("must fit on the device", {"block": 1024, "grid": 10_000, "cooperative": True}),
        ("grid's x is 3, but must be a multiple of 2", {"block": 1, "grid": 3, "cluster": 2}),
    ):
        with pytest.raises(driver.Error, match=message):
            kernel(**{"grid": 1} | launch)
    with pytest.raises(driver.Error, match=r"box_dim\[0\] is 512, but the limit is 256"):
        driver.tensor_map_encode_tiled(0, zeroed(1024), [1024], [], [512], [1])
    a, s = randn(5, 3).T, randn(3)
    with pytest.raises(cusolver.Error, match="no wide matrix"):
        cusolver.Handle().sgesvd("N", "N", 3, 5, a, 3, s, None, 3, None, 5, None, None)


# From arrays


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "shape, order, padding, axes",
    [
        ((30,), (0,), 0, None),
        ((3, 4, 15), (0, 1, 2), 0, -1),
        ((5, 6, 8), (0, 1, 2), 2, (1, 2)),
        ((5, 6, 8), (0, 1, 2), 0, (0, 1)),
        ((5, 6, 7), (2, 0, 1), 0, 1),
        ((4, 1, 6), (0, 1, 2), 0, None),
    ],
)
def test_a_plan_from_arrays(dtype, shape, order, padding, axes):
    dims = axes if axes is None or type(axes) is tuple else (axes,)
    for kind, reference in ((dtype, torch.fft.rfftn), (dtype.to_complex(), torch.fft.fftn)):
        x = permuted(shape, order, kind, padding)
        expected = reference(x, dim=dims)
        y, back = permuted(expected.shape, order, expected.dtype), permuted(shape, order, kind)
        cufft.Plan.from_arrays(x, y, axes).execute(x, y)
        close(y, expected, 1e-3)
        cufft.Plan.from_arrays(y, back, axes).execute(y, back, inverse=True)
        close(y, expected, 1e-3)
        close(back, x * torch.tensor([shape[e] for e in dims or range(len(shape))]).prod(), 1e-2)


def test_a_plan_from_arrays_in_place_and_with_others():
    y = randn(3, 9, dtype=torch.complex64)
    x = y.view(torch.float32)[:, :16]
    expected, plan = torch.fft.rfft(x), cufft.Plan.from_arrays(x, y, 1)
    plan.execute(x, y)
    close(y, expected, 1e-3)
    with pytest.raises(ValueError, match="x has strides"):
        plan.execute(x.contiguous(), y)
    with pytest.raises(ValueError, match="has no inverse"):
        plan.execute(x, y, inverse=True)


def product(matrix, dense):
    x = randn(*dense.shape[:-2], dense.shape[-1], 4)
    y, described = spoiled(dense @ x), cusparse.SpMatDescr.from_array(matrix)
    right, result = map(cusparse.DnMatDescr.from_array, (x, y))
    cusparse.Handle().spmm(PLAIN, PLAIN, 1, described, right, 0, result, FLOAT, 0)
    close(y, dense @ x, 1e-3)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorchs_sparse_matrices():
    dense = randn(8, 12).relu()
    for matrix in (dense.to_sparse(), dense.to_sparse_csr(), dense.to_sparse_csc()):
        product(matrix, dense)
    product(dense.to_sparse_csr().t(), dense.T)
    product((batch := torch.stack([dense, 2 * dense])).to_sparse_csr(), batch)
    blocks = dense.to_sparse_bsr((2, 2))
    indices = (each.int() for each in (blocks.crow_indices(), blocks.col_indices()))
    product(torch.sparse_bsr_tensor(*indices, blocks.values(), dense.shape), dense)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
def test_cupys_sparse_matrices(kind):
    cupy, sparse = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.sparse")
    rows, columns, values = map(cupy.array, ([2, 0, 2, 1], [3, 1, 3, 0], [1.0, 2, 3, 4]))
    matrix = sparse.coo_matrix((values.astype("f4"), (rows, columns)), (3, 5)).asformat(kind)
    product(matrix, torch.as_tensor(matrix.copy().toarray(), device="cuda"))


def test_a_tensor_map_is_that_of_the_longer_way():
    part = randn(3, 20, 64, dtype=torch.bfloat16)[:, :16, 8:40]
    layout = (32, 16, 3), (128, 2560), (32, 8, 1), (1, 1, 1)
    longer = driver.tensor_map_encode_tiled(
        driver.TensorMapDataType.BFLOAT16,
        part,
        *layout,
        swizzle=driver.TensorMapSwizzle.SWIZZLE_64B,
    )
    assert bytes(driver.TensorMap.from_array(part, box=(1, 8, 32), swizzle=64)) == bytes(longer)


# Kernels and graphs

SOURCE = """
#include <cooperative_groups.h>
#include <cub/cub.cuh>
struct Axpy { char n; double a; const float *x; float *y; };
__global__ void axpy(Axpy p, float2 more) {
    if (threadIdx.x < p.n) p.y[threadIdx.x] += p.a * p.x[threadIdx.x] + more.y;
}
__global__ void total(const float *x, float *sums) {
    float sum = cub::BlockReduce<float, 128>().Sum(x[blockIdx.x * 128 + threadIdx.x]);
    if (!threadIdx.x) sums[blockIdx.x] = sum;
    cooperative_groups::this_grid().sync();
    for (int i = 1; !blockIdx.x && !threadIdx.x && i < gridDim.x; i++) sums[0] += sums[i];
}
__global__ void running(const float *x, float *sums) {
    __shared__ cub::WarpScan<float>::TempStorage room;
    cub::WarpScan<float>(room).InclusiveSum(x[threadIdx.x], sums[threadIdx.x]);
}
__global__ void twice(int *x) { cudaGridDependencySynchronize(), *x = 2 * *x + 1; }
__global__ void count(int *x, cudaGraphConditionalHandle h) {
    cudaGraphSetConditional(h, ++*x < 5);
}
"""


def kernel(name):
    return driver.Kernel.from_source(SOURCE, name)


def test_structs_and_vectors():
    x, y, axpy = randn(8), torch.zeros(8, device="cuda"), kernel("axpy")
    axpy((8, 2, x, y), (0, 1), grid=1, block=32)
    axpy({"a": 0.5, "n": 8, "x": x, "y": y}, {"x": 9, "y": 2}, grid=1, block=32)
    close(y, 2.5 * x + 3)
    record = np.zeros(
        (), np.dtype({"names": [*"naxy"], "formats": ["i1", "f8", "u8", "u8"]}, align=True)
    )
    record[()] = 8, 1, x.data_ptr(), y.data_ptr()
    axpy(record[()], (0, 0), grid=1, block=32)
    close(y, 3.5 * x + 3)


def test_a_warp_part_of_cub():
    x, sums = randn(32), randn(32)
    kernel("running")(x, sums, grid=1, block=32)
    close(sums, x.cumsum(0))


def test_cooperative_and_programmatic_launches(cell):
    total, x, sums = kernel("total"), randn(64 * 128), randn(64)
    assert total.occupancy(128) > total.occupancy(128, shared_memory=100 << 10) >= 1
    total(x, sums, grid=64, block=128, cooperative=True)
    close(sums[0], x.sum(), 1e-2)
    twice = kernel("twice")
    for _ in range(5):
        twice(cell, grid=1, block=1, programmatic=True)
    assert read(cell) == [31]


def test_a_capture_ends_on_an_exception(api, cell):
    twice, stream = kernel("twice"), api.Stream()
    for spoil in (lambda: 1 / 0, stream.synchronize):
        with pytest.raises((ZeroDivisionError, api.Error)), stream.capture() as graph:
            twice(cell, grid=1, block=1)
            spoil()
        assert graph.closed and not stream.is_capturing()
    with stream.capture() as graph:
        twice(cell, grid=1, block=1), twice(cell, grid=1, block=1)
    assert read(cell) == [0]
    graph.instantiate().launch()
    assert read(cell) == [3]


def test_a_loop_whose_body_is_captured(api, context, cell):
    graph, own = api.Graph(), [context] * (api is driver)
    condition = graph.conditional_handle_create(*own, 1, 1)
    loop = api.GraphNodeParams(api.GraphNodeType.CONDITIONAL)
    loop.conditional = condition, api.GraphConditionalNodeType.WHILE, 1, None, *own
    graph.add_node((), None, loop)
    (body,), count = loop.conditional.phGraph_out, kernel("count")
    with api.Stream().capture(body):
        count(cell, condition, grid=1, block=1)
    graph.instantiate().launch()
    assert type(body) is api.Graph and read(cell) == [5]


# Memory


def double(tokens):
    for token in tokens:
        torch.from_dlpack(token.open()).mul_(2)
    torch.cuda.synchronize()


def test_another_process_opens_the_same_arrays():
    _, whole = randn(100), randn(6, 8)  # so that it does not start its allocation
    expected, parts = whole.clone(), (whole[1:3, 2::2].T, whole[5])
    expected[1:3, 2::2] *= 2
    expected[5] *= 2
    tokens = [*map(driver.share, parts)]
    (other := multiprocessing.get_context("spawn").Process(target=double, args=[tokens])).start()
    other.join()
    assert other.exitcode == 0 and torch.equal(whole, expected)
    for memory in (
        driver.mem_alloc_async(8),
        driver.VirtualMemory(8, 8),
        driver.mem_alloc_managed(8),
    ):
        with pytest.raises(ValueError, match="cannot be shared"):
            driver.share(memory)


def test_virtual_memory_grows_under_its_views():
    with driver.VirtualMemory(1 << 36, 16) as memory:
        early = torch.from_dlpack(memory.view("float32")).fill_(1)
        memory.grow(1 << 23)
        later = torch.from_dlpack(memory.view("float32"))
        later[4:], address = 2, int(memory)
        assert early.data_ptr() == later.data_ptr() and later.sum() == (1 << 22) - 4
        del early, later
    driver.ctx_synchronize()
    with pytest.raises(driver.Error):
        driver.mem_get_address_range(address)
