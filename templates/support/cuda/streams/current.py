"""The current stream: that of a call's arrays' library, of PyTorch or CuPy, or of a capture."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Number
from typing import Any, Self, TypeAlias

from ...call.objects import Object
from ...interop.arrays import is_cupy_array, is_device_array, is_tensor
from ...memory.blocks import kept_by
from ...memory.buffers import Buffer, Copy
from ...memory.resources import Resource, find_owner
from ..driver import LEGACY_STREAMS, PER_THREAD, driver
from .captures import BEGUN, capture_of, own_capture, torch_streams

# A function that gives a stream, and its argument. None is no stream, where 0 is the default one.
Source: TypeAlias = tuple[Callable[[Any], int | None], Any]
Visitor: TypeAlias = Callable[[Any, "Arrays"], None]

UNSETTLED = -1  # tells the C module that there is more to do than to take one stream
_STREAM_TAG = "struct CUstream_st"
_VISITORS: dict[type, Visitor | None] = {}


def torch_stream(device: int = -1) -> int:
    """Of that device, or of PyTorch's present one."""
    if (torch := sys.modules.get("torch")) is None:
        return 0
    try:
        return torch._C._cuda_getCurrentRawStream(device) if torch.cuda._initialized else 0
    except AttributeError:  # it is still being imported
        return 0


def cupy_stream(device: int = -1) -> int:
    if (cupy := sys.modules.get("cupy")) is None:
        return 0
    try:
        return cupy.cuda.get_current_stream(device).ptr  # type: ignore[no-any-return]
    except (AttributeError, RuntimeError):  # it is still being imported, or there is no device
        return 0


def _of_tensors(device: int) -> int:
    return sys.modules["torch"]._C._cuda_getCurrentRawStream(device)  # type: ignore[no-any-return]


def _of_host_tensors(_: None) -> int | None:
    """A copy on it may be filling a pinned tensor."""
    return torch_stream() or None


class Arrays:
    """The arrays among some values, and within their records and descriptors."""

    __slots__ = ("sources", "freed_on", "held", "everything")

    def __init__(self, values: Iterable[Any], with_everything: bool = False) -> None:
        self.sources: dict[Source, None] = {}
        self.freed_on: list[int] = []  # the streams of stream-ordered memory
        self.held: list[object] = []  # those whose allocator cannot know of our work
        self.everything: list[object] | None = [] if with_everything else None
        _visit(values, self)

    def without_host_memory(self) -> Self:
        """For a call that is done with that when it returns."""
        self.held = [each for each in self.held if is_device_array(each)]
        return self

    def streams(self) -> list[int]:
        found = (ask(argument) for ask, argument in self.sources)
        return [0 if each in LEGACY_STREAMS else each for each in found if each is not None]


def _visit(values: Iterable[Any], found: Arrays) -> None:
    for value in values:
        try:
            visitor = _VISITORS[type(value)]
        except KeyError:
            visitor = _VISITORS[type(value)] = _visitor(value)
        if visitor:
            visitor(value, found)
            if found.everything is not None and visitor not in (_visit, _visit_dict, _visit_buffer):
                found.everything.append(value)


def _visit_tensor(tensor: Any, found: Arrays) -> None:
    if tensor.is_cuda:
        found.sources[_of_tensors, tensor.get_device()] = None
    else:
        found.sources[_of_host_tensors, None] = None
        found.held.append(tensor)


def _visit_cupy_array(array: Any, found: Arrays) -> None:
    found.sources[cupy_stream, array.data.device_id] = None


def _visit_dict(fields: dict[Any, Any], found: Arrays) -> None:
    _visit(fields.values(), found)


def _visit_buffer(buffer: Buffer, found: Arrays) -> None:
    _visit((buffer.holder,), found)


def _visit_record(record: Any, found: Arrays) -> None:
    """Not the records that it points at, which may point back."""
    _visit([e for e in kept_by(record).values() if not hasattr(e, "_cubind_block")], found)


def _visit_object(holder: Object, found: Arrays) -> None:
    if kept := holder._resource.kept:
        _visit([*kept.values()], found)


def _visit_interface(array: Any, found: Arrays) -> None:
    if stream := getattr(array, "__cuda_array_interface__", {}).get("stream"):
        found.sources[int, stream] = None
    found.held.append(array)


def _visit_other(value: Any, found: Arrays) -> None:
    found.held.append(value)


