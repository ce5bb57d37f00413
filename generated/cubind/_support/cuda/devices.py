"""Which GPU a call runs on, and whether its arrays can be reached from there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import byref, c_int
from typing import Any

from ..call.together import gather
from ..errors import Error
from ..interop.arrays import is_cupy_array
from ..memory.buffers import Buffer, Use, as_pointer
from .context import CONTEXT_TAG
from .driver import (
    LEGACY_STREAMS,
    PER_THREAD,
    context_of,
    current_context,
    device_address_of,
    device_count,
    device_of,
    driver,
    ensure_context,
    is_on_device,
    must,
    within,
)

_NOTHING = nullcontext()
# When these say that a context is invalid, they do not mean that the thread has none.
_OF_CONTEXTS = "cuCtxPush", "cuCtxPop", "cuCtxSetCurrent", "cuDevicePrimaryCtx", "cuGreenCtx"
HOST = -1


def device_in(found: Buffer) -> int:
    """HOST for a bare address too, which is not checked."""
    holder: Any = found.holder
    if found.is_tracked:
        return int(holder.get_device())
    if is_cupy_array(holder):
        return int(holder.data.device_id)
    is_unknown = holder is None or isinstance(holder, memoryview)
    return HOST if is_unknown or not is_on_device(found.address) else device_of(found.address)


def _devices(uses: Sequence[Use]) -> list[int]:
    return [each for _, found, _ in uses if found.size and (each := device_in(found)) != HOST]


def _home(owner: Any) -> int:
    """The context that an object was made in, or 0."""
    resource = getattr(owner, "_resource", None)
    while resource is not None and resource.tag != CONTEXT_TAG:
        resource = resource.parent
    return resource.address if resource else 0


def _current_device() -> int:
    must("cuCtxGetDevice", byref(device := c_int()))
    return device.value


def _device_of_context(context: int) -> int:
    with within(context):
        return _current_device()


def first_device(uses: Sequence[Use]) -> int:
    addresses = (found.address for _, found, _ in uses if is_on_device(found.address))
    return next(iter(_devices(uses) or map(device_of, addresses)), 0)


def ensure_context_of(found: Buffer) -> None:
    """For what is made for an array: a thread with no context gets that of the array's GPU."""
    if device_count() > 1 and (device := device_in(found)) != HOST:
        ensure_context(lambda: device)


def provide_context(function: str, arrays: Any, error: Callable[[str, int], Exception]) -> bool:
    """For a call that needs one. False if there is no more to be done.

    The first time, it only initializes the driver, which is all that some calls need.
    """
    if current_context() or not hasattr(driver(), "cuInit"):
        return False
    if not device_count():
        if status := driver().cuInit(0):
            raise error("cuInit", status)
        return bool(device_count())
    if function.startswith(_OF_CONTEXTS):
        return False
    try:
        return bool(ensure_context(lambda: first_device(gather(arrays))))
    except Error as failure:
        raise error(failure.function or function, failure.status or 0) from None


def _check_reach(uses: Sequence[Use]) -> None:
    here = _current_device()
    for name, found, _ in uses:
        if found.size and (device := device_in(found)) not in (HOST, here):
            if not device_address_of(found.address):
                raise ValueError(
                    f"{name} is on GPU {device}, but the call runs on GPU {here}; move it, "
                    f"make the call on GPU {device}, or enable peer access"
                )


@contextmanager
def _elsewhere(context: int, uses: Sequence[Use]) -> Iterator[None]:
    with within(context):
        _check_reach(uses)
        yield


def on_device(
    owner: Any, stream: int | None, uses: Sequence[Use], needs_context: bool
) -> AbstractContextManager[None]:
    """The call's GPU is that of its `owner`, or of the stream that it names, or the current one."""
    if device_count() < 2:
        if needs_context and driver():
            ensure_context()
        return _NOTHING
    home, is_special = _home(owner), stream in (None, *LEGACY_STREAMS, PER_THREAD)
    home = home or (0 if is_special else context_of(stream or 0))
    if not (current := current_context()):
        if home:
            must("cuCtxSetCurrent", as_pointer(home))
        elif needs_context or _devices(uses):
            ensure_context(lambda: first_device(uses))
        else:
            return _NOTHING
    elif home and home != current and _device_of_context(home) != _current_device():
        return _elsewhere(home, uses)
    _check_reach(uses)
    return _NOTHING


def only_device(owner: Any, uses: Sequence[Use]) -> int | None:
    """The one GPU that all are on; HOST if none tells, and None if they differ."""
    if device_count() < 2:
        return HOST
    devices = {*_devices(uses), *map(_device_of_context, filter(None, [_home(owner)]))}
    return None if len(devices) > 1 else max(devices, default=HOST)
