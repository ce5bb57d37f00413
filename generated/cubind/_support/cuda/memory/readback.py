"""Asks the device or its driver for a number that nothing on the host tells."""

from collections.abc import Sequence
from ctypes import byref, c_int32, c_size_t, c_uint64
from typing import Any

from ...memory.buffers import device_buffer
from ..driver import driver, ensure_context_for, must
from ..operands import device
from ..streams.captures import capture_of
from ..streams.handles import lock_of, on_handle, stream_for


def _read(handle: Any, values: Any, count: int) -> Sequence[int]:
    """32-bit integers, once the handle's stream has got to them. None during a capture."""
    try:
        found = device(values, "the lengths", "int32", 4 * count)
    except (TypeError, ValueError):  # which their own check reports, under their own name
        return ()
    if not driver() or capture_of(stream_for(handle, (values,))):
        return ()
    numbers = (c_int32 * count)()
    with lock_of(handle), on_handle(handle, (values,)) as stream:
        must("cuMemcpyAsync", numbers, found, c_size_t(4 * count), stream)
        must("cuStreamSynchronize", stream)
    return memoryview(numbers).cast("B").cast("i") if count else ()


def device_offset(memory: Any) -> int:
    """How far into its allocation an array starts; zero if the driver knows none."""
    address, start = device_buffer(memory, "the memory").address, c_uint64()
    if ask := getattr(driver(), "cuMemGetAddressRange_v2", None):
        ensure_context_for(address)
    return address - start.value if ask and not ask(byref(start), None, c_uint64(address)) else 0


def device_sum(handle: Any, values: Any, count: int) -> int:
    return sum(_read(handle, values, count))


def device_range(handle: Any, offsets: Any, rows: int) -> int:
    found = _read(handle, offsets, max(rows, 0) + 1)
    return found[-1] - found[0] if found else 0
