"""Which of two GPUs a call runs on. Run by `test_fake_driver.py`, on the fakes."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cubind import cublas, driver

from .. import pretend
from .cases import FAKE

LAUNCHED, PEERS = (ctypes.c_int.in_dll(FAKE, name) for name in ("fakeDevice", "fakePeers"))
SCALED = ctypes.c_int.in_dll(ctypes.CDLL(os.environ["CUBIND_CUBLAS_LIBRARY"]), "fakeDevice")
SOURCE = "__global__ void k(float *x) {}"


@pytest.fixture(autouse=True)
def torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", pretend.torch([0, 0]))
    driver.init(), use(0)
    PEERS.value = 0


def use(device):
    driver.device_primary_ctx_retain(device).set_current()


def tensor(device):
    return pretend.Tensor(np.ones(2, "float32"), device)


def on_a_new_thread(action):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


def ran_on(where, call, *arguments, **named):
    """Thrice, so that the C module has its turn."""
    found = {call(*arguments, **named) or where.value for _ in range(3)}
    assert len(found) == 1
    return found.pop()


def launched_on(kernel, x, **named):
    return ran_on(LAUNCHED, kernel, x, grid=1, block=1, **named)


def test_a_handle_runs_on_its_own_gpu():
    first = cublas.Handle()
    use(1)
    second = cublas.Handle()
    for current in (0, 1):
        use(current)
        for device, handle in enumerate((first, second)):
            assert ran_on(SCALED, handle.sscal, 2, 1.0, tensor(device), 1) == device
            with pytest.raises(ValueError, match=f"x is on GPU {1 - device}, but .* GPU {device}"):
                handle.sscal(2, 2.0, x := tensor(1 - device), 1)
            assert driver.ctx_get_device() == current and x.array[0] == 1


def test_peers_are_asked_about_at_each_call():
    handle, x, PEERS.value = cublas.Handle(), tensor(1), 1
    assert ran_on(SCALED, handle.sscal, 2, 1.0, x, 1) == 0
    PEERS.value = 0
    with pytest.raises(ValueError, match="peer access"):
        handle.sscal(2, 1.0, x, 1)


def test_our_own_memory_has_a_gpu():
    handle = cublas.Handle()
    assert ran_on(SCALED, handle.sscal, 2, 1.0, driver.mem_alloc(8), 1) == 0
    use(1)
    memory = driver.mem_alloc(8)
    use(0)
    for each in (memory, memory.view("float32")):
        with pytest.raises(ValueError, match="x is on GPU 1"):
            handle.sscal(2, 1.0, each, 1)


def test_a_kernel_runs_on_the_current_gpu_or_on_that_of_its_stream():
    kernel = driver.Kernel.from_source(SOURCE, "k")
    assert launched_on(kernel, tensor(0), stream=64) == 0
    assert launched_on(kernel, tensor(1), stream=1001) == 1
    for x, stream in ((tensor(1), None), (tensor(0), 1001)):
        for more in ({}, {"cluster": 1}):
            with pytest.raises(ValueError, match="kernel argument 0 is on GPU"):
                kernel(x, grid=1, block=1, stream=stream, **more)
    use(1)
    assert launched_on(kernel, tensor(1)) == 1
    with pytest.raises(ValueError, match="is on GPU 0"):
        kernel(tensor(0), grid=1, block=1)


@pytest.mark.parametrize("more", [{}, {"shared_memory": 8}])
def test_a_new_thread_takes_the_gpu_of_its_arrays(more):
    kernel = driver.Kernel.from_source(SOURCE, "k")
    for device in (0, 1):
        assert on_a_new_thread(lambda d=device: launched_on(kernel, tensor(d), **more)) == device
    use(1)
    handle = cublas.Handle()
    assert on_a_new_thread(lambda: ran_on(SCALED, handle.sscal, 2, 1.0, tensor(1), 1)) == 1


def test_a_finalizer_has_a_context_and_leaves_none():
    graph, _ = driver.Graph(), driver.Event()
    assert on_a_new_thread(lambda: graph.close() or driver.ctx_get_current()) is None
    assert LAUNCHED.value != -1
