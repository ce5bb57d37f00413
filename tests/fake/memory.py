"""Virtual and shared memory, and tensor maps. Run by `test_fake_driver.py`, on the fakes."""

import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest

import cubind
from cubind import driver
from cubind._support import gpu
from cubind._support.interop import dlpack

from ..toy import OnDevice
from .cases import FAKE, context, take_log  # noqa: F401

VIRTUAL, UNIT = (ctypes.c_long * 3).in_dll(FAKE, "fakeVirtual"), 1 << 16


def on_host(array):
    """The fake's device memory is the host's."""
    said = {"__array_interface__": array.__cuda_array_interface__, "kept": array}
    return np.asarray(type("Shown", (), said)())


def test_virtual_memory_grows_in_place_and_frees_all():
    with driver.VirtualMemory(10 * UNIT - 1) as memory:
        assert (memory.nbytes, memory.reserved, VIRTUAL[:]) == (0, 10 * UNIT, [10 * UNIT, 0, 0])
        memory.grow(8)
        early = memory.view("int32")
        driver.memcpy_htod_async(early, np.array([1, 2], "int32"))
        with pytest.raises(ValueError, match="8 bytes"):
            driver.memset_d8_async(memory, 0, 9)
        memory.grow(3 * UNIT + 4), memory.grow(4)
        driver.memset_d8_async(memory.view("uint8", 4, 3 * UNIT), 255)
        driver.memcpy_dtoh(found := np.empty(memory.nbytes // 4, "int32"), memory)
        assert (found[[0, 1, -1]].tolist(), int(early), VIRTUAL[1]) == (
            [1, 2, -1],
            int(memory),
            4 * UNIT,
        )
        take_log()
    assert (take_log(), VIRTUAL[:]) == (["wait", "unmap", "unmap"], [0, 0, 0])
    with pytest.raises(ValueError, match="closed"):
        memory.grow(1)


def test_a_failure_to_grow_loses_nothing():
    memory = driver.VirtualMemory(1 << 31, 5)
    with pytest.raises(ValueError, match="only 2,147,483,648 are reserved; reserve more"):
        memory.grow((1 << 31) + 1)
    with pytest.raises(driver.Error, match="OUT_OF_MEMORY"):
        memory.grow(1 << 31)
    assert (memory.nbytes, VIRTUAL[1:]) == (5, [UNIT, 0])
    del memory
    for wrong, error in (((0,), OverflowError), ((1.5,), TypeError), ((1, 2 * UNIT), ValueError)):
        with pytest.raises(error, match="reserve"):
            driver.VirtualMemory(*wrong)
    gc.collect()
    assert VIRTUAL[:] == [0, 0, 0]


def test_virtual_memory_outlives_its_context_and_waits_for_a_capture():
    with driver.Context(None, 0, 0):
        memory = driver.VirtualMemory(1, 1)
    with driver.Stream() as stream, stream.capture():
        assert not memory.closed
        memory.close()
        assert VIRTUAL[1] == UNIT
    assert VIRTUAL[:] == [0, 0, 0]


def elsewhere(token, monkeypatch):
    """As another process would have it."""
    monkeypatch.setattr("cubind.driver._driver_sharing._MADE_HERE", {})
    return pickle.loads(pickle.dumps(token))


@pytest.mark.parametrize("part", [np.s_[:], np.s_[1:, 2:5], np.s_[2, ::2], np.s_[1, 1, ...]])
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_token_opens_as_the_same_array(monkeypatch, part, is_writable):
    whole = on_host(driver.mem_alloc(200).view("float32", (4, 6), 16))
    whole[:] = np.arange(24).reshape(4, 6)
    (array := whole[part].T).flags.writeable = is_writable
    token = driver.share(OnDevice(array))
    opened = elsewhere(token, monkeypatch).open()
    assert (opened.shape, opened.strides, opened.dtype) == (array.shape, array.strides, "float32")
    assert int(opened) == array.ctypes.data and (on_host(opened) == array).all()
    assert on_host(opened).flags.writeable == is_writable
    exported = dlpack.from_dlpack(opened, "it")
    assert (exported.strides, exported.read_only) == (array.strides, not is_writable)
    for _ in range(2 * (not is_writable)):
        with pytest.raises(TypeError, match="writable"):
            driver.memset_d8_async(opened, 0, 1)


def test_an_allocation_is_mapped_once_and_until_its_last_view_goes(monkeypatch):
    memory = driver.mem_alloc(64)
    tokens = driver.share(memory), driver.share(memory.view("int32", 2, 8))
    first, second = (elsewhere(each, monkeypatch).open() for each in tokens)
    assert (first.shape, first.dtype, int(second) - int(first)) == ((64,), "uint8", 8)
    del first
    assert take_log() == ["open"]
    del second
    assert take_log() == ["wait", "close"]


def test_the_token_keeps_the_source_and_its_pickle_does_not():
    memory = driver.mem_alloc(8)
    alive = weakref.ref(array := memory.view("int32"))
    token = driver.share(array)
    copy = pickle.loads(sent := pickle.dumps(token))
    assert copy.open() is array and b"._" not in sent and "int32[2]" in repr(copy)
    memory.close()
    del array
    assert alive() and take_log() == []
    del token
    assert not alive() and take_log()[0][0] == "m"


def test_what_cannot_be_shared_is_refused():
    memory = driver.mem_alloc(8)
    for wrong, error, message in (
        (np.ones(2), TypeError, "device"),
        (int(memory), TypeError, "not an address"),
        (OnDevice(np.ones(2)), ValueError, "copy it to memory from `mem_alloc`"),
    ):
        with pytest.raises(error, match=message):
            driver.share(wrong)
    with driver.Stream().capture(), pytest.raises(RuntimeError, match="share it before"):
        driver.share(memory)


def test_an_empty_array_and_a_hidden_gpu(monkeypatch):
    token = elsewhere(driver.share(OnDevice(np.ones((0, 3)))), monkeypatch)
    assert token.open().shape == (0, 3)
    token._gpu = bytes(16)
    with pytest.raises(cubind.Error, match="CUDA_VISIBLE_DEVICES"):
        token.open()


def aligned(shape, dtype="float32"):
    return np.zeros(shape, dtype)  # NumPy's own memory is aligned to 16 bytes


def encoded(array, *given, **named):
    made = driver.TensorMap.from_array(OnDevice(array), *given, **named)
    return made.opaque[: 3 + 3 * array.ndim]


def test_a_tensor_map_has_the_axes_from_the_innermost_out():
    Type, part = driver.TensorMapDataType, aligned((3, 5, 16))[:, :4, 4:12]
    assert encoded(part, (1, 2, 8), swizzle=64) == [
        Type.FLOAT32,
        3,
        2,
        8,
        0,
        8,
        4,
        64,
        2,
        3,
        320,
        1,
    ]
    assert encoded(aligned(100, "int16"), 8) == [Type.UINT16, 1, 0, 100, 0, 8]
    assert encoded(aligned((1, 5), "complex64"), (1, 4))[::7] == [Type.UINT64, 48]
    assert encoded(aligned(8), 4, np.int64(128))[2] == 3
    assert encoded(aligned(8), 4, driver.TensorMapSwizzle.SWIZZLE_128B)[2] == 3
    alive = weakref.ref(array := OnDevice(aligned(8)))
    made = driver.TensorMap.from_array(array, 4)
    del array
    assert alive() and isinstance(made, driver.TensorMap) and gpu.device(alive(), "it")


@pytest.mark.parametrize(
    "array, given, error, message",
    [
        (aligned((8, 8)).T[:4], [(4, 4)], ValueError, "give its transpose"),
        (
            aligned((8, 6)),
            [(4, 4)],
            ValueError,
            r"strides in bytes\[0\] is 24, .* 16; pad its rows",
        ),
        (aligned((8, 8)), [4], ValueError, "for each of 2 axes"),
        (aligned((8, 8)), [(0, 4)], ValueError, "positive length"),
        (aligned((8, 8)), [(4.0, 4)], TypeError, "a length in box must be an integer, not float"),
        (aligned((8, 8)), [(512, 4)], ValueError, r"box\[0\] is 512, but the limit is 256"),
        (aligned((0, 8)), [(4, 4)], ValueError, "some elements"),
        (aligned(8, "complex128"), [4], ValueError, "view of their parts"),
        (aligned(8), [4, 16], ValueError, "or 32, 64 or 128"),
        (aligned(9)[1:], [4], ValueError, "not aligned to 16 bytes"),
        (aligned(8), [3], driver.Error, "in bytes is 12, but must be a multiple of 16"),
        (aligned(256), [128, 128], driver.Error, "is 512, but the limit is 128; that is the span"),
    ],
)
def test_what_a_tensor_map_cannot_be(array, given, error, message):
    with pytest.raises(error, match=message):
        encoded(array, *given)
