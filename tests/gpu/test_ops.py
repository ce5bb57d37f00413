"""The operators on PyTorch's tensors, at once. tests/gpu/differential has their random problems."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from cubind import cudnn, driver, ops

from .support import busy, close, randn, require_gpu

torch = require_gpu("torch")

from .operators import SCALE, attend, gate, halves, norm  # noqa: E402

F = torch.nn.functional


@pytest.fixture
def builds(monkeypatch):
    """The graphs that are built from now on."""
    found, build = [], cudnn.GraphBuilder.build
    monkeypatch.setattr(cudnn.GraphBuilder, "build", lambda graph: found.append(0) or build(graph))
    return found


def lengths(most):
    return random.Random(0).choices(range(2, most), k=200)


@pytest.mark.parametrize("by_token", [False, True])
def test_training_on_changing_lengths(builds, by_token):
    for n in lengths(2048):
        shapes = [(2, n, h, 32) if by_token else (2, h, n, 32) for h in (4, 2, 2)]
        q, k, v = (e.transpose(1, 2) if by_token else e for e in halves(*shapes, grad=True))
        found, wanted = ops.attention(q, k, v, causal=True), attend(q, k, v, is_causal=True)
        close(found, wanted, 0.03)
        gradients = (torch.autograd.grad(e, (q, k, v), q.detach().to(e)) for e in (found, wanted))
        for ours, theirs in zip(*gradients, strict=True):
            close(ours, theirs, 0.02 * theirs.abs().max().item() + 0.02)
    assert len(builds) <= 12


def test_decoding_on_a_part_of_a_cache(builds):
    q, keys, values = halves((3, 8, 1, 64), *[(3, 2, 4096, 64)] * 2)
    for n in lengths(4096):
        k, v = keys.clone(), values.clone()
        k[:, :, n:] = v[:, :, n:] = torch.nan
        found = ops.attention(q, k[:, :, :n], v[:, :, :n], causal="bottom_right")
        close(found, attend(q, k[:, :, :n], v[:, :, :n]), 0.03)
    assert len(builds) <= 12


def test_packed_batches_that_change(builds):
    chance = random.Random(1)
    for _ in range(200):
        counts = chance.choices(range(300), k=chance.randint(3, 8))
        ends = torch.tensor([0, *counts], device="cuda").cumsum(0)
        q, k, v = halves(*[(sum(counts), 2, 48)] * 3)
        packed = {"q_offsets": ends, "kv_offsets": ends, "max_length": max(counts)}
        parts = zip(*(each.transpose(0, 1).split(counts, 1) for each in (q, k, v)), strict=True)
        wanted = torch.cat([attend(*each) for each in parts], 1).transpose(0, 1)
        close(ops.attention(q, k, v, **packed), wanted, 0.03)
    assert len(builds) <= 12


def test_a_norm_on_changing_rows(builds):
    (weight,) = halves((256,))
    for n in lengths(5000):
        (x,) = halves((2, n, 256))
        y, inverse = norm(x, weight)
        close(y, F.rms_norm(x.float(), (256,), weight.float(), 1e-5), 0.02)
        close(inverse, (x.float().square().mean(-1, keepdim=True) + 1e-5).rsqrt(), 1e-3)
    assert len(builds) <= 12


def test_a_norms_gradients_on_changing_rows(builds):
    backward = ops.fused(cudnn.GraphBuilder.rms_norm_backward)
    for n in lengths(3000):
        x, weight, dy = randn(n, 64, grad=True), randn(64, grad=True), randn(n, 64)
        inverse = (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
        wanted = torch.autograd.grad(x * inverse * weight, (x, weight), dy)
        for ours, theirs in zip(backward(dy, x, weight, inverse), wanted, strict=True):
            close(ours, theirs, 1e-3)
    assert len(builds) <= 12


@pytest.mark.parametrize(
    "formula, wanted",
    [
        (lambda g, x, w: x.sum(0) + w, lambda x, w: x.sum(0, True) + w),
        (lambda g, x, w: x / x.shape[0] * w, lambda x, w: x / len(x) * w),
        (lambda g, x, w: x - x.mean(1), lambda x, w: x - x.mean(1, True)),
        (lambda g, x, w: x @ x.mT, lambda x, w: x @ x.T),
        (lambda g, x, w: (x * w > 0) & (x < 1), lambda x, w: (x * w > 0) & (x < 1)),
    ],
)
def test_rows_are_split_only_if_they_are_apart(formula, wanted):
    operator = ops.fused(formula)
    for n in (3, 5, 7, 300, 700):
        x, w = randn(n, 7), randn(7)
        found = operator(x, w)
        assert (found.shape, found.dtype) == (wanted(x, w).shape, wanted(x, w).dtype)
        close(found, wanted(x, w), 1e-3)


def test_a_formula_with_numbers_constants_and_layouts():
    @ops.fused
    def layer(graph, x, w, by, *, padding):
        y = graph.convolution(x, w, padding=padding) * by
        return y.relu(), y.astype("float32")

    x, w = (e.to(memory_format=torch.channels_last) for e in halves((2, 8, 9, 9), (8, 8, 3, 3)))
    for by, padding in ((0.5, 0), (0.25, 1), (2, 1)):
        y, wide = layer(x, w, by, padding=padding)
        assert (y.dtype, wide.dtype, y.stride(1)) == (torch.bfloat16, torch.float32, 1)
        close(wide, F.conv2d(x.float(), w.float(), padding=padding) * by, 0.05)
        close(y, wide.relu(), 0.05)


@pytest.mark.parametrize("shape", [(4, 1), (128, 4, 1), (128, 1, 1), (128, 4, 2), (1, 2)])
def test_scales_of_a_batch_of_rows(shape):
    a, b = (each.to(torch.float8_e4m3fn) for each in (randn(128, 4, 256), randn(64, 256).T))
    first, second = torch.rand(shape, device="cuda"), torch.rand(64, device="cuda")
    wanted = (a.float() * first.repeat_interleave(256 // shape[-1], -1)) @ (b.float() * second)
    close(ops.matmul(a, b, a_scale=first, b_scale=second), wanted, 0.05)


def test_options_and_arrays_that_buckets_must_see_through():
    """A broadcast bias, lengths in a column, and a bound in a tensor."""
    pages = halves((40, 2, 16, 64))[0]
    for batch, count in ((2, 3), (3, 5), (5, 7), (6, 6)):
        q, table = halves((batch, 2, 9, 64))[0], torch.randint(40, (batch, count), device="cuda")
        bias = halves((batch, 1, 9, 16 * count))[0].expand(-1, 2, -1, -1)
        lengths, k = table.new_full((batch, 1), 16 * count), pages[table].transpose(1, 2).flatten(
            2, 3
        )
        wanted = F.scaled_dot_product_attention(q.float(), k.float(), k.float(), bias.float())
        options = {"bias": bias, "kv_lengths": lengths, "scale": torch.tensor(0.125)}
        close(ops.attention(q, pages, pages, page_table=table, **options), wanted, 0.03)
        close(ops.attention(q, k, k, **options), wanted, 0.03)


def test_a_sequence_beyond_max_length_is_nan():
    q, ends = halves((30, 2, 64))[0], torch.tensor([0, 5, 25], device="cuda")
    o = ops.attention(q, q, q, q_offsets=ends, kv_offsets=ends, max_length=10)
    assert o[:5].isfinite().all() and o[5:25].isnan().all() and not o[25:].any()


def test_dropout_is_the_same_in_both_passes():
    for batch, n in ((2, 70), (3, 90), (5, 300), (6, 310)):
        q, k, v = halves(*[(batch, 2, n, 64)] * 3, grad=True)
        o, do = ops.attention(q, k, v, dropout=0.5, seed=n), torch.randn_like(v)
        (dv,) = torch.autograd.grad(o, v, do)
        # o is linear in v, so this is the same sum if the weights are the same.
        close((dv.float() * v).sum((2, 3)), (do.float() * o).sum((2, 3)), 0.3)
        assert not torch.equal(o, ops.attention(q, k, v, dropout=0.5, seed=n + 1))


@pytest.mark.parametrize("shape", [(0,), (2, 1, 1, 0), (4, 0, 0), (2, 4, 0, 0)])
def test_the_gradient_of_a_bias(shape):
    for n in (40, 72, 100):
        leaves = halves(*[(2, 4, n, 64)] * 3, [each or n for each in shape], grad=True)
        found, wanted = ops.attention(*leaves[:3], bias=leaves[3]), attend(*leaves)
        close(found, wanted, 0.03)
        ours, theirs = (torch.autograd.grad(e.square().sum(), leaves[3]) for e in (found, wanted))
        close(ours[0], theirs[0], 0.03 * theirs[0].abs().max().item())


def test_out():
    a, b, whole = randn(8, 8), randn(8, 8), torch.zeros(8, 17, device="cuda")
    wanted = a @ b
    for out in (whole[:, :8], whole[:, 1::2], whole[:, 9:].T, a):
        version = out._version
        assert ops.matmul(a, b, out=out) is out and out._version > version
        close(out, wanted)
    with pytest.raises(ValueError, match="out must be float32 of shape"):
        ops.matmul(a, b, out=whole)
    with pytest.raises(ValueError, match="overlap"):
        ops.matmul(a, b, out=whole[:1, :8].expand(8, 8))


def test_fp8_products_in_any_order():
    a, b = (randn(64, 64).to(torch.float8_e4m3fn) for _ in "ab")
    found = ops.matmul(a.T, b, a_scale=0.5, b_scale=torch.tensor(0.25, device="cuda"))
    assert found.dtype == torch.bfloat16
    close(found, a.T.float() @ b.float() / 8, 0.02)


@pytest.mark.parametrize("activation", [None, "relu", "gelu_tanh", "silu"])
@pytest.mark.parametrize("element", ["float8_e4m3fn", "float16", "bfloat16", "float32", "float64"])
def test_a_product_in_any_floating_type(element, activation):
    a, b = ((each / 2).to(getattr(torch, element)) for each in (randn(32, 64), randn(48, 64).T))
    apply = {"relu": F.relu, "gelu_tanh": partial(F.gelu, approximate="tanh"), "silu": F.silu}
    for dtype, tolerance in (
        (torch.float16, 0.004),
        (torch.bfloat16, 0.03),
        (torch.float32, 0.003 if "8" in element else 1e-4),
        (torch.float64, 0.003 if "8" in element else 1e-4),
    ):
        for bias in (randn(48), randn(48).bfloat16(), randn(32, 1)):
            wanted = apply.get(activation, torch.clone)(a.double() @ b.double() + bias)
            found = ops.matmul(a, b, bias=bias, activation=activation, dtype=dtype)
            assert found.dtype == dtype
            close(found, wanted, tolerance)
            out = found.new_zeros(48, 33)[:, 1:].T
            close(ops.matmul(a, b, bias=bias, activation=activation, out=out), wanted, tolerance)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    "shapes",
    [
        ((0, 8), (8, 16), (0, 1)),
        ((0, 8), (8, 16), (0, 16)),
        ((0, 4, 8), (8, 16), (0, 1, 16)),
        ((3, 0, 0), (0,), (0,)),
        ((4, 8), (8, 0), (0,)),
    ],
)
def test_an_empty_bias_is_not_read(shapes, dtype):
    a, b, bias = halves(*shapes)
    assert ops.matmul(a, b, bias=bias, dtype=dtype).shape == (a @ b).shape
    torch.cuda.synchronize()


def test_a_norm_may_take_one_tensor_twice():
    x, w = randn(16, 64, grad=True), randn(64)
    found = ops.fused(lambda graph, x, w: graph.layer_norm(x, w, w, epsilon=1e-5))(x, w)
    close(found[0], y := F.layer_norm(x, (64,), w, w), 1e-3)
    backward = ops.fused(lambda graph, x, *rest: graph.layer_norm_backward(x, x, *rest)[0])
    close(backward(x, w, *found[1:]), torch.autograd.grad(y, x, x.detach())[0], 1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_row_of_the_lowest_bias_gives_zeros(dtype):
    q, bias = halves((1, 2, 40, 64))[0], torch.zeros(40, 40, device="cuda", dtype=dtype)
    bias[3], bias[5] = -torch.inf, torch.finfo(bias.dtype).min
    assert not ops.attention(q, q, q, bias=bias)[:, :, [3, 5]].any()


def test_autocast():
    q, w = randn(2, 2, 32, 64, grad=True), randn(64, 64, grad=True)
    with torch.autocast("cuda", torch.bfloat16):
        found = ops.attention(q, q, ops.matmul(q, w / 8, bias=w[0]))
    wanted = attend(q, q, q @ w / 8 + w[0])
    ours, theirs = (torch.autograd.grad(each.sum(), w)[0] for each in (found, wanted))
    assert (found.dtype, ours.dtype) == (torch.bfloat16, torch.float32)
    close(ours / 100, theirs / 100, 0.03)


def test_a_missing_gradient_raises_when_it_is_asked_for():
    y = gate(x := randn(4, 4, grad=True), x)
    with pytest.raises(NotImplementedError, match="ops.fused has no gradient for input 0"):
        y.sum().backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        ops.matmul(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()), x.detach())


def test_launch():
    scale, x = driver.Kernel.from_source(SCALE, "scale"), randn(30, 20)
    for each in (x, x.T):
        total = ops.like(x, shape=(), dtype=torch.float64, zeroed=True)
        y, total = ops.launch(scale, each, ops.like(each), total, 3, 600, grid=3, block=256)
        close(y, 3 * each), close(total, x.sum())
    with pytest.raises((TypeError, ValueError), match="float16"):
        ops.launch(scale, x.half(), ops.like(x), None, 3, 600, grid=3, block=256)
    source = "__global__ void spoil(float *x, float *y) { *y = *x; *x = 0; }"
    spoil = driver.Kernel.from_source(source, "spoil")
    assert ops.launch(spoil, x, ops.like(x, shape=1), grid=1, block=1) == x[0, 0] != 0


def test_the_current_stream_and_other_threads():
    def work(n):
        with torch.cuda.stream(torch.cuda.Stream()):
            q = halves((1, 2, 50 + n % 7, 64))[0]
            close(ops.attention(q, q, q), attend(q, q, q), 0.03)

    with ThreadPoolExecutor(4) as pool:
        [*pool.map(work, range(40))]
    x = randn(64, 64)
    ops.matmul(x, x)
    with busy(torch.cuda.Stream()):
        close(ops.matmul(x.fill_(1), x), torch.full((64, 64), 64))


def test_a_graph_outlives_the_cache():
    import gc

    from cubind.ops import _cache

    q, w = halves((1, 2, 77, 40), (40, 40))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):  # in which the plans are built
        y = gate(o := ops.attention(q, q, q), ops.matmul(o, w, activation="gelu"))
    _cache.prepared.cache_clear(), _cache._shared.clear(), gc.collect()
    q.normal_(), graph.replay()
    close(o, attend(q, q, q), 0.03)
    close(y, F.silu(o.float()) * F.gelu(o.float() @ w.float()), 0.05)


def test_a_capture_of_our_own_keeps_the_arrays():
    q, stream = halves((1, 2, 64, 64))[0], driver.Stream()
    n = torch.tensor([9], device="cuda")
    torch.cuda.synchronize()
    with stream.capture() as graph:
        o = ops.attention(q, q, ops.attention(q, q, q), kv_lengths=n)
    others = [torch.zeros_like(q) for _ in range(8)]
    graph.instantiate().launch()
    close(o, attend(q, q[:, :, :9], attend(q, q, q)[:, :, :9]), 0.03)
    assert not any(each.any() for each in others)


def test_bad_input():
    x, q = randn(8, 8), halves((1, 1, 8, 8))[0]
    for error, text, call in [
        (ValueError, "b must be on a GPU", lambda: ops.matmul(x, x.cpu())),
        (TypeError, "b must be an array of the same", lambda: ops.matmul(x, x.cpu().numpy())),
        (TypeError, "one type", lambda: ops.matmul(x, x.half())),
        (ValueError, "float32; all must be float16", lambda: ops.attention(*[x[None, None]] * 3)),
        (ValueError, "or have q_offsets", lambda: ops.attention(*[x.half()[None]] * 3)),
        (ValueError, "for a mask, give", lambda: ops.attention(q, q, q, bias=x > 0)),
        (ValueError, "kv_lengths must be", lambda: ops.attention(q, q, q, kv_lengths=x[0, :1] > 0)),
        (TypeError, "result must be a tensor", lambda: ops.fused(lambda graph, x: 1)(x)),
    ]:
        with pytest.raises(error, match=text):
            call()
