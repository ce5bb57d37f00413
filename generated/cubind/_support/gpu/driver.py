"""The few calls into the driver that the support code makes itself, whichever library is bound.

It never loads the driver: while nothing else has, there is no context, stream or device memory.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_uint64, c_void_p
from typing import Any

from ..errors import Error

DRIVER = "libcuda.so.1"
LEGACY_STREAMS = (0, 1)  # NULL and CU_STREAM_LEGACY

_MEMORY_TYPE, _DEVICE_POINTER, _DEVICE_ORDINAL = 2, 3, 9  # CU_POINTER_ATTRIBUTE_*
_DISABLE_TIMING = 2  # CU_EVENT_DISABLE_TIMING
_driver: ctypes.CDLL | None = None


def already_loaded(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file, os.RTLD_NOLOAD)
    except OSError:
        return None


def driver() -> Any:
    """None until something has loaded it."""
    global _driver
    _driver = _driver or already_loaded(DRIVER)
    return _driver


def must(function: str, *arguments: Any) -> None:
    if status := getattr(driver(), function)(*arguments):
        raise Error(f"{function} failed with status {status}", status, function)


def current_context() -> int:
    context = c_void_p()
    return 0 if not driver() or driver().cuCtxGetCurrent(byref(context)) else context.value or 0


@contextmanager
def within(context: int) -> Iterator[None]:
    must("cuCtxPushCurrent_v2", c_void_p(context))
    try:
        yield
    finally:
        driver().cuCtxPopCurrent_v2(byref(c_void_p()))


def _pointer_facts(address: int, *attributes: int) -> list[int]:
    """Zeros for memory that the driver does not know."""
    values = [c_uint64() for _ in attributes]
    if hasattr(driver(), "cuPointerGetAttributes"):
        places = (c_void_p * len(values))(*map(ctypes.addressof, values))
        keys = (c_int * len(values))(*attributes)
        driver().cuPointerGetAttributes(len(values), keys, places, c_uint64(address))
    return [value.value for value in values]


def device_address_of(host_address: int) -> int:
    memory_type, address = _pointer_facts(host_address, _MEMORY_TYPE, _DEVICE_POINTER)
    return address if memory_type else 0


def device_of(address: int) -> int:
    return _pointer_facts(address, _DEVICE_ORDINAL)[0]


def context_of(stream: int) -> int:
    must("cuStreamGetCtx", c_void_p(stream), byref(context := c_void_p()))
    return context.value or 0


def fence(first: int, second: int, home: int) -> None:
    """What `second` does next comes after what `first` has queued. Stream 0 is that of `home`."""
    event = c_void_p()
    with within(context_of(first) if first not in LEGACY_STREAMS else home):
        must("cuEventCreate", byref(event), _DISABLE_TIMING)
        try:
            must("cuEventRecord", event, c_void_p(first))
            with within(home):
                must("cuStreamWaitEvent", c_void_p(second), event, 0)
        finally:
            driver().cuEventDestroy_v2(event)
