"""The operators under `torch.compile`, and as `torch.ops`."""

import numpy as np
import pytest

from cubind import driver, ops

from .support import close, randn, require_gpu

torch = require_gpu("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from .operators import SCALE, attend, gate, halves, norm  # noqa: E402

F = torch.nn.functional


@pytest.fixture(autouse=True)
def compiled_once():
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        yield


def test_training():
    def layer(x, w, attend, linear):
        q = linear(x, w).unflatten(-1, (4, 32)).transpose(1, 2)
        return attend(q, q[:, :2], q[:, 2:]).square().mean()

    def ours(x, w):
        def linear(x, w):
            return ops.matmul(x, w.T, bias=w[0], activation="gelu")

        with torch.autocast("cuda", torch.bfloat16):
            return layer(x, w, lambda *each: ops.attention(*each, causal=True, scale=0.1), linear)

    compiled, w = torch.compile(ours, fullgraph=True, dynamic=True), randn(128, 128) / 12
    for batch, n in ((3, 50), (5, 70), (3, 300), (6, 77)):
        leaves = randn(batch, n, 128, grad=True), w.requires_grad_()
        found = compiled(*leaves)
        theirs = lambda *e: attend(*e, is_causal=True, scale=0.1), lambda x, w: F.gelu(
            x @ w.T + w[0]
        )
        wanted = layer(*leaves, *theirs)
        close(found, wanted, 0.01)
        for one, other in zip(
            *(torch.autograd.grad(e, leaves) for e in (found, wanted)), strict=True
        ):
            close(one / other.abs().max(), other / other.abs().max(), 0.04)


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
def test_a_scale_that_changes(kind):
    def layer(q, scale):
        return ops.attention(q, q, q, scale=scale)

    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    (q,) = halves((2, 2, 24, 64), grad=True)
    with torch._dynamo.config.patch(error_on_recompile=False):
        for scale in (0.25, 0.015625):
            found, wanted = compiled(q, kind(scale)), layer(q, scale)
            close(found, wanted)
            close(*(torch.autograd.grad(each.sum(), q)[0] for each in (found, wanted)), 0.02)


def test_formulas_and_kernels():
    scale = driver.Kernel.from_source(SCALE, "scale")

    def layer(x, w):
        y, n = norm(gate(x, x), w)[0], x.numel()
        return ops.launch(scale, y, ops.like(y), None, 2.0, n, grid=n // 128 + 1, block=128) + 1

    compiled, w = torch.compile(layer, fullgraph=True, dynamic=True), randn(64, grad=True)
    for n in (10, 20, 700):
        found = compiled(x := randn(n, 64), w)
        close(found, 2 * F.rms_norm(F.silu(x) * x, (64,), w, 1e-5) + 1, 1e-3)
    with pytest.raises(NotImplementedError, match="has no gradient"):
        found.sum().backward()


def test_packed_sequences_in_cuda_graphs():
    def layer(q, ends):
        return ops.attention(q, q, q, q_offsets=ends, kv_offsets=ends, max_length=64) * 2

    compiled = torch.compile(layer, fullgraph=True, mode="reduce-overhead")
    for n in range(30, 35):
        given = halves((80, 2, 64))[0], torch.tensor([0, n, 80], device="cuda", dtype=torch.int32)
        close(compiled(*given), layer(*given))


@pytest.mark.parametrize("activation", [None, "gelu"])
def test_training_in_cuda_graphs(activation):
    def layer(x, w, bias):
        return ops.matmul(x, w.T, bias=bias, activation=activation)

    compiled = torch.compile(layer, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        leaves = halves((2, 33, 64), (48, 64), (48,), grad=True)
        found, wanted = (torch.autograd.grad(e(*leaves).sum(), leaves) for e in (compiled, layer))
        for one, other in zip(found, wanted, strict=True):
            close(one, other, 0.02)


def calls_in(action):
    found = []

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), named=None):
            if function.namespace == "cubind":
                found.append((function, arguments))
            return function(*arguments, **named or {})

    with Noting():
        action()
    return found


@pytest.mark.parametrize("name", ["attention", "matmul", "fused", "launch", "grouped_matmul"])
def test_opcheck(name):
    q, w = halves((2, 2, 24, 64), (64, 64), grad=True)
    x, scale = randn(8, 8), driver.Kernel.from_source(SCALE, "scale")
    ends = torch.tensor([0, 9, 24], device="cuda", dtype=torch.int32)
    action = {
        "attention": lambda: ops.attention(q, q + 1, q + 2, causal=True, deterministic=True),
        "matmul": lambda: ops.matmul(q, w, bias=w[0], activation="relu"),
        "fused": lambda: gate(x, x + 1),
        "launch": lambda: ops.launch(scale, x, ops.like(x), None, 2.0, 64, grid=1, block=64),
        "grouped_matmul": lambda: ops.grouped_matmul(
            q[0, 0].detach(), torch.stack([w, -w]).detach(), ends
        ),
    }[name]
    ((function, (tensors, *others)),) = calls_in(action)
    leaves = [
        each.detach().clone().requires_grad_(name in ("attention", "matmul")) for each in tensors
    ]
    assert {*torch.library.opcheck(function, (leaves, *others)).values()} == {"SUCCESS"}
