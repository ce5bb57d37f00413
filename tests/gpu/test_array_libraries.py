"""Each library's arrays and streams as arguments, and our memory as theirs."""

import os

import pytest

from cubind import cudnn, driver, runtime

from .support import compile_cubin, require_gpu

np = require_gpu()
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
DOUBLE = 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def from_torch(host):
    return pytest.importorskip("torch").from_numpy(host).cuda()


def ours(host):
    memory = driver.mem_alloc(host.nbytes)
    driver.memcpy_htod(memory, host)
    return memory.view(host.dtype, host.shape)


MAKERS = {
    "torch": from_torch,
    "gradient": lambda host: from_torch(host).requires_grad_(),
    "cupy": lambda host: pytest.importorskip("cupy").asarray(host),
    "jax": lambda host: pytest.importorskip("jax.numpy").asarray(host).block_until_ready(),
    "numba": lambda host: pytest.importorskip("numba.cuda").to_device(host),
    "dlpack": lambda host: OnlyDLPack(from_torch(host)),
    "cubind": ours,
}


@pytest.mark.parametrize("library", MAKERS)
def test_arrays(handle, library):
    host = np.random.default_rng(0).standard_normal((2, 3, 4, 5), np.float32)
    writable = {"gradient": "torch", "jax": "cubind"}.get(library, library)
    x, y, result = MAKERS[library](host), MAKERS[writable](host * 0), np.empty_like(host)
    xd = cudnn.TensorDescriptor.from_array(x)
    assert (xd.dims, xd.strides) == (host.shape, (60, 20, 5, 1))
    handle.activation_forward(
        cudnn.ActivationDescriptor(cudnn.ActivationMode.RELU), 1, xd, x, 0, xd, y
    )
    twice = driver.Module(compile_cubin(DOUBLE)).get_function("twice")
    twice.launch_kernel(1, 1, 1, host.size, 1, 1, kernel_params=(y,))
    driver.memcpy_dtoh(result, y)
    np.testing.assert_array_equal(result, 2 * host.clip(0))
    with pytest.raises(ValueError, match="has 240 bytes"):
        handle.scale_tensor(xd, MAKERS[writable](host[:1]), 1.0)


def test_a_repeated_call_goes_on_checking_tensors(handle):
    torch = pytest.importorskip("torch")
    x, y = torch.ones(2, 3, 4, 5, device="cuda"), torch.ones(2, 3, 1, 1, device="cuda")
    xd, yd = map(cudnn.TensorDescriptor.from_array, (x, y))
    op = cudnn.Reduction(cudnn.ReduceTensorOp.ADD, cudnn.DataType.FLOAT)
    space = torch.empty(1 << 16, dtype=torch.uint8, device="cuda")

    def total(alpha=0.5, x=x, space=space):
        handle.reduce_tensor(op, None, space, alpha, xd, x, 0.0, yd, y)
        return y.unique().item()

    assert [total(), total(), total(x=torch.nn.Parameter(2 * x)), total(2.0)] == [10, 10, 20, 40]
    for wrong, error, message in (
        ({"x": x.int()}, ValueError, "a has int32 elements"),
        ({"x": x[:1]}, ValueError, "a has 240 bytes"),
        ({"x": x[:1].expand_as(x)}, ValueError, "a has 240 bytes"),
        ({"x": x.cpu()}, TypeError, "a must be device memory"),
        ({"space": space[::2]}, ValueError, "workspace is not contiguous"),
        ({"space": space.cpu()}, TypeError, "workspace must be device memory"),
        ({"alpha": 1e39}, OverflowError, "alpha does not fit"),
    ):
        assert total() == 10
        with pytest.raises(error, match=message):
            total(**wrong)
    x.data = x.data.view(torch.int32)  # the same object at the same address
    with pytest.raises(ValueError, match="a has int32 elements"):
        total()


@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_bfloat16(library):
    dtype = pytest.importorskip("ml_dtypes").bfloat16
    x = pytest.importorskip(library).asarray(np.ones((1, 2, 3, 4), dtype))
    assert cudnn.TensorDescriptor.from_array(x).data_type == cudnn.DataType.BFLOAT16


def test_packed_float4():
    jnp = pytest.importorskip("jax.numpy")
    driver.memcpy_dtoh(bytearray(4096), x := jnp.zeros(4096, jnp.float4_e2m1fn), 2048)
    with pytest.raises(ValueError, match="2048 bytes, but 4096"):
        driver.memcpy_dtoh(bytearray(4096), x, 4096)


def test_others_view_our_memory():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    memory = runtime.malloc(24)
    view = torch.as_tensor(memory.view("float32", (2, 3)), device="cuda").fill_(1.5)
    assert view.data_ptr() == int(memory) and cupy.asarray(memory).shape == (24,)
    del memory
    assert view.sum().item() == 9


def test_streams(handle):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    theirs, cupys, drivers, runtimes = (
        torch.cuda.Stream(),
        cupy.cuda.Stream(),
        driver.Stream(),
        runtime.Stream(),
    )
    addresses = theirs.cuda_stream, cupys.ptr, int(drivers), int(runtimes)
    for stream, address in zip((theirs, cupys, drivers, runtimes), addresses, strict=True):
        handle.set_stream(stream)
        assert int(handle.get_stream()) == address
        assert driver.stream_get_id(stream) == runtime.stream_get_id(stream)
