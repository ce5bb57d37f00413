"""How PyTorch traces and differentiates the operators. PyTorch itself stands in for the GPU."""

import gc
import subprocess
import sys
import weakref
from collections import namedtuple

import numpy as np
import pytest

from cubind import ops
from cubind.ops._options import keyword


@pytest.fixture
def torch(request, monkeypatch):
    if not request.config.getoption("--with-torch"):
        pytest.skip("needs --with-torch")
    import torch

    from cubind.ops import _torch

    monkeypatch.setattr(_torch, "_compute", compute)
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        yield torch


def compute(name, given, options):
    """The results have the operator's own layouts."""
    import torch

    from cubind.ops import _dispatch, _kernel_arguments, _torch
    from cubind.ops._cache import operator_named

    layouts = {
        k: _torch._Torch.layout(e.dtype, e.shape, e.stride(), 0) if torch.is_tensor(e) else type(e)
        for k, e in given.items()
    }
    results = [_torch._empty(e, "cpu") for e in operator_named(name).results(layouts, options)]
    if name == "matmul":
        results[0].copy_(given["a"] @ given["b"] + given.get("bias", 0))
    elif name == "launch":
        named = given | {f"result {i}": each for i, each in enumerate(results)}
        arguments, grid, *_ = _kernel_arguments.filled(options[1], named)
        _dispatch.REGISTERED[options[0]](*arguments, grid=grid)
    else:
        for each in results:
            each.fill_(options[4] if name.startswith("attention") else 1)
    return results


def compiled(torch, function):
    return torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")


@pytest.mark.parametrize("shapes", [((5, 3), (3, 4)), ((2, 5, 3), (3,)), ((3,), (2, 1, 3, 4))])
def test_the_gradients_of_a_product(torch, shapes):
    a, b, bias = (torch.randn(e, dtype=torch.complex128).requires_grad_() for e in (*shapes, (1,)))

    def product(a, b, bias):
        return ops.matmul(a, b, bias=bias)

    assert torch.autograd.gradcheck(product, (a, b, bias))
    assert torch.autograd.gradgradcheck(product, (a, b, bias))


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_the_gradient_of_an_activation_is_traced(torch, activation):
    def layer(x):
        return ops.matmul(x, x, activation=activation).sum()

    x = torch.randn(4, 4, requires_grad=True)
    found, wanted = (torch.autograd.grad(e(x), x)[0] for e in (compiled(torch, layer), layer))
    assert torch.allclose(found, wanted)


def test_one_graph_serves_all_lengths(torch):
    def layer(x, w, ends, most):
        q = ops.matmul(x, w.T, bias=w[0]).unflatten(1, (2, 8))
        return ops.attention(q, q, q, q_offsets=ends, kv_offsets=ends, max_length=most, scale=0.5)

    function, w = compiled(torch, layer), torch.randn(16, 16, requires_grad=True)
    for tokens, count in ((20, 3), (33, 5)):
        x = torch.randn(tokens, 16)
        o = function(x, w, torch.zeros(count), tokens - 7)
        assert torch.equal(o, torch.full((tokens, 2, 8), tokens - 7.0))
        wanted = torch.autograd.grad(layer(x, w, torch.zeros(count), tokens - 7).sum(), w)
        assert torch.allclose(torch.autograd.grad(o.sum(), w)[0], wanted[0])


def test_a_formulas_results_follow_the_lengths(torch):
    formula = ops.fused(lambda graph, x, w, by, *, axis: ((x @ w * by).sum(axis), x > 0))
    function = compiled(torch, lambda x, w: formula(x, w, 0.5, axis=-1))
    for rows in (7, 9):
        sums, signs = function(torch.ones(rows, 3).half(), torch.ones(3, 5).half().requires_grad_())
        assert (sums.shape, sums.dtype) == ((rows, 1), torch.float16)
        assert (signs.shape, signs.dtype) == ((rows, 3), torch.bool)
    with pytest.raises(NotImplementedError, match="no gradient for input 1"):
        sums.sum().backward()


