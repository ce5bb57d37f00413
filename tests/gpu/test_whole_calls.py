"""A call whose arguments disagree is refused before any harm, and its valid neighbours run."""

import ctypes
import gc
import os
import random

import numpy as np
import pytest

from cubind import (
    cublas,
    cublaslt,
    cudnn,
    cufft,
    curand,
    cusolver,
    cusparse,
    driver,
    nvrtc,
    runtime,
)

from .support import close, compile_cubin, once, planned, randn, require_gpu, scratch
from .test_cusparse_checks import csr, matrix

torch = require_gpu("torch")
describe = cudnn.TensorDescriptor.from_array
N, T, LOWER = cublas.Operation.N, cublas.Operation.T, cublas.FillMode.LOWER
SOURCE = """
__global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }
__global__ void fill(float *x, int n) { if (threadIdx.x < n) x[threadIdx.x] = 7; }
extern "C" __global__ void copy(float *y, const float *x, float by) { *y = *x * by; }
"""


def refused(text, call, *arguments, error=ValueError):
    for _ in range(2):
        with pytest.raises(error, match=text):
            call(*arguments)


def test_shapes(handle):
    z, w = randn(2, 6, 10, dtype=torch.complex64)
    refused("described by", cufft.Plan.from_2d(10, 6, cufft.Type.C2C).exec_c2c, z, w, -1)
    small = describe(randn(2, 4, 8, 8))
    for shape in ((2, 4, 16, 16), (3, 4, 8, 8)):
        x, y = randn(2, *shape)
        refused("described by", handle.softmax_forward, 1, 1, 1.0, small, x, 0.0, small, y)
    h, a, b, c = cublas.Handle(), randn(3, 4), randn(4, 5), randn(3, 5)
    refused("as its 4 by 3 transpose", h.sgemm, N, N, 3, 5, 4, 1.0, a, 3, b.T, 5, 0.0, c, 3)
    refused("row-major", h.sgemv, N, 3, 4, 1.0, a, 3, randn(4), 1, 0.0, randn(3), 1)
    refused("row-major", cusolver.Handle().sgetrf, 3, 4, a, 3, scratch(1 << 20), None)
    refused("same order", h.saxpy, 12, 1.0, randn(4, 3).T, 1, a, 1)
    refused("converts nothing", driver.memcpy_dtoh, np.zeros(8), randn(8))


def test_the_arrays_of_a_graph_node(api):
    x, graph = torch.ones(64, device="cuda"), api.Graph()
    params = api.GraphNodeParams(type=api.GraphNodeType.MEMSET)
    params.memset = {"dst": x[:16], "elementSize": 4, "width": 64, "height": 1}
    if api is driver:
        params.memset.ctx = driver.ctx_get_current()
    refused("memset.dst has 64 bytes", graph.add_node, [], None, params)
    params.memset.elementSize, params.memset.value = 1, 256
    refused("fits its elementSize", graph.add_node, [], None, params)
    params.memset.value = 0
    graph.add_node([], None, params), graph.instantiate().launch()
    assert x.sum() == 48


def test_block_scales():
    a, b = (randn(256, 512).to(torch.float8_e4m3fn) for _ in "ab")
    d, (first, second) = randn(256, 256), randn(2, 256, 4).abs()
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, cublaslt.DataType.R_32F, transa=T)
    op.a_scale_mode = op.b_scale_mode = cublaslt.MatmulMatrixScale.VEC128_32F
    layouts = [cublaslt.MatrixLayout.from_array(each.T) for each in (a, d)]
    problem = op, 1.0, a, layouts[0], b, layouts[0], 0.0, None, layouts[1], d, layouts[1]
    op.a_scale_pointer, op.b_scale_pointer = first, second
    refused("A_SCALE_POINTER .* row-major", cublaslt.Handle().matmul, *problem)
    op.a_scale_pointer, op.b_scale_pointer = (each.T.contiguous().T for each in (first, second))
    cublaslt.Handle().matmul(*problem, workspace=scratch(1 << 25))
    a, b = (e.float() * by.repeat_interleave(128, 1) for e, by in ((a, first), (b, second)))
    close(d.T / 30, a @ b.T / 30, 1e-2)


