"""Keeps memory alive until the work that uses it has ended, and never waits for that.

A stream's values gather in a batch, which costs a call nothing more than a look-up. An event
marks the batch's end once it has grown, or when the program next synchronizes.
"""

import threading
from collections import deque
from ctypes import byref, c_void_p
from typing import Any

from ...memory.buffers import as_pointer
from ...memory.resources import UNPINNERS, Pin, Resource
from ..context import identify, run_if_alive
from ..driver import DISABLE_TIMING, context_of, current_context, driver
from .captures import capture_of
from .current import keeper_of

_MOST_VALUES, _MOST_BYTES = 16, 16 << 20  # in a batch that is still open
_NOT_READY = 600  # CUDA_ERROR_NOT_READY


class _Batch:
    def __init__(self, stream: int, context: int, keeper: Any) -> None:
        self.stream, self.home = stream, (context, identify(context))
        self.keeper = Pin(keeper, with_parents=False) if isinstance(keeper, Resource) else keeper
        self.values: dict[int, object] = {}
        self.nbytes, self.event, self.is_done = 0, c_void_p(), False

    def _mark(self) -> None:
        if capture_of(self.stream):  # an event would become a part of the capture
            self.is_done = False
        elif driver().cuStreamQuery(queue := as_pointer(self.stream)) == _NOT_READY:
            self.is_done = False
            if not driver().cuEventCreate(byref(self.event), DISABLE_TIMING):
                driver().cuEventRecord(self.event, queue)
                self.keeper = None

    def _ask(self) -> None:
        self.is_done = driver().cuEventQuery(self.event) != _NOT_READY
        if self.is_done:
            driver().cuEventDestroy_v2(self.event)

    def advance(self) -> bool:
        """Whether its work has ended, as it has in a context that is gone."""
        self.is_done = True
        run_if_alive(*self.home, self._ask if self.event else self._mark)
        return self.is_done


_OPEN: dict[int, _Batch] = {}  # by the stream; the default one by its context, negated
_CLOSED: deque[_Batch] = deque()
_lock = threading.RLock()


def hold(stream: int, given: object, *values: object) -> None:
    """After the work has been queued. `given` is the stream as the caller named it."""
    batch = _OPEN.get(key := stream or -current_context())
    for value in values:
        if batch is None or id(value) not in batch.values:
            return _add(key, stream, given, values)


def _add(key: int, stream: int, given: object, values: tuple[Any, ...]) -> None:
    if not key or not driver() or not (context := context_of(stream) if stream else -key):
        return
    with _lock:
        batch = _OPEN.get(key) or _OPEN.setdefault(
            key, _Batch(stream, context, keeper_of(stream, given))
        )
        batch.values.update({id(each): each for each in values})
        batch.nbytes += sum(getattr(each, "nbytes", None) or _length(each) for each in values)
        if batch.keeper is None or len(batch.values) > _MOST_VALUES or batch.nbytes > _MOST_BYTES:
            if (closed := _OPEN.pop(key, None)) and not closed.advance():
                _CLOSED.append(closed)
        _let_go(2)


def _length(value: Any) -> int:
    try:
        return memoryview(value).nbytes
    except (TypeError, ValueError, BufferError):
        return 0


def _let_go(most: int) -> None:
    for _ in range(most):
        if _CLOSED and not (batch := _CLOSED.popleft()).advance():
            _CLOSED.append(batch)


def _close_all() -> None:
    if _OPEN or _CLOSED:
        with _lock:
            while _OPEN:
                _CLOSED.append(_OPEN.popitem()[1])
            _let_go(len(_CLOSED))


UNPINNERS.append(_close_all)
