"""GraphBuilder's layers and pointwise operations against PyTorch, and what its plans can do."""

import gc
import random
import threading

import pytest

from cubind import cudnn, driver

from .support import busy, close, permuted, planned, randn, require_gpu, scratch, spoiled

torch = require_gpu("torch")
F = torch.nn.functional
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 5e-3}


def near(found, wanted):
    close(found, wanted, TOLERANCES[found.dtype] * max(1, wanted.abs().max().item() / 4))


def widened(*arrays):
    return [each.double().requires_grad_() for each in arrays]


@pytest.mark.parametrize("seed", range(24))
def test_convolution_and_its_gradients(seed):
    pick = random.Random(seed)
    dtype, count, groups = pick.choice([*TOLERANCES]), pick.randint(1, 3), pick.choice([1, 1, 2])
    order = pick.choice([range(count + 2), (0, *range(2, count + 2), 1)])
    c, k = pick.choice([1, 3, 8]), pick.choice([1, 5, 16])

    def each(low, high):
        return [pick.randint(low, high) for _ in range(count)]

    x = permuted((pick.randint(1, 3), c * groups, *each(5, 12)), order, dtype)
    w = permuted((k * groups, c, *each(1, 3)), order, dtype)
    how = {"stride": each(1, 2), "padding": each(0, 2), "dilation": pick.randint(1, 2)}
    print(dtype, x.shape, x.stride(), w.shape, w.stride(), how)
    wanted = getattr(F, f"conv{count}d")(*(leaves := widened(x, w)), groups=groups, **how)
    y, dy = (permuted(wanted.shape, order, dtype) for _ in range(2))
    planned(lambda g, x, w: g.convolution(x, w, **how), [x, w], [y])
    dx, dw = (permuted(each.shape, order, dtype) for each in (x, w))
    planned(lambda g, dy, w: g.convolution_backward_data(dy, w, x.shape, **how), [dy, w], [dx])
    planned(lambda g, dy, x: g.convolution_backward_filter(dy, x, w.shape, **how), [dy, x], [dw])
    gradients = torch.autograd.grad(wanted, leaves, dy.double())
    for found, theirs in zip((y, dx, dw), (wanted, *gradients), strict=True):
        near(found, theirs)


@pytest.mark.parametrize(
    "is_last, activation", [(False, "relu"), (True, "relu"), (True, "gelu"), (True, "silu")]
)
def test_fused_convolution(is_last, activation):
    order = (0, 2, 3, 1) if is_last else range(4)
    shapes = (2, 16, 9, 9), (32, 16, 3, 3), (2, 32, 9, 9)
    x, w, y = (permuted(each, order, torch.float16) for each in shapes)
    bias = randn(32, 1, 1, dtype=torch.float16)

    def compute(graph, x, w, bias):
        return getattr(graph.convolution(x, w, padding=1) + bias, activation)()

    planned(compute, [x, w, bias], [y])
    near(y, getattr(F, activation)(F.conv2d(x.double(), w.double(), padding=1) + bias))


@pytest.mark.parametrize("seed", range(20))
def test_norms_and_their_gradients(seed):
    pick = random.Random(seed)
    dtype, width = pick.choice([*TOLERANCES]), pick.choice([(8,), (100,), (768,), (33,), (4, 16)])
    rows = pick.choice([(1,), (37,), (2, 50), (3, 1), (2, 3, 4), ()])
    x, dy = (randn(*rows, *width, dtype=dtype) for _ in range(2))
    w, b = randn(2, *width, dtype=pick.choice([dtype, torch.float32])).unbind()
    w, b, has_bias = w.clone(), b.clone(), pick.random() < 0.7
    print(dtype, x.shape, w.shape, w.dtype, has_bias)
    y, dx, dw, db = map(spoiled, (x, x, w, b))
    mean, inv_std = (randn(*rows, 1) for _ in range(2))
    leaves = widened(x, w, b * has_bias)

    planned(lambda g, *t: g.layer_norm(*t), [x, w, b][: 2 + has_bias], [y, None, None])
    near(y, wanted := F.layer_norm(leaves[0], width, *leaves[1:]))
    planned(lambda g, *t: g.layer_norm(*t), [x, w, b], [y, mean, inv_std])
    planned(lambda g, *t: g.layer_norm_backward(*t), [dy, x, w, mean, inv_std], [dx, dw, db])
    gradients = torch.autograd.grad(wanted, leaves, dy.double())
    for found, theirs in zip((dx, dw, db), gradients, strict=True):
        near(found, theirs)

    planned(lambda g, *t: g.rms_norm(*t, epsilon=0.1), [x, w], [y, inv_std])
    near(y, wanted := F.rms_norm(leaves[0], width, leaves[1], 0.1))
    planned(lambda g, *t: g.rms_norm_backward(*t), [dy, x, w, inv_std], [dx, dw])
    gradients = torch.autograd.grad(wanted, leaves[:2], dy.double())
    for found, theirs in zip((dx, dw), gradients, strict=True):
        near(found, theirs)


