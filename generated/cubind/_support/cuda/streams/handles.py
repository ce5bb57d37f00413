"""Handles whose calls run on a stream that the handle has.

One that was given none is moved to the current stream of each call, and stays there until a call
needs another, or until its address gets out.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import byref, c_void_p
from functools import partial
from typing import Any

from ...call.objects import Object, setting
from ...memory.buffers import as_pointer
from ...memory.resources import Queue
from ..context import InContext
from ..driver import (
    DISABLE_TIMING,
    PER_THREAD,
    context_of,
    current_context,
    driver,
    fence,
    must,
    release_with,
)
from .addresses import stream_address
from .captures import any_capture, capture_of, hold_in_graph, is_capturing, is_in_body
from .current import UNSETTLED, Arrays, choose, is_alive, keeper_of, usual_stream
from .order import ON_DEFAULT, Context, Values, on_default_stream, running_on

_EXTERNAL = 1  # CU_EVENT_WAIT_EXTERNAL and CU_EVENT_RECORD_EXTERNAL: a node of the captured graph


class _Event(InContext):
    _tag = "the event of a handle's state"

    @classmethod
    def made(cls) -> "_Event":
        must("cuEventCreate", byref(event := c_void_p()), DISABLE_TIMING)
        return cls._owning(event.value, [partial(release_with, "cuEventDestroy_v2")])


class Queuing(Object):
    """The base of such a handle."""

    _shares_state_with_graphs = True  # or else `_capturing` gives each graph its own

    def _stream(self: Any) -> int:
        """As the library has it now."""
        with self._queue.lock:
            placed, self._queue.placed = self._queue.placed, 0  # so that asking does not move it
            try:
                return int(self.get_stream() or 0)
            finally:
                self._queue.placed = placed

    def _is_on_device(self) -> bool:
        return True

    def _knows_stream(self) -> bool:
        return True

    def _can_switch(self) -> bool:
        return hasattr(self, "set_stream") and self._knows_stream()

    def _switch_stream(self: Any, address: int) -> None:
        self.set_stream(address)

    def _has_state(self) -> bool:
        """Whether its calls write to device memory of its own, so that two must not overlap."""
        return False

    def _capturing(self, stream: int) -> AbstractContextManager[object]:
        """What a call that is being captured runs within."""
        # A conditional node's body can have no event.
        takes_turns = self._has_state() and not is_in_body(stream)
        return self._in_turn(stream, _EXTERNAL) if takes_turns else ON_DEFAULT

    @property
    def _queue(self) -> Queue:
        if (queue := self._resource.queue) is None:
            owner, own = self._resource.owner, self._resource
            owner = owner if (owner.tag, owner.address) == (own.tag, own.address) else own
            made = Queue()
            queue = own.queue = owner.queue = owner.queue or made
        return queue

    def _named_stream(self) -> int | None:
        return setting(Queuing._ask_named, self)

    def _ask_named(self) -> int | None:
        """It may have got a stream in other ways than `set_stream`."""
        with (queue := self._queue).lock:
            if (actual := self._stream()) != queue.placed:
                queue.named, queue.placed = actual or None, 0
            elif queue.named:
                queue.named = None
            queue.ready = None
            return queue.named

    def _place(self, stream: int) -> None:
        """It is no change to the handle's settings."""
        queue, resource = self._queue, self._resource
        if queue.placed != stream:
            known = resource.settings, resource.version
            try:
                self._switch_stream(stream)
            except KeyboardInterrupt:
                self._switch_stream(stream)
                raise
            finally:
                queue.named, queue.placed, queue.ready = None, stream, None
                resource.settings, resource.version = known

    def _go_home(self) -> None:
        if (queue := self._queue).placed:
            with queue.lock:
                self._place(0)

    def _move(self, stream: int) -> bool:
        """Ready it for a call on that stream. False if each call needs more than that."""
        queue = self._queue
        if queue.named is None:
            self._place(stream)
        if not self._shares_state_with_graphs and stream and capture_of(stream):
            queue.ready = None
            return True
        if queue.last != stream:
            if queue.last is not None and self._has_state():
                _follow(queue, stream)
            given = self._resource.owner.kept.get((self._resource.address, "stream"), [None])
            queue.last, queue.keeper = stream, keeper_of(stream, given[0] if given else None)
        if stream == PER_THREAD and queue.event is None and self._has_state():
            queue.event = _Event.made()
        queue.ready = stream if queue.event is None else None
        return queue.event is None

    @contextmanager
    def _in_turn(self, stream: int, flags: int) -> Iterator[None]:
        """After the latest use of its state, whether that was in a graph or not."""
        queue, argument = self._queue, as_pointer(stream)
        queue.event, queue.ready = queue.event or _Event.made(), None
        hold_in_graph(stream, [queue.event])
        must("cuStreamWaitEvent", argument, event := queue.event._resource.pointer, flags)
        yield
        must("cuEventRecordWithFlags", event, argument, flags)

    def __int__(self) -> int:
        if not self.closed:
            self._go_home()
        return super().__int__()


