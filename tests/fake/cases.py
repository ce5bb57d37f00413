"""Run by `test_fake_driver.py`, in a process whose driver and cuBLAS are the fakes."""

import ctypes
import gc
import os
import struct
import threading

import numpy as np
import pytest

from cubind import cublas, driver, runtime
from cubind._support import gpu
from cubind._support.interop import dlpack

from ..toy import OnDevice

FAKE = ctypes.CDLL(os.environ["CUBIND_DRIVER_LIBRARY"])


def take_log():
    log = (ctypes.c_char * 256).in_dll(FAKE, "fakeLog")
    text, log.value = log.value.decode(), b""
    return text.split()


@pytest.fixture(autouse=True)
def context():
    gc.collect()
    with driver.Context(None, 0, 0) as made:
        take_log()
        yield made


def launched(sizes, *arguments, function=None):
    function = function or driver.Module(" ".join(map(str, sizes))).get_function("any")
    function.launch_kernel(1, 1, 1, 1, 1, 1, kernel_params=arguments)
    return bytes((ctypes.c_char * sum(sizes)).in_dll(FAKE, "fakeLaunched"))


class Exported:
    """A NumPy array that offers DLPack alone, and claims a device."""

    def __init__(self, array, device=2):
        self.array, self.__dlpack__ = array, array.__dlpack__
        self.__dlpack_device__ = lambda: (device, 0)