@pytest.mark.parametrize("seed", range(24))
def test_matmul(seed):
    pick = random.Random(seed)
    dtype, batch = pick.choice([*TOLERANCES]), pick.choice([(), (), (3,), (2, 3)])
    is_fused = seed % 2
    m, n, k = (pick.choice([8, 24, 128] if is_fused else [1, 5, 16, 40]) for _ in range(3))

    def matrix(*shape):
        order = [*range(len(shape) - 2), *pick.sample(range(len(shape))[-2:], 2)]
        return permuted(shape, order, dtype, pick.choice([0, 8]))

    a, b = matrix(*batch, m, k), matrix(*pick.choice([batch, ()]), k, n)
    bias, out = randn(n, dtype=dtype), randn(*batch, m, n, dtype=dtype)
    print(dtype, a.shape, a.stride(), b.shape, b.stride())

    def compute(graph, a, b, bias):
        return (0.5 * (a @ b) + bias).tanh() if is_fused else a @ b

    plan = planned(compute, [a, b, bias], [out])
    near(out, wanted := compute(None, *widened(a, b, bias)))
    if seed < 8:
        plan.tune(a, b, bias, out, count=3)
        plan.execute(a, b, bias, out.zero_())
        near(out, wanted)


def test_an_operand_is_also_a_residual():
    x, w, out = randn(3, 32, 32).half().unbind()
    planned(lambda g, x: x @ x + x, [x], [out])
    near(out, x.double() @ x.double() + x)
    planned(lambda g, x, w: (x @ w + x) * w, [x, w], [out])
    near(out, (x.double() @ w.double() + x) * w)
    shapes = (2, 16, 9, 7), (16, 16, 3, 3), (2, 16, 9, 7)
    x, w, y = (permuted(each, (0, 2, 3, 1), torch.float16) for each in shapes)
    planned(lambda g, x, w: g.convolution(x, w, padding=1).tanh() + x, [x, w], [y])
    near(y, F.conv2d(x.double(), w.double(), padding=1).tanh() + x)