def test_each_kernel_has_a_graph_of_its_own(torch):
    class Kernel:
        def __init__(self, by):
            self.by = by

        def __call__(self, fields, y, *, grid):
            y.copy_(fields["x"] * self.by + fields["n"] + grid[0])

    def layer(kernel, x):
        return ops.launch(kernel, {"x": x, "n": len(x)}, ops.like(x), grid=(len(x) // 2,), block=1)

    function, first = compiled(torch, layer), Kernel(2)
    for n in (4, 6):
        assert function(first, torch.ones(n)).tolist() == [2 + n + n // 2] * n
    with torch._dynamo.config.patch(error_on_recompile=False):
        assert function(Kernel(3), torch.ones(4)).tolist() == [9] * 4


@pytest.mark.parametrize("name", ["matmul", "attention", "fused"])
def test_a_traced_call_keeps_no_input(torch, name):
    square = ops.fused(lambda graph, x: x * x)
    layer = {
        "matmul": lambda x: ops.matmul(x, x),
        "attention": lambda x: ops.attention(x, x, x, max_length=1),
        "fused": square,
    }[name]
    function = compiled(torch, layer)
    function(torch.ones(2, 2, 8, 8))
    gc.disable()
    try:
        function(x := torch.ones(2, 2, 8, 8))
        x = weakref.ref(x)
        assert x() is None
    finally:
        gc.enable()


def test_an_exported_program_can_be_saved(torch, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x, w):
            q = ops.matmul(x, w)
            return q, ops.attention(q, q, q, max_length=3, q_scale=0.5, seed=7)

    given = torch.randn(1, 2, 8, 8), torch.randn(8, 8)
    torch.export.save(torch.export.export(Model(), given), tmp_path / "model.pt2")
    found = torch.export.load(tmp_path / "model.pt2").module()(*given)
    assert all(map(torch.equal, found, Model()(*given)))


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_rows_may_depend_on_data(torch, activation):
    shifted = ops.fused(lambda graph, x, by: x + by)

    def layer(x, w):
        chosen = x[x[:, 0] > 0]
        return ops.matmul(chosen, w, activation=activation), shifted(chosen, x[0])

    function, w = compiled(torch, layer), torch.randn(6, 5, requires_grad=True)
    for rows in (4, 1, 9):
        x = torch.ones(12, 6) * (torch.arange(12) < rows)[:, None]
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            y, z = function(x, w)
        assert (y.shape, z.shape) == ((rows, 5), (rows, 6))
        found, wanted = (torch.autograd.grad(e.sum(), w)[0] for e in (y, layer(x, w)[0]))
        assert torch.equal(found, wanted)


def test_the_rest_of_an_axis_is_not_traced_with_wrong_strides(torch):
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv

    double, symbols = ops.fused(lambda graph, x: x + x), ShapeEnv()
    torch._check((start := symbols.create_unbacked_symint()) >= 0), torch._check(start <= 12)
    with torch._subclasses.FakeTensorMode(shape_env=symbols):
        rest = torch.empty(3, 12 - start)
        with pytest.raises(GuardOnDataDependentSymNode):
            double(rest)


def test_a_result_in_fp8_has_no_gradient(torch):
    x = torch.ones(16, 16, requires_grad=True)
    with pytest.raises(NotImplementedError, match="no gradient for a"):
        ops.matmul(x, x.detach(), dtype=torch.float8_e4m3fn).float().sum().backward()


def test_a_product_has_no_type_that_nothing_converts_to(torch):
    x = torch.ones(16, 16)
    with pytest.raises(ValueError, match="cannot have elements of type 'float8_e5m2fnuz'"):
        ops.matmul(x, x, dtype=torch.float8_e5m2fnuz)


def test_opcheck(torch):
    from cubind.ops._torch import _encoded

    given = {name: torch.randn(4, 4, requires_grad=True) for name in ("a", "b", "bias")}
    found = torch.library.opcheck(
        torch.ops.cubind.matmul.default, _encoded("matmul", given, (None, None))
    )
    assert {*found.values()} == {"SUCCESS"}


def test_a_tangent_is_not_lost(torch):
    forward, x = torch.autograd.forward_ad, torch.ones(2, 2)
    with forward.dual_level(), pytest.raises(NotImplementedError):
        ops.matmul(forward.make_dual(x, x), x)


def test_keywords_reach_a_formula_as_they_are(torch):
    @ops.fused
    def widen(graph, x, *, to):
        return (2 * x).astype("float32") if to == (torch.float32,) else 2 * x

    x = torch.ones(4, dtype=torch.float16)
    assert compiled(torch, lambda x: widen(x, to=(torch.float32,)))(x).dtype == torch.float32
    with pytest.raises(TypeError, match="to can change"):
        widen(x, to=[torch.float32])
    with pytest.raises(Exception, match="to must be a number"):
        torch.fx.experimental.proxy_tensor.make_fx(lambda x: widen(x, to=b""))(x)


def test_a_keyword_may_be_a_symbol_a_size_or_a_type(torch):
    scaled = ops.fused(lambda graph, x, *, by: x * (by[0] if isinstance(by, tuple) else by))

    def layer(x, by):
        return scaled(scaled(scaled(x, by=by), by=x.shape[0]), by=x.shape[-1:])

    assert compiled(torch, layer)(torch.ones(4), 1e-5).shape == (4,)
    assert compiled(torch, lambda x: scaled(x, by=-0.0))(torch.ones(4)).shape == (4,)
    cast = ops.fused(lambda graph, x, *, to: x.astype(to))
    assert cast(torch.ones(4), to=np.float16).dtype == torch.float16


@pytest.mark.parametrize("to", [np.float16, (1, np.float16)])
def test_a_numpy_type_does_not_become_its_name(torch, to):
    formula = ops.fused(lambda graph, x, *, to: 2 * x)
    with pytest.raises(Exception, match="to must be a number.* not NumPy's float16"):
        compiled(torch, lambda x: formula(x, to=to))(torch.ones(4))


def test_a_keyword_holds_no_array(torch):
    Pair = namedtuple("Pair", "first rest")
    *_, found = keyword("by", Pair(np.float64(2), (torch.tensor(3), torch.Size([4]))))
    assert repr(found) == "Pair(first=2.0, rest=(3, (4,)))"
    with pytest.raises(TypeError, match="by can change"):
        keyword("by", (torch.ones(3),))


def test_a_traced_length_shares_no_plan_with_a_float(torch):
    found = []

    def layer(x):
        found.append(keyword("by", x.shape[0])[1])
        return x

    torch.fx.experimental.proxy_tensor.make_fx(layer, tracing_mode="symbolic")(torch.ones(4))
    assert found[0] != keyword("by", 4.0)[1]


def test_a_traced_formula_takes_an_expanded_bias(torch):
    attend = ops.fused(lambda graph, q, bias: graph.attention(q, q, q, bias=bias)[0])
    q, bias = torch.ones(2, 4, 16, 64).half(), torch.ones(2, 1, 16, 16).half()
    assert compiled(torch, attend)(q, bias.expand(2, 4, 16, 16)).shape == q.shape


@pytest.mark.parametrize(
    "pair", [(2, 2.0), (1, True), (0.0, -0.0), (((2,),), ((2.0,),)), ((np.int8(2),), (np.half(2),))]
)
def test_equal_keywords_of_different_kinds_share_no_plan(pair):
    assert len({keyword("by", each) for each in pair}) == 2


def test_a_formulas_results_have_the_same_layout_when_it_is_traced(torch):
    product, plain = ops.fused(lambda graph, a, b: a * b), torch.ones(2, 3, 4, 5)
    last = plain.contiguous(memory_format=torch.channels_last)
    for first, like in (
        (last, last),
        (last[..., :1], last),
        (last[:, :1], plain),
        (last[:, :1].expand(plain.shape), plain),
        (last[..., :1].expand(plain.shape), plain),
        (torch.ones(4, 5).expand(plain.shape), plain),
    ):
        with torch._subclasses.FakeTensorMode() as mode:
            traced = product(mode.from_tensor(first), mode.from_tensor(plain))
        assert product(first, plain).stride() == traced.stride() == like.stride()


def test_a_bound_may_be_a_tensor(torch):
    q, ends = torch.ones(9, 2, 8), torch.tensor([0, 2, 9])
    o = ops.attention(q, q, q, q_offsets=ends, kv_offsets=ends, max_length=ends.diff().max())
    assert o.unique().tolist() == [7]


@pytest.mark.parametrize("kind", ["float64", "float32", "tensor"])
def test_a_traced_option_may_be_a_scalar_array(torch, kind, monkeypatch):
    scalar, seen = torch.tensor if kind == "tensor" else getattr(np, kind), []

    def noted(name, given, options):
        seen.append(options[:3])
        return compute(name, given, options)

    def layer(q, scale, window):
        return ops.attention(q, q, q, scale=scale, causal=True, window=window, max_length=1)

    monkeypatch.setattr("cubind.ops._torch._compute", noted)
    function, q = compiled(torch, layer), torch.ones(1, 2, 16, 8, requires_grad=True)
    with torch._dynamo.config.patch(error_on_recompile=False):
        for scale, window in ((0.5, 4), (0.25, 5)):
            function(q, scalar(scale), np.int64(window)).sum().backward()
    assert seen == [(0.5, True, 4)] * 2 + [(0.25, True, 5)] * 2


def test_an_option_has_no_gradient(torch):
    q = torch.ones(1, 2, 16, 8)
    with pytest.raises(NotImplementedError, match="an option has no gradient"):
        ops.attention(q, q, q, scale=torch.tensor(0.5, requires_grad=True))


def test_importing_the_operators_imports_no_array_library():
    code = "import sys, cubind.ops; print({'torch', 'jax', 'cupy', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_no_other_process_has_a_formulas_token():
    """Inductor would give it the compiled graph of that process's formula."""
    code = "from cubind.ops._dispatch import token_of; print(token_of(lambda: 0))"
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 2