def view_of(chance, rows, columns):
    """A column-major matrix within another, what may be passed for it, and its `ld`."""
    top, left, every = chance.randrange(3), chance.randrange(3), chance.choice([1, 1, 2])
    whole = randn(left + every * columns + chance.randrange(2), top + rows + chance.randrange(3)).T
    part = whole[top : top + rows, left::every][:, :columns]
    flat = whole.T.flatten()[top + left * len(whole) :]
    given = chance.choice([part, part.T, whole[top:, left:], flat, part[None]])
    return part, given, every * len(whole)


@pytest.mark.parametrize("seed", range(4))
def test_valid_views_of_matrices(seed):
    chance, h, solver, lt = (
        random.Random(seed),
        cublas.Handle(),
        cusolver.Handle(),
        cublaslt.Handle(),
    )
    real = cublaslt.DataType.R_32F
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, real)
    for _ in range(100):
        m, n, k = (chance.randrange(1, 7) for _ in range(3))
        (a, *x), (b, *y), (c, *z) = (view_of(chance, *e) for e in ((m, k), (k, n), (m, n)))
        h.sgemm(N, N, m, n, k, 1.0, *x, *y, 0.0, *z)
        close(c, a @ b)
        layouts = [
            cublaslt.MatrixLayout(real, *e.shape, ld) for e, (_, ld) in ((a, x), (b, y), (c, z))
        ]
        lt.matmul(
            op, 2.0, x[0], layouts[0], y[0], layouts[1], 0.0, None, layouts[2], z[0], layouts[2]
        )
        close(c, 2 * a @ b)
        h.sgemv(N, m, k, 1.0, *x, b[:, 0], 1, 0.0, c[:, 0], 1)
        close(c[:, 0], a @ b[:, 0])
        source, *given = view_of(chance, m, n)
        runtime.memcpy_2d(c, 4 * z[1], source, 4 * given[1], 4 * m, n)
        close(c, source)
        expected = torch.linalg.qr(a.cpu()).R.abs()
        solver.sgeqrf(m, k, *x, randn(6), scratch(1 << 22))
        close(a[: len(expected)].triu().abs(), expected, 1e-3)


def test_parts_of_one_matrix_that_interleave():
    h, whole = cublas.Handle(), randn(12, 12).T
    for a, b, c in ((whole[4:8, :4], whole[:4, 4:8], whole[4:8, 4:8]), whole[:, :4].chunk(3)):
        expected = c - a @ b
        h.sgemm(N, N, 4, 4, 4, -1.0, a, 12, b, 12, 1.0, c, 12)
        close(c, expected)
    expected = whole[0] + whole[1]
    h.saxpy(12, 1.0, whole[0], 12, whole[1], 12)
    close(whole[1], expected)
    x, y = randn(8, 2, 64).unbind(1)
    planned(lambda graph, x: x + 1, [x], [y])
    close(y, x + 1)