FORMULAS = {
    "sum": lambda g, x, y, row: x + y,
    "unary": lambda g, x, y, row: x.exp(),
    "arithmetic": lambda g, x, y, row: (2 - x) * y / (abs(row) + 1) - -x,
    "functions": lambda g, x, y, row: x.sigmoid().log() + (y * y + 1).rsqrt() + x.sin().erf(),
    "powers": lambda g, x, y, row: (abs(x) + 1) ** 1.5 + 2**y + 1 / (3 + y.cos()),
    "choice": lambda g, x, y, row: g.where((x > y) & ~(row <= 0) | (x == 1), x, 0.5).maximum(y),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(
    "shape", [(40,), (5, 24), (3, 5, 6), (2, 8, 4, 16), (2, 3, 2, 3, 8)], ids=str
)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_pointwise(name, shape, dtype):
    arrays = [randn(*each, dtype=dtype) for each in (shape, shape, shape[-1:])]
    planned(FORMULAS[name], arrays, [out := spoiled(arrays[0])])
    near(out, FORMULAS[name](torch, *widened(*arrays)))


@pytest.mark.parametrize("seed", range(16))
def test_broadcasts_in_any_order(seed):
    pick = random.Random(seed)
    shape = [pick.choice([1, 3, 8, 50]) for _ in range(pick.randint(1, 4))]
    shape[pick.randrange(len(shape))] = 7
    order, split = pick.sample(range(len(shape)), len(shape)), pick.randrange(len(shape))
    parts = order[:split], order[split:]
    shapes = [[n if axis in part else 1 for axis, n in enumerate(shape)] for part in parts]
    dtype = pick.choice([*TOLERANCES])
    *arrays, out = (permuted(each, order, dtype) for each in (shape, *shapes, shape))
    print(dtype, shape, order, split)
    planned(lambda g, x, rows, columns: columns - rows * x, arrays, [out])
    x, rows, columns = widened(*arrays)
    near(out, columns - rows * x)


def test_modes_with_attributes_and_gradients():
    x, dy, out = (randn(8, 16) for _ in range(3))
    mode = cudnn.PointwiseMode
    planned(lambda g, x: g.pointwise(mode.RELU_FWD, x, relu_lower_clip_slope=0.1), [x], [out])
    near(out, F.leaky_relu(x, 0.1))
    planned(lambda g, dy, x: g.pointwise(mode.GELU_BWD, dy, x), [dy, x], [out])
    near(out, torch.autograd.grad(F.gelu(wide := widened(x)[0]), wide, dy.double())[0])
    planned(lambda g, x: x, [x], [narrow := spoiled(x, torch.bfloat16)])
    assert torch.equal(narrow, x.bfloat16())
    planned(lambda g, x, y: x > y, [x, dy], [mask := torch.zeros_like(x, dtype=torch.bool)])
    assert torch.equal(mask, x > dy)
    planned(lambda g, mask, x: g.where(mask, x, 0), [mask, x], [out])
    assert torch.equal(out, x * mask)


@pytest.mark.parametrize("seed", range(24))
def test_reductions(seed, tmp_path):
    pick = random.Random(seed)
    shape = [pick.choice([2, 7, 16, 40]) for _ in range(pick.randint(1, 4))]
    axes = sorted(pick.sample(range(len(shape)), pick.randint(1, len(shape))))
    name, is_wide = pick.choice(["sum", "mean", "max", "min"]), seed % 2
    x = permuted(
        shape, pick.sample(range(len(shape)), len(shape)), torch.float16 if seed % 3 else None
    )
    print(name, x.dtype, shape, x.stride(), axes)
    wanted = getattr(x.double(), {"max": "amax", "min": "amin"}.get(name, name))(axes)
    out = spoiled(wanted.contiguous(), torch.float32 if is_wide else x.dtype)
    planned(lambda g, x: getattr(x, name)(axes), [x], [out]).save(tmp_path / "plan")
    near(out, wanted)
    cudnn.GraphPlan.load(tmp_path / "plan").execute(x, out.zero_())
    near(out, wanted)


@pytest.mark.parametrize("axes", [(2,), (0, 1), (0, 1, 2)], ids=str)
def test_reductions_of_bfloat16(axes):
    x = randn(3, 5, 7, dtype=torch.bfloat16)
    planned(lambda g, x: x.mean(axes), [x], [out := spoiled(x.sum(axes), torch.float32)])
    near(out, x.double().mean(axes))


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("name", ["sum", "mean", "max"])
@pytest.mark.parametrize("is_product", [False, True])
def test_fused_reductions(axis, name, is_product):
    x, y = randn(1000, 72).half(), randn(72 if is_product else 1000, 72).half()
    whole = (x.double() @ y.double() if is_product else x.double() * y) - 100
    wanted = getattr(whole, "amax" if name == "max" else name)((0, 1) if axis is None else axis)

    def compute(graph, x, y):
        return getattr((x @ y if is_product else x * y) - 100, name)(axis)

    planned(compute, [x, y], [out := spoiled(wanted, torch.float32)]).execute(x, y, out)
    near(out, wanted)


def fused(graph, a, b, scale):
    return (a @ b.mT * scale + 1).relu()


@pytest.fixture
def arrays():
    return [*(randn(64, 64, dtype=torch.float16) for _ in range(2)), 0.5, randn(64, 64).half()]


def holds(a, b, scale, out):
    near(out, fused(None, a.double(), b.double(), scale))


def test_a_plan_is_checked_before_and_after_it_is_saved(arrays, tmp_path):
    a, b, _, out = arrays
    first = planned(fused, arrays[:3], [out])
    assert sorted(times := first.tune(*arrays, count=3)) == times and 0 < len(times) <= 3
    first.save(path := tmp_path / "é plan.json")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    for plan in (first, cudnn.GraphPlan.load(path)):
        plan.execute(b, a, 2, out.zero_(), workspace=scratch(plan.workspace_size))
        holds(b, a, 2, out)
        shifted = randn(64 * 64 + 1, dtype=torch.float16)[1:].view(64, 64)
        for wrong, text in (
            (a.T, r"input 0 has strides \(1, 64\)"),
            (a.float(), "float32 elements"),
            (a.view(32, 128), "has shape"),
            (shifted, "not aligned"),
            (driver.mem_alloc(100), "100 bytes"),
        ):
            with pytest.raises(ValueError, match=text):
                plan.execute(wrong, b, 1, out)
        with pytest.raises(TypeError, match="device memory"):
            plan.execute(a.cpu(), b, 1, out)
        with pytest.raises(TypeError, match="must be a number"):
            plan.execute(a, b, randn(1)[0], out)
        with pytest.raises(TypeError, match="takes 4 arrays"):
            plan.execute(a, b, out)
        plan.close()
        with pytest.raises(ValueError, match="closed"):
            plan.execute(*arrays)
    path.write_bytes(path.read_bytes().replace(b"[64, 64]", b"[64, 32]", 1))
    with pytest.raises(ValueError, match="damaged"):
        cudnn.GraphPlan.load(path)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_first_execution_is_captured_and_outlives_the_plan(is_loaded, tmp_path):
    q, k, v, do = (randn(2, 4, 128, 64, dtype=torch.float16) for _ in range(4))
    o, stats, gradients = spoiled(q), randn(2, 4, 128), [spoiled(q) for _ in range(3)]
    planned(lambda g, *t: g.attention(*t), [q, k, v], [o, stats])
    builder, inputs = cudnn.GraphBuilder(), (do, q, k, v, o, stats)
    for tensor in builder.attention_backward(*builder.inputs(*inputs)):
        builder.output(tensor, q)
    plan = builder.build()
    if is_loaded:
        plan.save(tmp_path / "plan")
        plan = cudnn.GraphPlan.load(tmp_path / "plan")
    assert plan.workspace_size
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        plan.execute(*inputs, *gradients)
    assert all(each.isnan().all() for each in gradients)
    del plan, builder
    gc.collect()
    driver.ctx_synchronize()
    captured.replay()
    wanted = F.scaled_dot_product_attention(*(leaves := widened(q, k, v)))
    for found, theirs in zip(
        gradients, torch.autograd.grad(wanted, leaves, do.double()), strict=True
    ):
        near(found, theirs)


def test_streams_and_threads(arrays):
    a, b, scale, out = arrays
    plan = planned(fused, arrays[:3], [out])
    for is_named in (False, True):
        with busy(side := torch.cuda.Stream()):
            plan.execute(a.neg_(), b, scale, out, stream=side if is_named else None)
            holds(*arrays)
    (thread := threading.Thread(target=plan.execute, args=(b, a, 3, out))).start()
    thread.join()
    holds(b, a, 3, out)


def test_the_error_has_the_reasons():
    wide, stats = randn(1, 1, 64, 1024).half(), randn(64)
    with pytest.raises(cudnn.Error, match=r"(?is)no engine.*engine \d+: .*(d_qk|dim)") as caught:
        planned(lambda g, *t: g.attention_backward(*t), [*[wide] * 5, stats], [wide] * 3)
    assert caught.value.status == cudnn.Status.NOT_SUPPORTED
    with pytest.raises(cudnn.Error, match="excluded as TENSOR_CORE"):
        notes = [cudnn.BackendNumericalNote.TENSOR_CORE]
        planned(
            lambda g, *t: g.attention(*t),
            [q := randn(1, 1, 64, 64).half(), q, q],
            [q, None],
            exclude=notes,
        )
