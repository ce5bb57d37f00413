"""cuBLASLt's plans and layouts, and cuBLAS's lists of arrays, against PyTorch."""

import random

import pytest

from cubind import cublas, cublaslt
from cubind.cublaslt import Epilogue, MatmulPlan

from .support import busy, close, permuted, randn, require_gpu, scratch, spoiled

torch = require_gpu("torch")
F, N, T = torch.nn.functional, cublas.Operation.N, cublas.Operation.T
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1, torch.float32: 1e-3, torch.float64: 1e-9}


def gelu(x):
    return F.gelu(x, approximate="tanh")


def matrix(pick, dtype, *shape, by_rows=None):
    by_rows = pick.random() < 0.5 if by_rows is None else by_rows
    order = [*range(len(shape) - 2), *range(len(shape))[-2:][:: 1 if by_rows else -1]]
    return permuted(shape, order, dtype, pick.choice([0, 0, 3, 8]))


@pytest.mark.parametrize("seed", range(60))
def test_random_problems(seed):
    pick = random.Random(seed)
    dtype = pick.choice([*TOLERANCES, torch.complex64])
    batch, by_rows = pick.choice([(), (), (3,), (2, 2)]), pick.random() < 0.6
    m, n, k = (pick.choice([1, 5, 16, 40]) for _ in range(3))
    a = matrix(pick, dtype, *pick.choice([batch, batch, ()]), m, k)
    b = matrix(pick, dtype, *pick.choice([batch, ()]), k, n)
    out, c = (matrix(pick, dtype, *batch, m, n, by_rows=by_rows) for _ in range(2))
    further, epilogue, wide = {}, None, torch.complex128 if dtype.is_complex else torch.float64
    wanted = 0.5 * (a.to(wide) @ b.to(wide)).expand_as(out)
    if pick.random() < 0.5:
        further["c"], wanted = c, wanted + c
    if not dtype.is_complex and pick.random() < 0.6:
        own = pick.choice([(), batch])
        further["bias"] = randn(*own, *((1, n) if by_rows else (m, 1)), dtype=dtype)
        epilogue, function = pick.choice([(None, torch.clone), (Epilogue.RELU, F.relu)])
        wanted = function(wanted + further["bias"])
    print(dtype, [(e.shape, e.stride()) for e in (a, b, out, *further.values())], epilogue)
    MatmulPlan(a, b, out, epilogue=epilogue, **further).execute(a, b, out, alpha=0.5, **further)
    close(out, wanted, TOLERANCES.get(dtype, 1e-3))

    layouts = [cublaslt.MatrixLayout.from_array(each) for each in (a, b, out)]
    if dtype == torch.float32 and a.ndim == b.ndim == out.ndim:
        op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, cublaslt.DataType.R_32F)
        la, lb, lo = layouts
        cublaslt.Handle().matmul(op, 1, a, la, b, lb, 0, out, lo, out, lo)
        close(out, a.double() @ b.double(), 1e-3)


@pytest.mark.parametrize("name, function", [("GELU", gelu), ("RELU", F.relu)])
def test_a_layer_and_its_gradients(name, function):
    x, w1, w2, dz = (randn(*s).half() / 4 for s in ((48, 32), (32, 64), (64, 16), (48, 16)))
    bias, y = randn(64).half(), spoiled(x @ w1)
    aux = spoiled(y) if name == "GELU" else torch.zeros(48, 16, dtype=torch.uint8, device="cuda")

    def run(a, b, out, epilogue, **further):
        MatmulPlan(a, b, out, epilogue=Epilogue[epilogue], **further).execute(a, b, out, **further)
        return out

    before = (x.double() @ w1.double() + bias).requires_grad_()
    close(run(x, w1, y, f"{name}_AUX", bias=bias, aux=aux), function(before), 2e-2)
    (wanted,) = torch.autograd.grad(function(before) @ w2.double(), before, dz.double())
    dy = run(dz, w2.T, spoiled(y), f"D{name}_BGRAD", bias=(db := spoiled(bias)), aux=aux)
    close(dy, wanted, 2e-2)
    close(db, wanted.sum(0), 3e-2)
    close(run(x.T, dy, spoiled(w1), "BGRADB", bias=db.zero_()), x.T.double() @ wanted, 3e-2)
    close(db, wanted.sum(0), 3e-2)
    run(dy.T, x, spoiled(w1.T.contiguous()), "BGRADA", bias=db.zero_()[:, None])
    close(db, wanted.sum(0), 3e-2)