def from_ptx(*types):
    """Such as u32."""
    sizes = " ".join(str(int(each[1:]) // 8) for each in types)
    listed = ", // a comment, (with brackets)\n".join(
        f".param .{e} p{i}" for i, e in enumerate(types)
    )
    return driver.Module(f"{sizes} .visible .entry any(\n{listed}\n) {{}}").get_function("any")


def test_numbers_are_packed_as_ptx_says():
    kernel, sizes = from_ptx(*"u8 s16 u32 u64 f16 f32 f64".split()), [1, 2, 4, 8, 2, 4, 8]
    found = launched(sizes, -1, 65535, 2**32 - 1, -(2**63), 0.5, 3, 0.1, function=kernel)
    assert found == struct.pack("<bHIqefd", -1, 65535, 2**32 - 1, -(2**63), 0.5, 3, 0.1)
    for kind, value, error in (
        ("u8", 256, OverflowError),
        ("u32", -(2**31) - 1, OverflowError),
        ("u32", 1.0, TypeError),
        ("u32", np.float32(1), TypeError),
        ("b32", 1, TypeError),
    ):
        with pytest.raises(error):
            launched([4], value, function=from_ptx(kind))


def test_scalars_are_packed_by_size():
    found = launched(
        [8, 16, 4, 2], np.complex64(1 + 2j), np.complex128(3j), np.float32(4), ctypes.c_short(5)
    )
    assert found == struct.pack("<2f2dfh", 1, 2, 0, 3, 4, 5)


def test_declared_types():
    module = driver.Module("8 8 4 1 4")
    with pytest.raises(ValueError, match="has 5 parameters, not 1"):
        module.get_function("any").declare("int")
    with pytest.raises(ValueError, match="parameter 0 has 8 bytes, so it is no int"):
        module.get_function("any").declare(*["int"] * 5)
    module.get_function("any").declare(
        "const half * __restrict__", "size_t", "float", "bool", "Mode"
    )
    x, kernel = OnDevice(np.ones(2, "f2")), module.get_function("any")
    x.__cuda_array_interface__["data"] = x.array.ctypes.data, True
    found = launched([8, 8, 4, 1, 4], x, 7, 3, True, np.int32(2), function=kernel)
    assert found == struct.pack("<QQf?i", x.array.ctypes.data, 7, 3, True, 2)
    with pytest.raises(TypeError, match="argument 4 is a Python int"):
        launched([], x, 7, 3, True, 2, function=kernel)
    with pytest.raises(TypeError, match="argument 0 must be writable"):
        launched(
            [], x, 7, 3, True, 2, function=kernel.declare("half *", "long", "int", "char", "int")
        )


@pytest.mark.parametrize(
    "pointer, number",
    [
        ("float *x", "unsigned n"),
        ("const float x[]", "const uint"),
        ("float32* __restrict__ x", "signed int"),
        ("float const *const", "enum Mode mode"),
    ],
)
def test_a_declaration_may_be_as_in_a_prototype(pointer, number):
    kernel = driver.Module("8 4").get_function("any").declare(pointer, number)
    assert launched([8, 4], OnDevice(np.ones(1, "f4")), 3, function=kernel)[8] == 3
    with pytest.raises(ValueError, match="float32 is expected"):
        launched([], OnDevice(np.ones(1)), 3, function=kernel)
    with pytest.raises(ValueError, match="no C type"):
        kernel.declare("", "int")


def test_a_handle_or_memory_is_a_wide_number():
    kernel, memory = driver.Module("8 8").get_function("_Z1kyy"), driver.mem_alloc(8)
    for _ in range(2):
        found = launched([8, 8], driver.TexObject.borrow(7), memory, function=kernel)
        assert found == struct.pack("<QQ", 7, int(memory))


def test_sizes_that_only_the_device_knows():
    handle, offsets = cublas.Handle(), OnDevice(np.array([1, 3, 3, 8], "i4"))
    assert (gpu.device_range(handle, offsets, 3), gpu.device_sum(handle, offsets, 3)) == (7, 7)
    assert (gpu.device_range(handle, offsets, 1), gpu.device_sum(handle, offsets, 4)) == (2, 15)
    assert gpu.device_range(handle, offsets, 4) == 0  # too short, which its own check reports


def test_memory_and_records_are_packed():
    memory, array, tensor_map = driver.mem_alloc(8), np.ones(2), driver.TensorMap(opaque=[7])
    arguments = memory, memory.view("int32", 1, 4), OnDevice(array), Exported(array), None
    found = launched([8] * 5 + [12, 128], *arguments, runtime.Dim3(1, 2, 3), tensor_map)
    addresses = int(memory), int(memory) + 4, array.ctypes.data, array.ctypes.data, 0
    assert found == struct.pack("<5Q3I", *addresses, 1, 2, 3) + bytes(tensor_map)


@pytest.mark.parametrize(
    "size, value, error",
    [
        (4, 1, TypeError),
        (4, 1.0, TypeError),
        (1, True, TypeError),
        (4, np.float64(1), ValueError),
        (4, None, ValueError),
        (16, runtime.Dim3(), ValueError),
        (8, np.ones(2), TypeError),
        (8, "text", TypeError),
    ],
)
def test_a_wrong_kernel_argument_is_refused(size, value, error):
    with pytest.raises(error):
        launched([size], value)


def test_one_kernel_takes_other_types_in_turn():
    function = driver.Module("4").get_function("any")
    for value, letter in [(np.int32(1), "i"), (np.float32(1), "f"), (np.uint32(3), "i")] * 2:
        assert launched([4], value, function=function) == struct.pack(letter, value)
    with pytest.raises(TypeError, match="takes 1 arguments, but got 2"):
        launched([4], 1, 2, function=function)
    packed = function.pack_arguments([np.int32(9)])
    assert ctypes.c_int.from_address(packed[0]).value == 9


class Copying(Exported):
    def __init__(self, array, says_so):
        def export(copy=None, **given):
            if copy is False and says_so:
                raise BufferError("only a copy can be exported")
            return array.__dlpack__(copy=True, **given)

        super().__init__(array)
        self.__dlpack__ = export


@pytest.mark.parametrize("says_so", [False, True])
def test_a_copy_from_dlpack_is_read_but_not_written(says_so):
    source, found = np.arange(3, dtype="float32"), np.zeros(3, "float32")
    driver.memcpy_dtoh(found, Copying(source, says_so))
    assert found.tolist() == [0, 1, 2]
    with pytest.raises(TypeError, match="gave a copy"):
        driver.memcpy_htod(Copying(source, says_so), found)


@pytest.mark.parametrize("shape, flags, nbytes", [((4, 6), 0, 12), ((3, 3), 0, 5), ((4, 6), 4, 24)])
def test_dlpack_packs_narrow_elements_unless_it_says_otherwise(shape, flags, nbytes):
    def export(**given):
        capsule = np.zeros(shape, "u1").__dlpack__(**given)
        managed = dlpack.ManagedVersioned.from_address(
            dlpack._open_capsule(capsule, dlpack.VERSIONED)
        )
        managed.tensor.code, managed.tensor.bits, managed.flags = 17, 4, flags
        return capsule

    (array := Exported(np.zeros(1))).__dlpack__ = export
    driver.memcpy_dtoh(bytearray(99), array, nbytes)
    with pytest.raises(ValueError, match=f"has {nbytes} bytes"):
        driver.memcpy_dtoh(bytearray(99), array, nbytes + 1)


def test_dlpack_gives_the_address_type_and_extent():
    source, found = np.arange(8, dtype="float32"), np.zeros(3, "float32")
    driver.memcpy_dtoh(found, Exported(source[2:5]))
    assert found.tolist() == [2, 3, 4]
    with cublas.Handle() as handle:
        assert handle.sdot(4, Exported(source[::2]), 2, Exported(source[:4], device=13), 1) == 28
        for wrong, error, message in (
            (Exported(source.astype("float64")), ValueError, "x has float64 elements"),
            (Exported(source[:3]), ValueError, "x has 12 bytes, but 16"),
            (Exported(source, device=1), TypeError, "x must be a device array"),
        ):
            with pytest.raises(error, match=message):
                handle.sscal(4, 2.0, wrong, 1)
    with pytest.raises(ValueError, match="not contiguous"):
        driver.memcpy_dtoh(found, Exported(source[::4]))


def test_an_object_is_destroyed_in_the_context_that_it_was_made_in(context):
    held, home = [driver.mem_alloc(4), driver.Module("4")], context.get_id()
    with driver.Context(None, 0, 0) as other:
        held.pop()
        assert driver.ctx_get_current() == other
    thread = threading.Thread(target=held.clear)
    thread.start(), thread.join()
    assert take_log() == [f"k{home}", f"m{home}"]


def test_closing_a_context_closes_what_is_in_it():
    with driver.Context(None, 0, 0) as inner:
        memory, number = driver.mem_alloc(4), inner.get_id()
    assert memory.closed and take_log() == [f"m{number}"]


def test_nothing_is_freed_in_a_context_that_took_another_s_address():
    first, second = ctypes.c_void_p(), ctypes.c_void_p()
    FAKE.cuCtxCreate_v4(ctypes.byref(first), None, 0, 0)
    memory = driver.mem_alloc(4)
    FAKE.cuCtxDestroy_v2(first)
    FAKE.cuCtxCreate_v4(ctypes.byref(second), None, 0, 0)
    memory.close()
    FAKE.cuCtxDestroy_v2(second)
    assert first.value == second.value and take_log() == []


def test_scalars_follow_the_pointer_mode():
    handle, x = cublas.Handle(), OnDevice(np.ones(2, "float32"))
    three, result = (OnDevice(np.full(1, value, "float32")) for value in (3, 0))
    handle.sscal(2, 2.0, x, 1)
    assert handle.sdot(2, x, 1, x, 1) == 8
    with pytest.raises(TypeError, match="alpha must be a number in host pointer mode"):
        handle.sscal(2, three, x, 1)
    with pytest.raises(TypeError, match="result is returned in host pointer mode"):
        handle.sdot(2, x, 1, x, 1, result=result)
    cublas.raw.cublasSetPointerMode(handle, cublas.raw.CUBLAS_POINTER_MODE_DEVICE)
    handle.sscal(2, three, x, 1)
    assert handle.sdot(2, x, 1, x, 1, result=result) is result and result.array[0] == 72
    for call in (lambda: handle.sscal(2, 2.0, x, 1), lambda: handle.sdot(2, x, 1, x, 1)):
        with pytest.raises(TypeError, match="must be a device array in device pointer mode"):
            call()


@pytest.mark.parametrize("through", [lambda it: it, lambda it: cublas.Handle.borrow(int(it))])
def test_a_mode_that_was_known_is_asked_anew(through):
    handle, x, one = cublas.Handle(), *(OnDevice(np.ones(1, "float32")) for _ in range(2))
    for mode, right, wrong in (("HOST", 1.0, one), ("DEVICE", one, 1.0), ("HOST", 1.0, one)):
        handle.sscal(1, right if mode == handle.get_pointer_mode().name else wrong, x, 1)
        through(handle).set_pointer_mode(cublas.PointerMode[mode])
        handle.sscal(1, right, x, 1)
        with pytest.raises(TypeError, match=f"in {mode.lower()} pointer mode"):
            handle.sscal(1, wrong, x, 1)


def test_a_call_with_no_stream_is_fenced_with_its_array_s():
    array, found = OnDevice(np.ones(2, "float32")), np.zeros(2, "float32")
    array.__cuda_array_interface__ |= {"stream": 64}
    driver.memcpy_dtoh(found, array)
    assert take_log() == ["64>0", "0>64"]
    function = driver.Module("8").get_function("any")
    function.launch_kernel(1, 1, 1, 1, 1, 1, 0, 32, [array])
    assert take_log() == []


def test_release_waits_for_the_end_of_a_capture(context):
    held, home = [driver.Module("4"), driver.mem_alloc(4)], context.get_id()
    driver.stream_begin_capture(64)
    held.clear()
    assert take_log() == []
    driver.stream_end_capture(64)
    assert sorted(take_log()) == [f"k{home}", f"m{home}"]


def test_stream_ordered_memory_is_freed_on_its_stream(context):
    driver.mem_alloc_async(4).close()
    assert take_log() == [f"q{context.get_id()}"]


def test_a_view_puts_off_the_end_of_its_memory_and_context(context):
    with driver.Context(None, 0, 0) as inner, driver.mem_alloc(4) as memory:
        other = driver.Module("4")
        capsule, number = memory.view("bfloat16").__dlpack__(stream=-1), inner.get_id()
    assert other.closed and driver.ctx_get_current() == context and take_log() == []
    del capsule
    driver.mem_alloc(4).close()
    assert take_log() == [f"m{number}", f"k{number}", f"m{context.get_id()}"]


def test_closing_frees_at_once_when_no_view_or_call_is_left(context):
    viewed, refused = driver.mem_alloc(4), driver.mem_alloc(4)
    viewed.__dlpack__(stream=-1)
    viewed.close()
    with pytest.raises(ValueError, match="4 bytes, but 8") as caught:
        driver.memcpy_dtoh(bytearray(8), refused, 8)
    refused.close()
    assert caught.traceback and take_log() == [f"m{context.get_id()}"] * 2


def test_the_sides_of_a_copy_record_are_compared():
    kinds = dict(srcMemoryType=driver.MemoryType.HOST, dstMemoryType=driver.MemoryType.DEVICE)
    square, sizes = np.zeros((2, 2), "uint8"), dict(
        srcPitch=2, dstPitch=2, WidthInBytes=2, Height=2
    )
    with pytest.raises(ValueError, match="copy.srcHost has shape"):
        driver.memcpy_2d(dict(srcHost=square.T, dstDevice=OnDevice(square), **kinds, **sizes))
    with pytest.raises(ValueError, match="copy.dstDevice has 2 bytes, but 4"):
        driver.memcpy_2d(dict(srcHost=square, dstDevice=driver.mem_alloc(2), **kinds, **sizes))


def test_only_calls_that_succeed_are_counted():
    """`test_fake_driver.py` looks for these three in the count."""
    with pytest.raises(OverflowError):
        driver.mem_alloc(-1)
    FAKE.cuCtxPopCurrent_v2(ctypes.byref(popped := ctypes.c_void_p()))
    with pytest.raises(driver.Error, match="INVALID_CONTEXT"):
        driver.ctx_pop_current()
    driver.ctx_push_current(driver.Context.borrow(popped.value))


def test_lists_of_arrays_are_uploaded():
    handle, given = cublas.Handle(), np.arange(1, 10, dtype="f4")[:, None]
    for count in (2, 9, 1):
        found, info = np.zeros_like(given), OnDevice(np.ones(count, "i4"))
        a, inverse = ([*map(OnDevice, each[:count])] for each in (given, found))
        handle.smatinv_batched(1, a, 1, inverse, 1, info, count)
        assert np.array_equal(found[:count], 1 / given[:count]) and not found[count:].any()
