"""The operators on the arrays of JAX and CuPy, against PyTorch."""

import os

import numpy as np
import pytest

from cubind import driver, ops

from .support import close, randn, require_gpu

torch = require_gpu("torch")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

from .operators import SCALE, attend, gate, halves  # noqa: E402

F = torch.nn.functional


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def of_jax(*tensors):
    import jax.numpy as jnp

    return [jnp.asarray(e.detach().float().cpu().numpy(), str(e.dtype)[6:]) for e in tensors]


def on_host(array):
    return np.array(array, "float32")


@pytest.mark.parametrize("is_compiled", [False, True])
def test_jax_has_gradients(jax, is_compiled):
    def loss(q, k, w):
        v = ops.matmul(k, w / 8, bias=w[0], activation="silu")
        return (ops.attention(q, k, v, causal=True).astype("float32") ** 2).sum()

    leaves = q, k, w = halves((2, 4, 70, 64), (2, 2, 70, 64), (64, 64), grad=True)
    wanted = attend(q, k, F.silu(k.float() @ w.float() / 8 + w[0]), is_causal=True).square().sum()
    function = jax.value_and_grad(loss, (0, 1, 2))
    found, gradients = (jax.jit(function) if is_compiled else function)(*of_jax(*leaves))
    close(on_host(found), wanted, 0.01)
    for ours, theirs in zip(gradients, torch.autograd.grad(wanted, leaves), strict=True):
        close(on_host(ours), theirs, 0.04 * theirs.abs().max().item())


def test_jax_orders_formulas_and_kernels_with_its_own_work(jax):
    scale = driver.Kernel.from_source(SCALE, "scale")

    def step(x, _):
        y = ops.launch(scale, gate(x + 1, x), ops.like(x), None, 0.25, x.size, grid=4096, block=256)
        return y.clip(-1, 1), None

    wanted = x = randn(1024, 1024)
    for _ in range(20):
        wanted = (F.silu(wanted + 1) * wanted / 4).clip(-1, 1)
    (given,) = of_jax(x)
    found = jax.jit(lambda x: jax.lax.scan(step, x, length=20)[0])(given)
    close(on_host(found) * 1e12, wanted * 1e12, 1e-2), close(on_host(given), x)
    close(on_host(jax.vmap(gate)(given[:3], given[:3])), F.silu(x[:3]) * x[:3])
    with pytest.raises(NotImplementedError, match="no gradient for input 0"):
        jax.grad(lambda x: gate(x, x).sum())(given)


def test_jax_with_pages_fp8_and_groups(jax):
    q, pages, w = halves((2, 4, 1, 64), (4, 2, 16, 64), (2, 64, 64))
    table, n = jax.numpy.array([[3, 0], [1, -1]]), jax.numpy.array([32, 16])
    found = jax.jit(lambda q, k, n: ops.attention(q, k, k, page_table=table, kv_lengths=n))
    close(on_host(found(*of_jax(q, pages), n))[1], attend(q[1], pages[1], pages[1]), 0.03)
    a, b = w.to(torch.float8_e4m3fn)
    close(on_host(ops.matmul(*of_jax(a, b), a_scale=0.5)), a.float() @ b.float() / 2, 0.02)
    found = ops.grouped_matmul(*of_jax(w[0], w), jax.numpy.array([0, 0, 64]))
    close(on_host(found), w[0].float() @ w[1].float(), 0.02)


def test_cupy(cupy):
    q, x = randn(2, 2, 50, 64).half(), randn(40, 40)
    first, second = cupy.asarray(q), cupy.asarray(x)
    found = ops.attention(first, first, first[:, :, ::-1], causal=True)
    assert isinstance(found, cupy.ndarray)
    close(found.get(), attend(q, q, q.flip(2), is_causal=True), 0.01)
    close(ops.matmul(second[::-1], second.T, bias=second[:, 0]).get(), x.flip(0) @ x.T + x[:, 0])
    close(gate(second[:, ::-1], 2.0).get(), F.silu(x.flip(1)) * 2)
    scale = driver.Kernel.from_source(SCALE, "scale")
    found = ops.launch(scale, second, ops.like(second), None, 3, 1600, grid=7, block=256)
    close(found.get(), 3 * x)
    with pytest.raises(TypeError, match="b must be an array of the same library"):
        ops.matmul(second, x)


@pytest.mark.parametrize("element", ["uint8", "uint32", "int64", "uint64"])
def test_the_largest_length_of_any_type_is_clamped(cupy, element):
    x, w, q = (cupy.ones(shape, "f2") for shape in ((24, 16), (2, 16, 8), (1, 1, 4, 64)))
    ends = cupy.asarray(np.array([0, 4, np.iinfo(element).max], element))
    assert (ops.grouped_matmul(x, w, ends).get() == 16).all()
    assert (ops.attention(q, q, q, kv_lengths=ends[2:]).get() == 1).all()


def test_a_capture_of_cupys(cupy):
    q = randn(1, 2, 33, 24).half()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        given, n = cupy.zeros(q.shape, "f2"), cupy.array([9])
        stream.begin_capture()
        o = ops.attention(given, given, gate(given, given), kv_lengths=n)
        graph = stream.end_capture()
        others = [cupy.zeros(size, "u1") for size in (512, 1024, 3168, 4096) * 4]
        given.set(q.cpu().numpy())
        graph.launch()
        close(o.get(), attend(q, q[:, :, :9], (F.silu(q) * q)[:, :, :9]), 0.01)
        assert not any(each.any() for each in others)