def _visit_own(value: Any, found: Arrays) -> None:
    """Freeing our own device memory waits for the work on it, unless that is in stream order."""
    found.freed_on += getattr(value, "_freed_on", ())


def _is_memory(value: Any) -> bool:
    if isinstance(value, Copy) or type(value).__name__ == "PyCapsule":
        return True
    if any(hasattr(value, each) for each in ("__dlpack__", "__array_interface__")):
        return hasattr(value, "__len__") or not hasattr(value, "item")  # no NumPy scalar
    try:
        return memoryview(value).ndim > 0
    except (TypeError, ValueError, BufferError):
        return False


def _visitor(value: Any) -> Visitor | None:
    if value is None or isinstance(value, Number):
        return None
    if is_tensor(value):
        return _visit_tensor
    if isinstance(value, tuple | list):
        return _visit
    if isinstance(value, dict):
        return _visit_dict
    if isinstance(value, Buffer):
        return _visit_buffer
    if hasattr(value, "_cubind_fields") or hasattr(value, "_cubind_element"):
        return _visit_record
    if hasattr(value, "_cubind_device") or isinstance(value, Resource):
        return _visit_own
    if isinstance(value, Object):
        return _visit_other if hasattr(value, "_cubind_memory") else _visit_object
    if is_cupy_array(value):
        return _visit_cupy_array
    if hasattr(value, "__cuda_array_interface__") and not hasattr(value, "block_until_ready"):
        return _visit_interface
    return _visit_other if _is_memory(value) else None


def choose(streams: list[int]) -> int:
    """For a call whose arrays are on those. A capture that the thread is in comes first."""
    libraries = torch_stream(), cupy_stream()
    usual = next(filter(None, streams or libraries), 0)
    for other in (*streams, *libraries, own_capture() if BEGUN else 0):
        if other and other != usual and capture_of(other) and not (usual and capture_of(usual)):
            return other
    return usual


def usual_stream(values: Sequence[Any]) -> int:
    """The quick way for arrays of one device and library, with nothing to hold; else UNSETTLED."""
    kind, device = None, -1
    for value in values[0] if len(values) == 1 and type(values[0]) is tuple else values:
        visitor = _VISITORS.get(type(value), _visit_other)
        if visitor is _visit_tensor:
            its = value.get_device()
        elif visitor is _visit_cupy_array:
            its = value.data.device_id
        elif visitor is None:
            continue
        else:
            return UNSETTLED
        if its < 0 or (kind and (kind, device) != (visitor, its)):
            return UNSETTLED
        kind, device = visitor, its
    if BEGUN or kind is None:
        return UNSETTLED if BEGUN else current_stream()
    ours, theirs = (
        (_of_tensors, cupy_stream) if kind is _visit_tensor else (cupy_stream, torch_stream)
    )
    return UNSETTLED if theirs(device) else ours(device)


def current_stream() -> int:
    """For a call with no array."""
    first, second = torch_stream(), cupy_stream()
    return choose([]) if BEGUN or (first and second) else first or second


def _settled(sources: dict[Source, None]) -> int:
    found = Arrays(())
    found.sources = sources
    chosen = choose(streams := found.streams())
    return chosen if streams.count(chosen) == len(streams) else UNSETTLED


def follower(sources: dict[Source, None]) -> Callable[[], int]:
    """For the C module: what gives the stream of a call with such arrays, or UNSETTLED."""
    if not sources:
        return current_stream
    (ask, device), *more = sources
    if more or ask not in (_of_tensors, cupy_stream):
        return partial(_settled, sources)
    own, other = (
        (sys.modules["torch"]._C._cuda_getCurrentRawStream, cupy_stream)
        if ask is _of_tensors
        else (cupy_stream, torch_stream)
    )

    def stream() -> int:
        return _settled(sources) if other(device) else own(device)

    return stream


def keeper_of(stream: int, given: object = None) -> Any:
    """What keeps a stream alive: True if it lasts, and None if nothing that we know of does."""
    if stream in LEGACY_STREAMS:
        return True
    if owner := find_owner(_STREAM_TAG, stream):
        return owner
    if cuda := getattr(sys.modules.get("cupy"), "cuda", None):
        for each in (given, cupy_stream() and cuda.get_current_stream()):
            if type(each) is cuda.Stream and getattr(each, "ptr", 0) == stream != PER_THREAD:
                return each
    return True if driver() and stream in torch_streams() else None


def is_alive(keeper: Any) -> bool:
    return keeper is not None and not getattr(keeper, "gone", False)
