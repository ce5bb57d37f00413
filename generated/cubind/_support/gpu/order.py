"""Orders a call for which no stream is named with the current streams of its arrays' libraries.

The call stays on the default stream, with a fence on either side. But if one of those streams is
capturing, the call goes on that.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

from ..c.blocks import kept_by
from ..c.buffers import ARRAYS, Buffer
from ..call.direct import as_pointer
from ..call.objects import Object, setting
from ..errors import warn
from ..speedups import quickened, stand_in
from .arrays import is_cupy_array, is_tensor
from .captures import capture_of, hold_if_captured, is_capturing
from .driver import LEGACY_STREAMS, context_of, current_context, driver, fence
from .streams import STREAMS, address_in
from .streams import stream as stream_argument

Order: TypeAlias = AbstractContextManager[Any]
Finder: TypeAlias = Callable[[Any], Iterable[int]]

_UNORDERED: Order = stand_in("nullcontext", nullcontext, {})(None)
_FINDERS: dict[type, Finder | None] = {}


def _has_stream(handle: "Queuing") -> bool:
    return handle._has_stream()


def _hold(stream: Any, kernel: Object) -> None:
    if is_capturing(stream):
        hold_if_captured(address_in(stream), kernel._resource)


_quickened = quickened(finders=_FINDERS, has_stream=_has_stream, hold=_hold, **ARRAYS, **STREAMS)


def _of_tensor(tensor: Any) -> Iterable[int]:
    torch = sys.modules["torch"]
    if tensor.is_cuda:
        return (torch._C._cuda_getCurrentRawStream(tensor.get_device()),)
    # A copy on the current stream may be filling a pinned tensor.
    if torch.cuda.is_initialized() and (stream := torch.cuda.current_stream().cuda_stream):
        return (stream,) if tensor.is_pinned() else ()
    return ()


def _of_cupy_array(array: Any) -> Iterable[int]:
    return (sys.modules["cupy"].cuda.get_current_stream(array.data.device_id).ptr,)


def _of_interface(array: Any) -> Iterable[int]:
    return (getattr(array, "__cuda_array_interface__", {}).get("stream") or 0,)


def _of_object(holder: Object) -> Iterable[int]:
    kept = holder._resource.kept
    return streams_of([*kept.values()]) if kept else ()


def _of_record(record: Any) -> Iterable[int]:
    """Not of the records that it points at, which may point back."""
    kept = kept_by(record).values()
    return streams_of([each for each in kept if not hasattr(each, "_cubind_block")])


def _finder(value: Any) -> Finder | None:
    if is_tensor(value):
        return _of_tensor
    if isinstance(value, tuple | list):
        return streams_of
    if isinstance(value, Buffer):
        return lambda found: streams_of([found.holder])
    if hasattr(value, "_cubind_fields") or hasattr(value, "_cubind_element"):
        return _of_record
    if hasattr(value, "_cubind_device") or hasattr(value, "block_until_ready"):
        return None
    if isinstance(value, Object):
        return _of_object
    if is_cupy_array(value):
        return _of_cupy_array
    return _of_interface if hasattr(value, "__cuda_array_interface__") else None


@_quickened
def streams_of(values: Iterable[Any]) -> list[int]:
    """Those other than the default stream on which the arrays among `values` are being worked."""
    found: list[int] = []
    for value in values:
        try:
            finder = _FINDERS[type(value)]
        except KeyError:
            finder = _FINDERS[type(value)] = _finder(value)
        for stream in finder(value) if finder else ():
            if stream not in LEGACY_STREAMS and stream not in found:
                found.append(stream)
    return found


@contextmanager
def _ordered(
    streams: list[int], switch: Callable[[int], Any] | None, kernel: Object | None
) -> Iterator[Any]:
    """Gives the stream for the call. `switch` puts the call on a stream, if it can be put."""
    if capturing := next(filter(capture_of, streams), 0):
        if switch is None:
            warn("this call takes no stream, so it runs now and is not captured", RuntimeWarning)
            yield None
            return
        if kernel is not None:
            hold_if_captured(capturing, kernel._resource)
        switch(capturing)
        try:
            yield as_pointer(capturing)
        finally:
            switch(0)
        return
    home = current_context() or context_of(streams[0])
    for stream in streams:
        fence(stream, 0, home)
    yield None
    for stream in streams:
        fence(0, stream, home)


@_quickened
def on_stream(stream: Any, name: str, *arrays: Any, kernel: Object | None = None) -> Order:
    """For a call with a stream parameter. It gives the argument."""
    if stream is not None:
        argument = stream_argument(stream, name)
        if kernel is not None:
            _hold(argument, kernel)
        return nullcontext(argument)
    if driver() and (streams := streams_of(arrays)):
        return _ordered(streams, lambda address: None, kernel)
    return _UNORDERED


def fenced(streams: list[int]) -> Order:
    """For work on the default stream that belongs in order with those streams."""
    return _ordered(streams, None, None) if streams else _UNORDERED


class Queuing(Object):
    """The base of a handle whose calls run on the stream that it has been given."""

    def _stream(self: Any) -> int:
        return int(self.get_stream() or 0)

    def _knows_stream(self) -> bool:
        return True

    def _has_stream(self) -> bool:
        return bool(self._stream())

    def _switch_stream(self: Any, address: int) -> None:
        self.set_stream(address)


@_quickened
def on_handle(handle: Object, *arrays: Any) -> Order:
    if not driver() or not isinstance(handle, Queuing):
        return _UNORDERED
    if (streams := streams_of(arrays)) and not setting(_has_stream, handle):
        return _ordered(streams, handle._switch_stream, None)
    return _UNORDERED


def on_field(record: Any, field: str, *arrays: Any, kernel: Object | None = None) -> Order:
    """For a call whose stream is in a record."""
    if stream := getattr(record, field):
        return on_stream(stream, field, kernel=kernel)
    if driver() and (streams := streams_of(arrays)):
        return _ordered(streams, lambda address: setattr(record, field, address), kernel)
    return _UNORDERED


def on_default_stream(*arrays: Any) -> Order:
    return fenced(streams_of(arrays)) if driver() else _UNORDERED