@pytest.mark.parametrize("by_vectors", [False, True])
def test_fp8(by_vectors):
    a, b = (randn(rows, 64).to(torch.float8_e4m3fn) for rows in (32, 48))
    scales = {"a_scale": randn(32, 1), "b_scale": randn(48)} if by_vectors else {}
    scales = scales or {"a_scale": randn(1), "b_scale": randn(1)}
    bias, out = randn(48).bfloat16(), randn(32, 48).bfloat16()
    wanted = (a.double() * scales["a_scale"]) @ (b.T.double() * scales["b_scale"]) + bias
    plan = MatmulPlan(a, b.T, out, bias=bias, epilogue=Epilogue.GELU, **scales)
    plan.execute(a, b.T, out, bias=bias, **scales)
    close(out, gelu(wanted), 5e-2)
    with pytest.raises(cublaslt.Error, match="no kernel"):  # it would read that bias as bfloat16
        MatmulPlan(a, b.T, out.float(), bias=bias.float())
    with pytest.raises(cublaslt.Error, match="FP8 needs"):
        MatmulPlan(a, b.T.contiguous(), out)


def test_an_fp8_result_and_integers():
    a, b, out = (randn(32, 32).to(torch.float8_e4m3fn) for _ in range(3))
    further = {"out_scale": torch.full((1,), 0.25, device="cuda"), "out_amax": randn(1).zero_()}
    MatmulPlan(a, b.T, out, **further).execute(a, b.T, out, **further)
    wanted = a.double() @ b.T.double()
    close(out.float(), wanted / 4, 0.1)
    close(further["out_amax"][0], wanted.abs().max(), 1e-2)
    a, b = torch.randint(-99, 99, (2, 32, 32), device="cuda", dtype=torch.int8)
    MatmulPlan(a, b.T, out := torch.empty_like(a, dtype=torch.int32)).execute(a, b.T, out, alpha=2)
    assert torch.equal(out.double(), 2 * a.double() @ b.T.double())


def test_a_plan_is_tuned_captured_and_checked():
    a, b, out, bias = randn(64, 4096).half(), randn(4096, 64).half(), *randn(2, 64, 64).half()
    plan, bias = MatmulPlan(a, b, out, bias=bias[0]), bias[1]
    assert len(times := plan.tune(a, b, out, bias=bias, count=4)) > 1 and sorted(times) == times
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        plan.execute(a, b, out, bias=bias)
    for error, text, arrays, named in (
        (TypeError, "needs bias", (a, b, out), {}),
        (TypeError, "made without c", (a, b, out), {"bias": bias, "c": out}),
        (ValueError, "beta is not zero", (a, b, out), {"bias": bias, "beta": 1}),
        (ValueError, "out has strides", (a, b, out.T), {"bias": bias}),
        (ValueError, "bias has float32", (a, b, out), {"bias": bias.float()}),
    ):
        with pytest.raises(error, match=text):
            plan.execute(*arrays, **named)
    plan.execute(a, b, out, bias=bias, workspace=scratch(plan.workspace_size))
    plan.close()
    a.neg_()
    captured.replay()
    close(out, a.double() @ b.double() + bias, 0.1)


def columns(*shape, count=3, dtype=None):
    return [randn(*reversed(shape), dtype=dtype).T for _ in range(count)]


