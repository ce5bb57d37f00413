"""Which stream a call runs on, and what it holds. Run by `test_fake_driver.py`, on the fakes.

Each call is made twice, since the C module takes over from the second.
"""

import ctypes
import gc
import os
import signal
import sys
import threading
import weakref

import numpy as np
import pytest

from cubind import cublas, driver

from .. import pretend
from ..toy import OnDevice
from .cases import FAKE, context, take_log  # noqa: F401

RAN = (ctypes.c_size_t * 3).in_dll(ctypes.CDLL(os.environ["CUBIND_CUBLAS_LIBRARY"]), "fakeRan")
SHAPE = (ctypes.c_size_t * 11).in_dll(FAKE, "fakeShape")
STREAM = ctypes.c_size_t.in_dll(FAKE, "fakeStream")
ALIVE, BUSY = (ctypes.c_int.in_dll(FAKE, name) for name in ("fakeAlive", "fakeBusy"))
CURRENT = [0]


@pytest.fixture(autouse=True)
def torch(monkeypatch, context):  # noqa: F811
    monkeypatch.setitem(sys.modules, "torch", pretend.torch(CURRENT))
    CURRENT[0] = 0
    yield
    BUSY.value = 0
    FAKE.fakeEndGraphs()
    driver.stream_synchronize(0)


def tensor():
    return pretend.Tensor(np.ones(2, "float32"))


def scale(handle, x):
    """The stream that it ran on."""
    found = set()
    for _ in range(2):
        handle.sscal(2, 1.0, x, 1)
        found.add(RAN[0])
    (stream,) = found
    return stream


@pytest.mark.parametrize("current", [0, 64])
def test_none_is_the_current_stream(current):
    kernel = driver.Module("8").get_function("any").declare("void *")
    event, CURRENT[0] = driver.Event(), current
    config, memory = driver.LaunchConfig(1, 1, 1, 1, 1, 1), driver.mem_alloc(8)
    for x in (tensor(), memory, int(memory)) * 2:
        for launch in (
            lambda x: kernel(x, grid=1, block=1),
            lambda x: kernel(x, grid=1, block=1, cluster=1),
            lambda x: kernel.launch_kernel(1, 1, 1, 1, 1, 1, 0, None, [x]),
            lambda x: driver.launch_kernel_ex(config, kernel, [x]),
        ):
            SHAPE[7] = STREAM.value = 1
            launch(x), event.record()
            assert (SHAPE[7], STREAM.value, config.hStream) == (current, current, None)
        assert scale(cublas.Handle(), x) == current
    assert take_log() == []


def test_a_named_stream_is_left_alone():
    kernel, handle, CURRENT[0] = driver.Module("8").get_function("any"), cublas.Handle(), 64
    for named in (0, 32) * 2:
        kernel(tensor(), grid=1, block=1, stream=named)
        handle.set_stream(named)
        assert SHAPE[7] == scale(handle, tensor()) == named
    handle.set_stream(None)
    assert scale(handle, tensor()) == 64 and take_log() == []


def test_a_handle_moves_only_when_it_must_and_tells_what_it_was_given():
    handle, x, CURRENT[0] = cublas.Handle(), tensor(), 64
    scale(handle, x)
    moves = RAN[2]
    assert scale(handle, x) == 64 and RAN[2] == moves
    handle.set_stream(handle.get_stream())
    CURRENT[0] = 96
    assert scale(handle, x) == 96 and int(handle.get_stream()) == 0


def test_a_handle_whose_address_is_out_is_put_back():
    handle, x, CURRENT[0] = cublas.Handle(), tensor(), 64
    scale(handle, x)
    cublas.raw.cublasSscal_v2(handle, 0, ctypes.c_float(), None, 1)
    assert RAN[0] == 0
    for each in (handle, cublas.Handle.borrow(int(handle))):
        assert scale(each, x) == 64 and int(each.get_stream()) == 0
    cublas.raw.cublasSetStream_v2(handle, 32)
    assert scale(handle, x) == 32


def test_arrays_on_different_streams_are_fenced():
    kernel, other = driver.Module("8 8").get_function("any"), OnDevice(np.ones(2))
    other.__cuda_array_interface__ |= {"stream": 32}
    for CURRENT[0], log in ((0, ["0>32", "32>0"]), (64, ["32>64", "64>32"]), (32, [])):
        kernel(tensor(), other, grid=1, block=1)
        assert take_log() == log and SHAPE[7] == (CURRENT[0] or 32)


def test_a_call_with_no_stream_is_fenced_with_the_current_one_or_refused_in_a_capture():
    memory, found, CURRENT[0] = driver.mem_alloc(8), bytearray(8), 64
    for _ in range(2):
        driver.memcpy_dtoh(found, memory)
        assert take_log() == ["64>0", "0>64"]
    FAKE.cuStreamBeginCapture_v2(64, 0)
    with pytest.raises(RuntimeError, match="is being captured"):
        driver.memcpy_dtoh(found, memory)
    driver.stream_end_capture(64)


def test_a_workspace_is_used_by_one_stream_at_a_time():
    handle, x, workspace, streams = (
        cublas.Handle(),
        tensor(),
        driver.mem_alloc(8),
        [driver.Stream(), driver.Stream()],
    )
    first, second = map(int, streams)
    handle.set_workspace(workspace)
    for CURRENT[0], log in (
        (first, []),
        (second, [f"{first}>{second}"]),
        (64, [f"{second}>64"]),
        (0, ["wait"]),
    ):
        assert (scale(handle, x), RAN[1], take_log()) == (CURRENT[0], int(workspace), log)


