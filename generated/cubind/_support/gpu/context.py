"""Destroys an object in the CUDA context that it was made in, or not at all if that is gone.

The collector runs on any thread and at any time, also after a device reset has destroyed
everything in the context and the same addresses have been given out again.
"""

from collections.abc import Callable
from ctypes import byref, c_uint64, c_void_p
from typing import Any

from ..c.resources import Resource, find_owner
from ..call.objects import Object
from ..errors import Error
from .loading import DRIVER, already_loaded

_CONTEXT_TAG = "struct CUctx_st"
_driver: Any = None


def _identify(context: c_void_p) -> int | None:
    """A number that no later context will have, or None if this one has been destroyed."""
    number = c_uint64()
    return None if _driver.cuCtxGetId(context, byref(number)) else number.value


def allocate(nbytes: int) -> tuple[int, Callable[[int], None]]:
    """Device memory in the current context and the way to free it, for a library's own use."""
    driver, address = already_loaded(DRIVER), c_uint64()
    if driver is None or driver.cuMemAlloc_v2(byref(address), c_uint64(nbytes)):
        raise Error(f"cannot allocate {nbytes} bytes of device memory")
    return address.value, lambda address: driver.cuMemFree_v2(c_uint64(address))


def _within_current_context(
    release: Callable[[int], None],
) -> tuple[Callable[[int], None], Resource | None]:
    """A guarded `release`, and the current context if it is one of ours."""
    global _driver
    _driver = _driver or already_loaded(DRIVER)
    context = c_void_p()
    if _driver is None or _driver.cuCtxGetCurrent(byref(context)) or not context.value:
        return release, None
    identity = _identify(context)

    def guarded(address: int) -> None:
        if _identify(context) != identity or _driver.cuCtxPushCurrent_v2(context):
            return
        try:
            release(address)
        finally:
            _driver.cuCtxPopCurrent_v2(byref(c_void_p()))

    return guarded, find_owner(_CONTEXT_TAG, context.value)


class InContext(Object):
    """The base of what lives and dies with a context."""

    _guard = staticmethod(_within_current_context)