@pytest.mark.parametrize(
    "letter, dtype",
    [("s", torch.float32), ("d", torch.float64), ("c", torch.complex64), ("z", torch.complex128)],
)
def test_lists_of_arrays(letter, dtype):
    handle, info = cublas.Handle(), torch.ones(3, dtype=torch.int32, device="cuda")

    def run(name, *arguments):
        return getattr(handle, f"{letter}{name}_batched")(*arguments)

    def same(found, wanted):
        close(torch.stack(found), wanted, 2e-3)

    a, b, c = (columns(*each, dtype=dtype) for each in ((5, 4), (4, 3), (5, 3)))
    run("gemm", N, N, 5, 3, 4, 1, a, 5, b, 4, 0, c, 5, 3)
    same(c, wanted := torch.stack(a) @ torch.stack(b))
    run("gemv", N, 5, 4, 1, a, 5, [e[:, 1] for e in b], 1, 0, ys := [e[:, 0] for e in c], 1, 3)
    same(ys, wanted[..., 1])
    solved, factors = torch.linalg.lstsq(torch.stack(a), torch.stack(c))[0], torch.stack(a).geqrf()
    run("geqrf", 5, 4, [e.clone() for e in a], 5, tau := list(randn(3, 4, dtype=dtype)), 3)
    same(tau, factors.tau)
    run("gels", N, 5, 4, 3, a, 5, c, 5, info, 3)
    same([each[:4] for each in c], solved)

    square, inverse = (columns(4, 4, dtype=dtype) for _ in range(2))
    whole, right = torch.stack(
        [each.add_(4 * torch.eye(4).cuda()) for each in square]
    ), torch.stack(b)
    run("matinv", 4, square, 4, inverse, 4, info, 3)
    same(inverse, whole.inverse())
    x, fill = [each.clone() for each in b], cublas.FillMode.UPPER
    run(
        "trsm", cublas.SideMode.LEFT, fill, N, cublas.DiagType.NON_UNIT, 4, 3, 1, square, 4, x, 4, 3
    )
    same(x, whole.triu().inverse() @ right)
    run("getrf", 4, square, 4, pivots := torch.zeros(3, 4, dtype=torch.int32).cuda(), info, 3)
    run("getri", 4, square, 4, pivots, [each.zero_() for each in inverse], 4, info, 3)
    same(inverse, whole.inverse())
    run("getrs", N, 4, 3, square, 4, pivots, b, 4, 3)
    same(b, whole.inverse() @ right)


def test_lists_are_checked_ordered_and_captured():
    handle, (a, b, c) = cublas.Handle(), (columns(4, 4) for _ in range(3))

    def gemm(a=a, c=c):
        handle.sgemm_batched(N, N, 4, 4, 4, 1, a, 4, b, 4, 0, c, 4, 3)

    for error, text, wrong in (
        (ValueError, "a_array has 2 arrays, but 3", a[:2]),
        (ValueError, r"a_array\[2\] has 48 bytes", [*a[:2], randn(12)]),
        (ValueError, r"a_array\[0\] has float64", [each.double() for each in a]),
        (ValueError, "not part of it", [randn(4, 8)[:, :4]] * 3),
        (TypeError, "device memory", [each.cpu() for each in a]),
    ):
        with pytest.raises(error, match=text):
            gemm(wrong)
    results = [columns(4, 4) for _ in range(20)]
    with busy(torch.cuda.Stream()):
        a[0].neg_()
        for each in results:
            gemm(c=each)
        for each in results:
            close(torch.stack(each), torch.stack(a) @ torch.stack(b))
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        gemm()
    gemm(c=results[0])
    a[1].neg_()
    captured.replay()
    close(torch.stack(c), torch.stack(a) @ torch.stack(b))


def test_groups():
    a, b = columns(2, 3, count=1) + columns(4, 5, count=2), columns(3, 6, count=1) + columns(
        4, 2, count=2
    )
    c = columns(2, 6, count=1) + columns(5, 2, count=2)
    sizes, handle = ([N, T], [N, N], [2, 5], [6, 2], [3, 4], [1, 1]), cublas.Handle()
    handle.sgemm_grouped_batched(*sizes, a, [2, 4], b, [3, 4], [0, 0], c, [2, 5], [1, 2])
    for found, wanted in zip(c, (a[0] @ b[0], a[1].T @ b[1], a[2].T @ b[2]), strict=True):
        close(found, wanted)
    a[2] = a[0]
    with pytest.raises(ValueError, match=r"a_array\[2\] has 24 bytes"):
        handle.sgemm_grouped_batched(*sizes, a, [2, 4], b, [3, 4], [0, 0], c, [2, 5], [1, 2])


@pytest.mark.parametrize("m, n", [(1, 32), (5, 1), (5, 32)])
def test_an_alpha_of_zero_gives_c(m, n):
    a, b, c, out = randn(m, 64), randn(64, n), randn(m, n), spoiled(randn(m, n))
    MatmulPlan(a, b, out, c=c).execute(a, b, out, c=c, alpha=0.0)
    assert torch.equal(out, c)
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, cublaslt.DataType.R_32F)
    la, lb, lc = map(cublaslt.MatrixLayout.from_array, (a, b, c))
    room = scratch(1 << 20)[16:]
    cublaslt.Handle().matmul(op, 0, a, la, b, lb, 1, c, lc, out.zero_(), lc, None, room)
    assert torch.equal(out, c)


