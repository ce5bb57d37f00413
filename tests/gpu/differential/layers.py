"""Products, convolutions and norms, each with what may be fused after it."""

import torch

from .trial import FLOATS, TOLERANCES, wide

F = torch.nn.functional


def _largest(x, y):
    return x.maximum(y if hasattr(y, "shape") or not torch.is_tensor(x) else x.new_tensor(y))


# `y` is the layer's result, and `b` has one value for each channel or column.
EPILOGUES = {
    "none": lambda y, b: y,
    "bias": lambda y, b: y + b,
    "relu": lambda y, b: (y + b).relu(),
    "times": lambda y, b: y * 0.75,
    "gelu": lambda y, b: y.gelu() if hasattr(y, "gelu") else F.gelu(y),
    "scaled": lambda y, b: (y * 0.5 - b).tanh(),
    "maximum": lambda y, b: _largest(y, b),
    "clamped": lambda y, b: _largest(y, -0.25) + 1,
    "quotient": lambda y, b: y / (abs(b) + 1),
    "sine": lambda y, b: (y + b).sin(),
}


def _epilogue(it, *more):
    it.note(name := it.choice([*EPILOGUES, *more]))
    return EPILOGUES[name]


def product(it):
    dtype, batch = it.choice(FLOATS), it.choice([(), (), (3,), (2, 3)])
    m, n, k = (0 if it.chance(0.02) else it.choice([1, 5, 8, 24, 40, 128]) for _ in "mnk")
    a = it.matrix((*batch, m, k), dtype, scale=max(k, 1) ** -0.5)
    b, bias = it.matrix((*it.choice([batch, ()]), k, n), dtype), it.array((n,), dtype)
    if it.chance(0.3):
        it.spoil(a)
    after, reduction = _epilogue(it, "none"), it.choice(["", "", "", "sum", "max"] if n else [""])
    wanted = after(wide(a) @ wide(b), wide(bias))
    if reduction:
        wanted = wanted.sum(-1, keepdim=True) if reduction == "sum" else wanted.amax(-1, True)
    out = it.matrix(wanted.shape, torch.float32 if reduction else dtype, it.chance(0.8), (0, 0, 3))

    def formula(graph, a, b, bias):
        result = after(a @ b, bias)
        return [getattr(result, reduction)(-1) if reduction else result]

    it.note(reduction)
    it.graph(formula, [a, b, bias], [out])
    it.same(out, wanted, TOLERANCES[dtype] * (4 if reduction == "sum" else 2))


def convolution(it):
    dtype, count, groups = it.choice(FLOATS), it.choice([1, 2, 2, 2, 3]), it.choice([1, 1, 1, 2, 4])
    orders = range(count + 2), (0, *range(2, count + 2), 1)
    order, (c, k) = it.choice(orders), (it.choice([1, 3, 8, 16]) for _ in "ck")

    def each(low, high):
        return [it.randint(low, high) for _ in range(count)]

    def array(shape, **more):
        is_odd = it.chance(0.05)
        return it.array(shape, dtype, it.choice(orders) if is_odd else order, is_odd, **more)

    sizes, batch = each(1, 3), 0 if it.chance(0.02) else it.randint(1, 3)
    x = array((batch, c * groups, *each(5, 14)))
    w = array((k * groups, c, *sizes), scale=(c * 2**count) ** -0.5)
    how = {"stride": each(1, 3), "padding": each(0, 2), "dilation": each(1, 2)}
    it.note(how, which := it.choice(["y", "y", "dx", "dw"]))
    bias = it.array((k * groups, *[1] * count), dtype)
    if which == "y" and it.chance(0.3):
        it.spoil(bias)
    leaves = [wide(e).cpu().requires_grad_() for e in (x, w)]
    wanted = getattr(F, f"conv{count}d")(*leaves, groups=groups, **how)
    y, tolerance = array(wanted.shape), 2 * TOLERANCES[dtype]
    if which == "y":
        after = _epilogue(it, "relu", "relu")
        it.graph(lambda g, x, w, b: [after(g.convolution(x, w, **how), b)], [x, w, bias], [y])
        return it.same(y, after(wanted.cuda(), wide(bias)), tolerance)
    dx, dw = (each.cuda() for each in torch.autograd.grad(wanted, leaves, wide(y).cpu()))
    if which == "dx":
        it.graph(lambda g, *t: [g.convolution_backward_data(*t, x.shape, **how)], [y, w], [x])
        return it.same(x, dx, tolerance)
    it.graph(lambda g, *t: [g.convolution_backward_filter(*t, w.shape, **how)], [y, x], [w])
    it.same(w, dw, tolerance)


def norm(it):
    dtype, width = it.choice(FLOATS), it.choice([8, 33, 100, 768, 4096])
    rows = it.choice([(1,), (37,), (2, 50), (512,), (0,)])
    x, w, b = (it.array(each, dtype) for each in ((*rows, width), (width,), (width,)))
    after, is_rms = _epilogue(it, "times", "times"), it.chance(0.5)
    plain = after is EPILOGUES["none"]
    out = it.array(x.shape, dtype if plain or it.chance(0.7) else torch.float8_e4m3fn)
    function = F.rms_norm if is_rms else F.layer_norm
    wanted = after(function(wide(x), (width,), wide(w), eps=1e-5), wide(b))

    def formula(graph, x, w, b):
        return [after((graph.rms_norm if is_rms else graph.layer_norm)(x, w)[0], b)]

    it.note(is_rms)
    it.graph(formula, [x, w, b], [out])
    # Where the norm runs by itself, its result is rounded before a function of slope one.
    it.same(out, wanted, max(TOLERANCES[out.dtype], 4 * TOLERANCES[dtype]))