def _follow(queue: Queue, stream: int) -> None:
    """Put `stream` after the work on the handle's last one."""
    last, capture = queue.last or 0, stream and capture_of(stream)
    if not is_alive(queue.keeper):
        if not any_capture():
            must("cuCtxSynchronize")
    elif (before := capture_of(last)) == capture:
        fence(last, stream, current_context() or context_of(stream or last))
    elif capture and not before and queue.event is None:  # a replay comes after that work
        queue.event = _Event.made()
        must("cuEventRecord", queue.event._resource.pointer, as_pointer(last))


def lock_of(handle: Any) -> AbstractContextManager[object]:
    return handle._queue.lock if isinstance(handle, Queuing) else ON_DEFAULT


def change_in_turn(run: Callable[..., Any], position: int, *arguments: Any) -> Any:
    if not isinstance(handle := arguments[position], Queuing):
        return run(*arguments)
    with handle._queue.lock:
        try:
            return run(*arguments)
        finally:  # another thread's checks may have asked it in the meantime
            handle._resource.change()


def stream_for(handle: Queuing | None, arrays: Values) -> int:
    """The one that a call with those arrays would run on, or be fenced with."""
    named = handle._named_stream() if handle else None
    return choose(Arrays(arrays).streams()) if named is None else named


@contextmanager
def _within(
    handle: Queuing, order: Context, inner: AbstractContextManager[object]
) -> Iterator[Any]:
    try:
        with order as argument, inner:
            yield argument
    finally:
        if handle._resource.escaped:
            handle._go_home()


def on_handle(handle: Any, arrays: Values, objects: Values = ()) -> Context:
    """Its lock must be held."""
    if not driver() or not isinstance(handle, Queuing) or not handle._is_on_device():
        return ON_DEFAULT
    queue, stream, streams = handle._queue, handle._named_stream(), list[int]()
    if stream is None and queue.ready is None and not handle._can_switch():
        return on_default_stream(arrays, "give its handle that stream") if arrays else ON_DEFAULT
    if (usual := usual_stream(arrays)) != UNSETTLED and not handle._resource.escaped:
        argument = c_void_p(usual if stream is None else stream)
        if queue.ready == (argument.value or 0) and not (argument and is_capturing(argument)):
            return nullcontext(argument)
    found = Arrays(arrays)
    if stream is None:
        stream = choose(streams := found.streams())
        streams += found.freed_on
    is_ready = queue.ready == stream or handle._move(stream)
    order = running_on(stream, streams, found, (arrays, objects) if arrays else ())
    if stream and capture_of(stream):
        if not arrays:  # so it is not known to queue any work
            return _within(handle, order, ON_DEFAULT)
        return _within(handle, order, handle._capturing(stream))
    if is_ready and not (queue.placed and handle._resource.escaped):
        return order
    return _within(handle, order, nullcontext() if is_ready else handle._in_turn(stream, 0))


def give_stream(handle: Any, stream: Any) -> None:
    """The library has been told. What `get_stream` gives for none stands for none again."""
    if isinstance(handle, Queuing):
        address, queue = stream_address(stream, "stream"), handle._queue
        is_none = stream is None or (not address and isinstance(stream, Object))
        queue.named, queue.placed, queue.ready = None if is_none else address, 0, None


def tell_stream(handle: Any) -> None:
    """Before a call that tells which stream the handle has been given."""
    if isinstance(handle, Queuing):
        handle._go_home()
