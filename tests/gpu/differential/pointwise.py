"""Random formulas. Each is a function that works on a graph's tensors and on PyTorch's alike."""

import operator

import torch

from .trial import FLOATS, TOLERANCES, wide

UNARY = {
    **{name: operator.methodcaller(name) for name in "relu tanh sigmoid erf sin cos".split()},
    "neg": operator.neg,
    "abs": abs,
    "square": lambda x: x**2,
    "half": lambda x: x / 2,
    "shifted": lambda x: 1.5 - x,
    "exp": lambda x: x.tanh().exp(),
    "log": lambda x: (abs(x) + 1).log(),
    "root": lambda x: (abs(x) + 1).sqrt(),
}
BINARY = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    "quotient": lambda x, y: x / (abs(y) + 1),
    "maximum": lambda x, y: x.maximum(y),
    "minimum": lambda x, y: x.minimum(y),
}
OF_INTEGERS = "add sub mul and_ or_ neg invert abs".split()


def _tree(it, depth):
    """A function of `where` and three operands, and its text."""
    if not depth or it.chance(0.15):
        position = it.randrange(3)
        return (lambda where, *leaves: leaves[position]), "xyz"[position]
    first, text = _tree(it, depth - 1)
    if it.chance(0.45):
        name = it.choice([*UNARY])
        return (lambda *given: UNARY[name](first(*given))), f"{name}({text})"
    (second, other), name = _tree(it, depth - 1), it.choice([*BINARY, "where"])

    def both(where, x, y, z):
        left, right = first(where, x, y, z), second(where, x, y, z)
        if name == "where":  # of inputs, so that no rounding can change the choice
            return where((x > y) & ~(z <= 0) | (x == 1), left, right)
        return BINARY[name](left, right)

    return both, f"{name}({text}, {other})"


def _operands(it, dtypes, scale=1):
    shape = [it.choice([1, 2, 3, 6, 7, 8, 16, 50]) for _ in range(it.randint(1, 4))]
    shape[0] *= not it.chance(0.02)
    order = it.sample(range(len(shape)), len(shape))

    def array(shape, dtype):
        is_odd = it.chance(0.1)
        own = it.sample(order, len(order)) if is_odd else order
        return it.array(shape, dtype, own, is_odd, scale=scale)

    shapes = shape, *([n if it.chance(0.7) else 1 for n in shape] for _ in "yz")
    return [array(*each) for each in zip(shapes, dtypes, strict=True)], array


def formula(it):
    dtype, (function, text) = it.choice([*FLOATS, *FLOATS, torch.float64]), _tree(it, 3)
    inputs, array = _operands(it, [dtype] * 3)
    for value in it.choices([torch.nan, torch.inf, -torch.inf], k=it.choice([0, 0, 1, 2])):
        if (chosen := it.choice(inputs)).numel():
            chosen[tuple(it.randrange(n) for n in chosen.shape)] = value
    wanted = function(torch.where, *map(wide, inputs))
    reduction = it.choice(["", "", "", "sum", "mean", "max", "min"][: 7 if wanted.numel() else 5])
    axes = it.sample(range(wanted.ndim), it.randint(1, wanted.ndim))
    if reduction:
        name = {"max": "amax", "min": "amin"}.get(reduction, reduction)
        wanted = getattr(wanted, name)(axes, keepdim=True)
        it.note(reduction, axes)
    out = array(wanted.shape, torch.float32 if reduction and it.chance(0.7) else dtype)

    def compute(graph, *tensors):
        result = function(graph.where, *tensors)
        return [getattr(result, reduction)(axes) if reduction else result]

    it.note(text)
    it.graph(compute, inputs, [out])
    it.same(out, wanted, TOLERANCES[out.dtype] * (5 if reduction else 1))


def integers(it):
    """They wrap as NumPy's do."""
    types = torch.int8, torch.uint8, torch.int32, torch.int64
    dtypes = [it.choice(types)] * 3 if it.chance(0.7) else it.choices(types, k=3)
    inputs, array = _operands(it, dtypes, scale=it.choice([100, 1e9]))
    names = it.choices(OF_INTEGERS, k=2)
    ending = it.choice(["", "", "compare", "maximum", "count"])

    def compute(x, *others):
        for name, other in zip(names, others, strict=True):
            is_unary = name in OF_INTEGERS[-3:]
            x = getattr(operator, name)(*[x] if is_unary else [x, other])
        if ending in ("compare", "count"):
            x = (x > others[0]) | (x == 3)
            return x.sum(0) if ending == "count" else x
        return x.maximum(others[1]) if ending else x

    wanted = compute(*inputs)
    wanted = wanted.int() if wanted.dtype == torch.int16 else wanted  # which cuDNN has no type for
    out = array(wanted[None].shape if ending == "count" else wanted.shape, wanted.dtype)
    it.note(names, ending)
    it.graph(lambda graph, *tensors: [compute(*tensors)], inputs, [out])
    assert torch.equal(out.reshape(wanted.shape), wanted), it.facts
