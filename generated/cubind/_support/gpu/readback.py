"""Reads numbers from the device, for a size that nothing on the host tells."""

from ctypes import c_int32, c_size_t, c_void_p
from typing import Any

from .captures import capture_of
from .driver import driver, must
from .operands import device
from .order import on_handle, streams_of


def device_sum(handle: Any, values: Any, count: int) -> int:
    """Of 32-bit integers, once the handle's stream has got to them. Zero during a capture."""
    try:
        found = device(values, "the lengths", "int32", 4 * count)
    except (TypeError, ValueError):  # which their own check reports, under their own name
        return 0
    stream = int(handle.get_stream())
    if not driver() or any(map(capture_of, [stream, *streams_of([values])])):
        return 0
    numbers = (c_int32 * count)()
    with on_handle(handle, values):
        must("cuMemcpyAsync", numbers, found, c_size_t(4 * count), c_void_p(stream))
        must("cuStreamSynchronize", c_void_p(stream))
    return sum(numbers)
