"""What plans have in common: a context, and a way to time their candidates."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from ctypes import byref, c_float, c_void_p
from typing import Any, Self, TypeVar

from ...call.objects import Object
from ...errors import Error
from ...memory.buffers import Buffer, as_pointer
from ..driver import current_context, driver, must, within
from ..memory.allocations import allocated
from ..operands import device_sized
from ..streams.addresses import address_in
from ..streams.addresses import stream as stream_argument
from ..streams.captures import capture_of
from ..streams.order import on_stream
from .executing import WORKSPACE_ALIGNMENT, Executing

T = TypeVar("T")

_ROUNDS, _RUNS = 3, 5  # the best round counts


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
    candidates: Iterable[T], run: Callable[[T], object], stream: int
) -> list[tuple[float, T]]:
    """In milliseconds, the quickest first. One that fails to run is left out, unless all do."""
    if capture_of(stream):
        raise RuntimeError("a plan cannot be tuned during a capture")
    found, failure = [], None
    for candidate in candidates:
        try:
            found.append((_milliseconds(lambda: run(candidate), stream), candidate))  # noqa: B023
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


class Planned(Executing):
    """The base of a plan that has a context of its own, and takes a stream."""

    def __init__(self, context: int, anchor: Object, lock: threading.Lock) -> None:
        super().__init__(anchor, lock)
        self._context = context

    def _within(self, action: Callable[..., T], *arguments: object) -> T:
        if self._anchor._resource.pointer is None:
            raise ValueError(f"the {type(self).__name__} is closed")
        if current_context() == self._context:
            return action(*arguments)
        with within(self._context):
            return action(*arguments)

    def _tuning(self, tune: Callable[[int], T], stream: Any, arrays: Sequence[Any]) -> T:
        def ordered() -> T:
            with self._lock, on_stream(stream, stream_argument(stream, "stream"), arrays) as chosen:
                return tune(address_in(chosen))

        return self._within(ordered)

    def close(self) -> None:
        """Release the plan and its workspace, as soon as no captured graph uses them."""
        self._anchor.close()
        self._workspaces.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
