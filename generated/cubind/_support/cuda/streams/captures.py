"""Whether a stream is being captured into a graph, and what such a graph has to keep alive."""

import functools
import gc
import sys
import threading
from collections.abc import Iterable, Iterator
from ctypes import byref, c_void_p
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ...call.cells import i32_cell, u64_cell
from ...call.native import SUSPENDED
from ...call.objects import Object, expect_back
from ...memory.buffers import as_pointer
from ...memory.resources import Pin, Resource
from ..driver import current_context, device_count, driver, must
from ..memory.deleters import STAMP, Deleter
from .addresses import stream_address

_ACTIVE = 1  # CU_STREAM_CAPTURE_STATUS_ACTIVE
_NO_DESTRUCTOR_SYNC = _MOVE = 1  # CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, CU_GRAPH_USER_OBJECT_MOVE
_IMPLICIT = 906  # what the default stream answers while a blocking stream is capturing
_MOST_POOLED = 1024  # of PyTorch's streams of one priority; it has 32
BROKEN = -1

# The captures that began through these bindings: by the stream's address.
BEGUN: dict[int, "_Begun"] = {}
_HELD: WeakValueDictionary[int, "_Held"] = WeakValueDictionary()  # by a capture's number


class _Begun(NamedTuple):
    stream: Any
    graph: Object | None
    thread: int


def capture_of(stream: int, graph: Any = None) -> int:
    """The number of the stream's capture; 0 if there is none, and BROKEN if it cannot go on.

    `graph` is a cell for the capture's.
    """
    # Before 12.3 there is only the second, which has one of those last pointers fewer.
    ask = getattr(driver(), "cuStreamGetCaptureInfo_v3", None)
    if not (ask := ask or getattr(driver(), "cuStreamGetCaptureInfo_v2", None)):
        return 0
    status, number = i32_cell(), u64_cell()
    if failure := ask(as_pointer(stream), status, number, graph, None, None, None):
        return BROKEN if failure == _IMPLICIT else 0
    return status[0] and (number[0] if status[0] == _ACTIVE else BROKEN)


def is_capturing(stream: Any) -> bool:
    """Quicker than `capture_of`, for a stream that has been converted for a call."""
    ask, status = getattr(driver(), "cuStreamIsCapturing", None), i32_cell()
    return ask is not None and not ask(stream, status) and status[0] == _ACTIVE


def begin_capture(stream: Any, graph: Object | None = None) -> None:
    SUSPENDED[address := stream_address(stream, "stream")] = None
    BEGUN[address] = _Begun(stream, graph, threading.get_ident())
    if graph is not None:
        expect_back(graph)


def begun() -> list[int]:
    """The streams whose captures began here and have not ended."""
    for address, each in list(BEGUN.items()):
        if getattr(each.stream, "closed", False) or not capture_of(address):
            BEGUN.pop(address, None)
            SUSPENDED.pop(address, None)
    return list(BEGUN)


def is_in_body(stream: int) -> bool:
    """Whether it is captured into a graph that is not ours, as a conditional node's body is not."""
    bodies = [at for at, e in list(BEGUN.items()) if e.graph and not e.graph._resource.owned]
    capture = capture_of(stream) if bodies else 0  # which it may have joined through an event
    return bool(capture) and capture in map(capture_of, bodies)


def own_capture() -> int:
    """The stream of the latest of those that this thread has begun, or 0."""
    begun()
    ours = (address for address, e in list(BEGUN.items()) if e.thread == threading.get_ident())
    return [0, *ours][-1]


@functools.cache
def _torch_pool(device: int) -> frozenset[int]:
    """PyTorch has no list of its streams, but hands out those of each priority in turn."""
    stream, found = sys.modules["torch"].cuda.Stream, set[int]()
    lowest, highest = stream.priority_range()
    for priority in range(highest, lowest + 1):
        for _ in range(_MOST_POOLED):
            if (address := stream(device, priority).cuda_stream) in found:
                break
            found.add(address)
    return frozenset(found)


def torch_streams() -> frozenset[int]:
    """They are never destroyed. To ask for those of an idle GPU would make a context there."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if not (cuda and cuda.is_initialized()):
        return frozenset()
    if (count := device_count()) < 2:
        return _torch_pool(0)
    return frozenset().union(*map(_torch_pool, filter(_is_active, range(count))))


def _is_active(device: int) -> bool:
    driver().cuDevicePrimaryCtxGetState(device, i32_cell(), active := i32_cell())
    return bool(active[0])


def _cupy_streams() -> Iterator[int]:
    if cuda := getattr(sys.modules.get("cupy"), "cuda", None):
        yield cuda.get_current_stream().ptr
        # That is this thread's. CuPy has no list of the others, and the driver none of a
        # context's streams or captures, so only the collector can find them.
        others = gc.get_referrers(cuda.Stream) if threading.active_count() > 1 else ()
        yield from (
            each.ptr for each in others if type(each) is cuda.Stream and hasattr(each, "ptr")
        )


def is_capturing_here() -> bool:
    """A quick `any_capture`, which of other libraries' streams asks only PyTorch's current one."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized() and current_context():
        if capture_of(torch._C._cuda_getCurrentRawStream(torch.cuda.current_device())):
            return True
    return bool(BEGUN and begun())


def any_capture() -> bool:
    """The driver has no such question, so this asks about each stream that can be found."""
    if begun() or (current_context() and capture_of(0)):
        return True
    return any(map(capture_of, torch_streams())) or any(
        map(capture_of, filter(None, _cupy_streams()))
    )


class _Held(dict[int, object]):
    """What one capture's graph keeps, by id."""


def hold_in_graph(stream: int, values: Iterable[object]) -> None:
    """The graph, its copies and its executables keep the values, whoever is capturing."""
    if (number := capture_of(stream, graph := u64_cell())) <= 0:
        return
    if (held := _HELD.get(number)) is None:
        deleter, made = Deleter(), c_void_p()
        deleter.kept.append(held := _HELD.setdefault(number, _Held()))
        address = c_void_p(deleter.address)
        must("cuUserObjectCreate", byref(made), address, STAMP, 1, _NO_DESTRUCTOR_SYNC)
        deleter.begin()
        must("cuGraphRetainUserObject", as_pointer(graph[0]), made, 1, _MOVE)
    for value in values:
        if not isinstance(resource := getattr(value, "_resource", value), Resource):
            held[id(value)] = value
        elif (owner := resource.owner).owned and id(owner) not in held:
            # What was allocated in this capture is the graph's, and may be freed in it.
            if owner.remembered.get("of capture") != number:
                held[id(owner)] = Pin(owner, with_parents=False)