@pytest.mark.parametrize("offset, gap", [(1, 0), (0, 4), (0, 1)])
def test_a_misaligned_aux(offset, gap):
    a, b, out = (randn(*each).half() for each in ((64, 32), (32, 48), (64, 48)))
    aux = randn(64 * (48 + gap) + offset).half()[offset:].view(64, -1)[:, :48]
    plan = MatmulPlan(a, b, out, aux=aux, epilogue=Epilogue.GELU_AUX)
    plan.tune(a, b, out, aux=aux), plan.execute(a, b, out, aux=aux.zero_())
    close(aux, a.double() @ b.double(), 1e-2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("depth", [3, 64])
@pytest.mark.parametrize("compute", [None, cublaslt.ComputeType.COMPUTE_32F_FAST_TF32], ids=str)
def test_relu_keeps_a_nan(dtype, depth, compute):
    a, b, out, bias = (randn(*e, dtype=dtype) for e in ((128, depth), (8, depth), (128, 8), (8,)))
    a[0, 0], compute = torch.nan, compute if dtype == torch.float32 else None
    plan = MatmulPlan(a, b.T, out, bias=bias, epilogue=Epilogue.RELU, compute_type=compute)
    for candidate in plan._candidates(8):
        plan._choose(candidate), plan.execute(a, b.T, out.zero_(), bias=bias)
        assert out[0].isnan().all()
        close(out[1:], (a[1:].double() @ b.T.double() + bias).relu(), 5e-2)


def test_an_alpha_of_zero_keeps_the_epilogue():
    a, b = randn(1, 259).half()[:, 2:258], randn(2, 256).half().T
    out, c, bias = randn(3, 1, 2).half()
    MatmulPlan(a, b, out, c=c, bias=bias).execute(a, b, out, c=c, bias=bias, alpha=0.0)
    assert torch.equal(out, c + bias)


def test_a_narrow_result_in_rows_of_odd_length():
    a, b, c = randn(256, 16).half()[:, :8].T, randn(256, 2).half(), randn(8, 10).half()[:, :2]
    further, out = {"c": c, "bias": randn(2).half()}, randn(8, 5).half()[:, :2]
    plan = MatmulPlan(a, b, out, **further)
    plan.tune(a, b, out, **further), plan.execute(a, b, out.zero_(), **further)
    close(out, a.double() @ b.double() + c + further["bias"], 2e-2)


def test_a_workspace_and_scales_may_start_anywhere():
    a, b, out = randn(64, 65536).half() / 16, randn(64, 65536).half().T, randn(64, 64).half()
    assert (plan := MatmulPlan(a, b, out)).workspace_size
    plan.execute(a, b, out, workspace=scratch(plan.workspace_size + 16)[16:])
    close(out, a.double() @ b.double(), 0.1)
    a, b, out = (randn(32, 32).to(torch.float8_e4m3fn) for _ in range(3))
    numbers = torch.tensor([7, 2, 0.5, 0.25, 7, 0, 7], device="cuda")
    names = {"a_scale": 1, "b_scale": 2, "out_scale": 3, "out_amax": 5}
    further = {name: numbers[at : at + 1] for name, at in names.items()}
    MatmulPlan(a, b.T, out, **further).execute(a, b.T, out, **further)
    close(out.float(), (wanted := a.double() @ b.T.double()) / 4, 0.1)
    close(numbers[4:], [7, wanted.abs().max(), 7], 1e-2)


def test_tuning_leaves_an_accumulator_alone():
    a, total = torch.ones(2, 64, 64, device="cuda")
    (plan := MatmulPlan(a, a, total, c=total)).tune(a, a, total, c=total)
    assert (total == 1).all()
    plan.execute(a, a, total, c=total)
    assert (total == 65).all()


def test_empty_arrays():
    a, b, out, bias = randn(0, 16), randn(16, 32), randn(0, 32), randn(32)
    (plan := MatmulPlan(a, b, out, bias=bias)).execute(a, b, out, bias=bias)
    assert plan.tune(a, b, out, bias=bias) == []
    dw, gradient = spoiled(b), {"epilogue": Epilogue.BGRADB, "bias": bias}
    MatmulPlan(a.T, out, dw, **gradient).execute(a.T, out, dw, bias=bias)
    assert not dw.any() and not bias.any()