def test_the_per_thread_stream_is_never_taken_for_the_last_one():
    handle, x, CURRENT[0] = cublas.Handle(), tensor(), 2
    handle.set_workspace(driver.mem_alloc(8))
    assert scale(handle, x) == 2 and take_log()[-1] == "2>2"


def test_stream_ordered_memory_is_fenced_with_its_stream():
    kernel, stream = driver.Module("8").get_function("any"), driver.Stream()
    own, CURRENT[0] = int(stream), int(stream)
    plain, ordered = driver.mem_alloc(8), driver.mem_alloc_async(8)
    for CURRENT[0], log in ((own, []), (64, [f"{own}>64", f"64>{own}"])):
        for memory, expected in [(plain, []), (ordered, log), (ordered.view("int32"), log)] * 2:
            kernel(memory, grid=1, block=1)
            assert (SHAPE[7], take_log()) == (CURRENT[0], expected)


def test_memory_of_a_capture_is_freed_in_it():
    kernel, stream = driver.Module("8").get_function("any"), driver.Stream()
    stream.begin_capture()
    with driver.mem_alloc_async(8) as memory:
        kernel(memory, grid=1, block=1)
    assert [each[0] for each in take_log()] == ["q"]
    stream.end_capture()


def test_a_setter_is_not_undone_by_another_thread():
    x, interval = tensor(), sys.getswitchinterval()

    def work():
        for CURRENT[0] in (64, 96) * 20:
            handle.sscal(2, 1.0, x, 1)

    sys.setswitchinterval(1e-6)
    try:
        for _ in range(150):
            handle = cublas.Handle()
            (worker := threading.Thread(target=work)).start()
            handle.set_stream(32), worker.join()
            assert scale(handle, x) == 32
    finally:
        sys.setswitchinterval(interval)


def test_a_copy_is_not_taken_for_one_to_another_shape():
    source = pretend.Tensor(np.ones((3, 2), "float32").T)
    for _ in range(2):
        driver.memcpy_dtoh(np.zeros(6, "float32"), source)
    with pytest.raises(ValueError, match="has shape"):
        driver.memcpy_dtoh(np.zeros((2, 3), "float32"), source)


def test_a_capture_takes_the_calls_and_holds_what_they_use():
    handle, kernel, x = cublas.Handle(), driver.Module("8").get_function("any"), tensor()
    handle.set_workspace(workspace := driver.mem_alloc(8))
    scale(handle, x), kernel(x, grid=1, block=1)
    driver.stream_begin_capture(64)
    kernel(x, grid=1, block=1)
    assert SHAPE[7] == scale(handle, x) == 64 and RAN[1] not in (0, int(workspace))
    driver.stream_end_capture()
    assert (scale(handle, x), RAN[1]) == (0, int(workspace))
    alive, x = weakref.ref(x), None
    driver.stream_synchronize(), gc.collect()
    assert alive() is not None
    FAKE.fakeEndGraphs(), driver.stream_synchronize(), gc.collect()
    assert alive() is None


@pytest.mark.parametrize("stream", [lambda: None, driver.Stream, lambda: 64])
def test_host_memory_is_held_until_the_work_ends(stream):
    memory, stream, BUSY.value, sources = driver.mem_alloc(8), stream(), 1, []
    for _ in range(40):
        driver.memcpy_htod_async(memory, source := np.ones(1), stream=stream)
        sources.append(weakref.ref(source))
    del source
    driver.stream_synchronize(0)
    assert all(each() is not None for each in sources) and "wait" not in take_log()
    BUSY.value = 0
    driver.stream_synchronize(0)
    assert all(each() is None for each in sources)


def test_what_is_held_does_not_grow_without_a_synchronization():
    memory, sources = driver.mem_alloc(8), []
    for _ in range(200):
        driver.memcpy_htod_async(memory, source := np.ones(1))
        sources.append(weakref.ref(source))
    assert sum(each() is not None for each in sources) < 20


def test_closing_a_stream_does_not_wait_for_what_it_holds(context):  # noqa: F811
    memory, stream, BUSY.value = driver.mem_alloc(8), driver.Stream(), 1
    driver.memcpy_htod_async(memory, np.ones(1), stream=stream)
    stream.close()
    assert take_log() == [f"s{context.get_id()}"]


def _with(make):
    with make():
        pass


@pytest.mark.parametrize("end", [lambda make: make(), lambda make: make().close(), _with])
@pytest.mark.parametrize(
    "make", [lambda: driver.mem_alloc(8), lambda: driver.mem_alloc_async(8), driver.Event]
)
def test_an_interrupt_leaks_nothing_and_frees_nothing_twice(make, end):
    end(make)
    before, handler = ALIVE.value, signal.signal(signal.SIGALRM, signal.default_int_handler)
    for turn in range(600):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-4 + turn * 1e-7)
            for _ in range(100_000):
                end(make)
            raise AssertionError("the interrupt was lost")
        except KeyboardInterrupt:
            pass
    signal.signal(signal.SIGALRM, handler)
    gc.collect(), driver.stream_synchronize(0)
    assert ALIVE.value == before
