"""What plans have in common: a context, a workspace, and a way to time their candidates."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from ctypes import byref, c_float, c_void_p
from typing import Any, Self, TypeVar

from ..c.buffers import Buffer
from ..call.direct import as_pointer
from ..call.objects import Object, keep
from ..errors import Error
from .allocations import allocated
from .captures import capture_of
from .driver import current_context, driver, must, within
from .operands import device_sized
from .order import on_stream
from .streams import address_in

T = TypeVar("T")

_ROUNDS, _RUNS = 3, 5  # the best round counts
_MOST_READY = 256
WORKSPACE_ALIGNMENT = 256


def _milliseconds(run: Callable[[], object], stream: int) -> float:
    start, end, elapsed, queue = c_void_p(), c_void_p(), c_float(), as_pointer(stream)
    with ExitStack() as made:
        for event in (start, end):
            must("cuEventCreate", byref(event), 0)
            made.callback(driver().cuEventDestroy_v2, event)
        run()  # the first may have to load its kernel
        times = []
        for _ in range(_ROUNDS):
            must("cuEventRecord", start, queue)
            for _ in range(_RUNS):
                run()
            must("cuEventRecord", end, queue)
            must("cuEventSynchronize", end)
            must("cuEventElapsedTime", byref(elapsed), start, end)
            times.append(elapsed.value / _RUNS)
        return min(times)


def timed(
    candidates: Iterable[T], run: Callable[[T], object], stream: Any
) -> list[tuple[float, T]]:
    """In milliseconds, the quickest first. One that fails to run is left out, unless all do."""
    if capture_of(address := address_in(stream)):
        raise RuntimeError("a plan cannot be tuned during a capture")
    found, failure = [], None
    for candidate in candidates:
        try:
            found.append((_milliseconds(lambda: run(candidate), address), candidate))  # noqa: B023
        except Error as error:
            failure = error
    if failure and not found:
        raise failure
    return sorted(found, key=lambda pair: pair[0])


def with_slack(nbytes: int) -> int:
    """The size of a workspace that has so many aligned bytes, wherever it starts."""
    return nbytes and nbytes + WORKSPACE_ALIGNMENT


def without_slack(limit: int) -> int:
    return max(limit - WORKSPACE_ALIGNMENT, 0)


def aligned_part(workspace: Any, nbytes: int) -> Buffer:
    """Of a workspace that must have `nbytes`, slack included."""
    if (found := device_sized(workspace, "workspace")).size < nbytes:
        raise ValueError(f"workspace has {found.size} bytes, but {nbytes} are needed")
    skipped = -found.address % WORKSPACE_ALIGNMENT
    return Buffer(found.address + skipped, max(found.size - skipped, 0), found)


def trial_room(nbytes: int) -> Buffer:
    """For as long as the result is kept."""
    return device_sized(allocated(nbytes) if nbytes else None, "workspace")


def sparing_inputs(layouts: Iterable[Any], found: Sequence[Buffer]) -> list[Buffer]:
    """For a plan that is run many times over: an output that is an input too gets other memory."""
    pairs = list(zip(layouts, found, strict=True))
    read = [(b.address, b.address + each.nbytes) for each, b in pairs if not each.written]

    def is_read(start: int, nbytes: int) -> bool:
        return any(start < end and first < start + nbytes for first, end in read)

    return [
        trial_room(each.nbytes) if each.written and is_read(b.address, each.nbytes) else b
        for each, b in pairs
    ]


class Planned:
    """The base of a plan. A captured graph keeps its `_anchor`, and that keeps its workspace."""

    workspace_size: int
    """The bytes that `execute` needs."""

    def __init__(self, context: int, anchor: Object, lock: threading.Lock) -> None:
        self._context, self._anchor, self._lock = context, anchor, lock
        self._workspace: Buffer = Buffer(0, 0)
        self._ready: dict[bytes | None, Any] = {}  # what was prepared, by the arrays' fingerprint

    def _remember(self, key: bytes | None, prepared: T) -> T:
        """`prepared` must hold no array."""
        if key is not None:
            if len(self._ready) >= _MOST_READY:
                self._ready.clear()
            self._ready[key] = prepared
        return prepared

    def _room(self, workspace: Any, nbytes: int) -> Buffer:
        if workspace is None:
            if nbytes > self._workspace.size:
                keep(self._anchor, ("workspace", nbytes), memory := allocated(nbytes))
                self._workspace = Buffer(memory._resource.address, nbytes)
            return self._workspace
        return aligned_part(workspace, nbytes)

    def _queue(self, action: Callable[..., T], stream: Any, arrays: Any, more: Any = None) -> T:
        """`action(stream, arrays, more)` in the plan's context, in order with the arrays."""
        if self._anchor._resource.pointer is None:
            raise ValueError(f"the {type(self).__name__} is closed")
        if current_context() != self._context:
            with within(self._context):
                return self._queue(action, stream, arrays, more)
        with self._lock, on_stream(stream, "stream", arrays, kernel=self._anchor) as chosen:
            return action(chosen, arrays, more)

    def close(self) -> None:
        """Release the plan and its workspace, as soon as no captured graph uses them."""
        self._anchor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