@pytest.mark.parametrize("seed", range(2))
def test_valid_views_of_tensors(handle, seed):
    chance = random.Random(seed)
    for _ in range(100):
        shape, views = [chance.randrange(1, 5) for _ in range(4)], []
        for _ in "xy":
            order = chance.sample(range(4), 4)
            whole = randn(*(shape[axis] + chance.randrange(2) for axis in order))
            whole = whole.permute(*map(order.index, range(4)))
            views.append(whole[tuple(map(slice, shape))])
        x, y = views
        flat = x.as_strided([x.untyped_storage().nbytes() // 4], [1])
        handle.transform_tensor(1.0, describe(x), chance.choice([x, flat]), 0.0, describe(y), y)
        close(y, x)
    x, y = randn(2, 2, 3, 5, 4)
    for desc in (
        describe(x.permute(0, 3, 1, 2)),
        describe(x.view(2, 60)),
        describe(x.view(1, 4, 30, 1)),
    ):
        handle.transform_tensor(1.0, desc, x, 0.0, desc, y.zero_())
        close(y, x)


def test_valid_views_of_transforms_and_sparse_products():
    z, w = randn(2, 3, 6, 10, dtype=torch.complex64)
    for plan, axes in (
        (cufft.Plan.from_1d(10, cufft.Type.C2C, 18), [2]),
        (cufft.Plan.from_many([6, 10], None, 1, 0, None, 1, 0, cufft.Type.C2C, 3), [1, 2]),
    ):
        for x, y in ((z, w), (z.flatten(), w.flatten())):
            plan.exec_c2c(x, y, cufft.FORWARD)
            close(w, torch.fft.fftn(z, dim=axes))
    padded = cufft.Plan.from_many([4, 8], [6, 10], 1, 60, [6, 10], 1, 60, cufft.Type.C2C, 3)
    for x, y in ((z, w), (z[:, :4, :8], w[:, :4, :8])):
        padded.exec_c2c(x, y, cufft.FORWARD)
        close(w[:, :4, :8], torch.fft.fft2(z[:, :4, :8]))
    dense, (x, y) = matrix(), randn(40, 8).chunk(2, 1)
    source, target = map(cusparse.DnMatDescr.from_array, (x, y))
    cusparse.Handle().spmm(0, 0, 1.0, csr(dense), source, 0.0, target, 0, 0, scratch(1 << 16))
    close(y, dense @ x)


def test_what_is_read_only_is_only_read():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jnp, h, y = pytest.importorskip("jax.numpy"), cublas.Handle(), randn(8).zero_()
    frozen = type("Frozen", (), {"__cuda_array_interface__": y.__cuda_array_interface__})()
    frozen.__cuda_array_interface__["data"] = y.data_ptr(), True
    for x in (frozen, jnp.ones(8)):
        refused("writable", h.sscal, 8, 2.0, x, 1, error=TypeError)
        refused("writable", once, driver.Kernel.from_source(SOURCE, "scale"), x, 1, error=TypeError)
        assert h.sasum(8, x, 1) in (0, 8)
    refused("writable", driver.memset_d8, jnp.ones(8, jnp.bfloat16), 0, error=TypeError)
    vector, x = cusparse.DnVecDescr.from_array(jnp.ones(40)), cusparse.DnVecDescr.from_array(
        randn(40)
    )
    spmv, a, rest = cusparse.Handle().spmv, csr(matrix()), (0, 0, scratch(1 << 16))
    spmv(0, 1.0, a, vector, 0.0, x, *rest)
    refused("writable", spmv, 0, 1.0, a, x, 0.0, vector, *rest, error=TypeError)


def test_autograd():
    h, weight, (x, y) = cublas.Handle(), randn(8, 8, grad=True), (randn(8, 8) for _ in "xy")
    copy, plan = driver.Kernel.from_source(SOURCE, "copy"), cublaslt.MatmulPlan(x, x, y)
    source, target = map(cusparse.DnMatDescr.from_array, (x, y))
    sparse = cusparse.Handle(), 0, 0, 1.0, csr(matrix(8)), source, 0.0, target, 0, 0, scratch(4096)
    for call in (
        lambda: h.saxpy(64, 1.0, x, 1, y, 1),
        lambda: copy(y, x, 1, grid=1, block=1),
        lambda: plan.execute(x, x, y),
        lambda: driver.memcpy_dtod(y, x),
        lambda: cusparse.spmm(*sparse),
    ):
        for _ in range(3):
            read, written = (weight * x).sum(), (weight * y).sum()
            call(), read.backward()
            with pytest.raises(RuntimeError, match="modified by an inplace"):
                written.backward()
        x.requires_grad_()
        refused("requires a gradient", call)
        with torch.no_grad():
            call()
        x.requires_grad_(False)
    driver.memcpy_dtoh(found := np.zeros((8, 8), "f4"), weight)
    close(found, weight), close(h.sasum(64, weight, 1), weight.abs().sum())
    with torch.inference_mode():
        for _ in range(3):
            h.saxpy(64, 1.0, weight, 1, randn(64), 1)


def test_every_way_to_launch_knows_the_types():
    x, scale, fill = torch.ones(8, device="cuda"), *(
        driver.Kernel.from_source(SOURCE, e) for e in ("scale", "fill")
    )
    config = driver.LaunchConfig(1, 1, 1, 1, 1, 1)
    once(scale, x, 3), driver.launch_kernel_ex(config, scale.get_function(), (x, 10_000_000))
    assert x[0] == 3e7 and ctypes.c_float.from_address(scale.pack_arguments((x, 3))[1]).value == 3
    driver.launch_kernel(fill, 1, 1, 1, 8, 1, 1, 0, None, (x, 8 / 2))
    assert x.tolist() == [7] * 4 + [1] * 4
    refused("argument 1", once, fill, x, 0.5, error=TypeError)
    refused("float64 elements", once, scale, x.double(), 1.0)
    refused("not contiguous", scale.pack_arguments, (x[::2], 1.0))
    (program := nvrtc.Program(SOURCE)).compile(["-arch=compute_80"])
    unknown = driver.Module(compile_cubin(SOURCE)).get_function("copy")
    refused("declare", once, unknown, x, x[4:], 2, error=TypeError)
    for kernel in (
        unknown.declare("float *", "const float *", "float"),
        driver.Kernel.from_source(SOURCE, "copy").get_function(),
        driver.Module(program.get_ptx()).get_function("copy"),
        driver.Library(program.get_ptx()).get_kernel("copy"),
    ):
        once(kernel, x[:4].zero_(), x[4:], 2)
        assert x[0] == 2
    kernel = runtime.Library(program.get_ptx()).get_kernel("copy")
    runtime.launch_kernel(kernel, (1,), (1,), (x, x[4:], 5))
    assert x[0] == 5


def test_a_method_that_fails_raises():
    solver, h, work = cusolver.Handle(), cublas.Handle(), scratch(1 << 20)
    good, bad = 4 * torch.eye(2).cuda(), torch.tensor([[1.0, 2], [2, 4]]).cuda()
    with torch.cuda.stream(torch.cuda.Stream()):
        solver.spotrf(LOWER, 2, factor := good.clone(), 2, work)
        close(factor, good / 2)
    for text, call, *arguments in (
        ("minor of order 2", solver.spotrf, LOWER, 2, bad.clone(), 2, work, None),
        (
            "pivot 2 is zero",
            solver.sgetrf,
            2,
            2,
            bad.clone(),
            2,
            work,
            scratch(8).view(torch.int32),
        ),
        (
            "entry 1 of the batch",
            solver.spotrf_batched,
            LOWER,
            2,
            [good.clone(), -good],
            2,
            None,
            2,
        ),
        ("entry 1 .* pivot", h.sgetrf_batched, 2, [good.clone(), bad.clone()], 2, None, None, 2),
    ):
        with pytest.raises(cublas.Error if call.__self__ is h else cusolver.Error, match=text):
            call(*arguments)
    solver.spotrf(LOWER, 2, bad, 2, work, info := scratch(4).view(torch.int32))
    assert info.item() == 2
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        refused("give an array", solver.spotrf, LOWER, 2, good.mul_(1), 2, work, error=RuntimeError)


def test_what_a_call_reads_outlives_it():
    rows, stream, table = randn(4, 1024), driver.Stream(), driver.mem_alloc(4)
    for cycles in (1, 300_000_000):
        torch.cuda._sleep(cycles)
        for i, row in enumerate(rows):
            driver.memcpy_htod_async(row, torch.full([1024], float(i)).pin_memory())
    close(rows[:, 0], torch.arange(4.0))
    driver.memcpy_htod(table, np.float32([3]))
    copy = driver.Kernel.from_source(SOURCE, "copy")
    stream.begin_capture()
    copy(rows, table, 1, grid=1, block=1), driver.memcpy_htod_async(rows[1], np.full(1024, 5, "f4"))
    executable = stream.end_capture().instantiate()
    del table
    gc.collect(), driver.memset_d32(driver.mem_alloc(4), 0), np.zeros(1024, "f4")
    executable.launch()
    assert rows[:2, 0].tolist() == [3, 5]


def test_assignments_and_values():
    x = randn(8, 8)
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, cublaslt.DataType.R_32F)
    for owner, name, advice in (
        (op, "epilog", "epilogue"),
        (curand.Generator(), "seed", "set_pseudo_random_generator_seed"),
        (cublaslt.MatmulPlan(x, x, x), "alpha", "alpha"),
        (cudnn.GraphBuilder(), "tf32", "tf32"),
    ):
        refused(advice, setattr, owner, name, 1, error=AttributeError)
    refused("fit in a byte", runtime.memset, x, 256)
    runtime.memset(x, -1)
    assert x.isnan().all()
