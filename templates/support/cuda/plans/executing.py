"""A plan's `execute` goes through the engine, with a table that is made for its count of arrays."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, Protocol, TypeVar

from ...call import base_kinds
from ...call.assignments import NoNewAttributes
from ...call.engine import Target
from ...call.native import executor
from ...call.objects import Object, handle
from ...call.overlap import InPlace
from ...call.tables import Apply, Native, Parameter, Table, Term
from ...call.together import Together
from ...errors import full_name
from ...memory.buffers import Buffer
from ...parameters import array, number
from ...parameters.handle import Handle
from ..driver import PER_THREAD
from ..memory.allocations import DeviceMemory, allocated
from ..memory.staging import copied, temporary
from ..operands import device_sized
from ..parameters.stream import Stream
from ..rules import OnDevice, OnHandle, OnStream
from ..streams.addresses import address_in
from ..streams.captures import capture_of, hold_in_graph, is_capturing

T = TypeVar("T")

WORKSPACE_ALIGNMENT = 256
_MOST_WORKSPACES = 4  # that a plan keeps; on further streams it allocates in stream order
_MOST_READY = 256


class Slot(Protocol):
    """The place of one array, or of one number, among a plan's arguments."""

    name: str
    written: bool

    @property
    def nbytes(self) -> int:
        """On the device; zero for a number."""

    def find(self, value: Any) -> Buffer: ...


class Executing(NoNewAttributes):
    """The base of a plan. A captured graph keeps its `_anchor`, and a workspace of its own."""

    workspace_size: int
    """The bytes that `execute` needs."""

    _slots: Sequence[Slot]

    def __init__(self, anchor: Object, lock: threading.Lock) -> None:
        self._anchor, self._lock = anchor, lock
        self._workspaces: dict[object, DeviceMemory] = {}  # by stream
        self._of_capture: dict[int, DeviceMemory] = {}  # likewise, in the latest capture
        self._capture = 0
        self._ready: dict[object, Any] = {}  # what was prepared, by the arrays' addresses

    def _run(self, stream: int, values: tuple[Any, ...], room: int, size: int, more: Any) -> None:
        """`values` has each array's address, and each number as it was given."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{full_name(type(self))} {', '.join(map(str, getattr(self, '_slots', ())))}>"

    def _works_in_place(self, position: int) -> bool:
        """Whether that input may be an output as it is, so that it needs no copy."""
        return False

    def _run_apart(self, stream: int, values: tuple[Any, ...], *others: Any) -> None:
        """An input that is an output too is copied first."""
        slots, apart = self._slots, list(values)
        outputs = {value for slot, value in zip(slots, values, strict=True) if slot.written}
        with ExitStack() as copies:
            for position, (slot, value) in enumerate(zip(slots, values, strict=True)):
                is_input = slot.nbytes and not slot.written
                if is_input and value in outputs and not self._works_in_place(position):
                    other = copies.enter_context(copied(Buffer(value), slot.nbytes, stream, False))
                    apart[position] = other.address
            self._run(stream, tuple(apart), *others)

    def _remember(self, key: object, prepared: T) -> T:
        """`prepared` must hold no array."""
        if len(self._ready) >= _MOST_READY:
            self._ready.clear()
        self._ready[key] = prepared
        return prepared

    def _own_workspace(self, stream: int, is_captured: bool) -> DeviceMemory | None:
        kept: dict[Any, DeviceMemory] = self._workspaces
        if is_captured:
            if (capture := capture_of(stream)) != self._capture:
                self._capture, self._of_capture = capture, {}
            kept = self._of_capture
        key = stream if stream != PER_THREAD else threading.current_thread()
        if (memory := kept.get(key)) is None or memory._size() < self.workspace_size:
            if memory is None and len(kept) >= _MOST_WORKSPACES and not is_captured:
                return None
            memory = kept[key] = allocated(self.workspace_size)
            hold_in_graph(stream, [memory])
        return memory


class _Launcher:
    @staticmethod
    def launch(
        plan: Any, more: Any, stream: Any, is_captured: bool, room: int, size: int, *values: Any
    ) -> None:
        if stream is None:
            stream = plan._handle._queue.last or 0
        addresses = [each for each in values if type(each) is int]
        run = plan._run if len({*addresses}) == len(addresses) else plan._run_apart
        with plan._lock:
            if room or not (size := plan.workspace_size):
                skipped = -room % WORKSPACE_ALIGNMENT
                run(stream, values, room + skipped, max(size - skipped, 0), more)
            elif memory := plan._own_workspace(stream, is_captured):
                run(stream, values, memory._resource.address, size, more)
            else:
                with temporary(size, stream, zeroed=False) as other:
                    run(stream, values, other.address, size, more)


class _AsItIs(Parameter):
    replaces = True

    def convert(self) -> Term:
        return None

    def native(self) -> Native | None:
        return Native("object")


class _Held(Handle):
    is_passed = False

    def convert(self) -> Term:
        return Apply(handle, self.name, repr(f"the {self.name}"), f"type({self.name})")


class _Stream(Stream):
    def argument(self) -> Term:
        return Apply(address_in, "STREAM")


class _IsCaptured(base_kinds.Passed):
    """The C module leaves each call that is to Python."""

    def argument(self) -> Term:
        return Apply(_is_captured, "STREAM")


def _is_captured(stream: Any) -> bool:
    return bool(stream) and is_capturing(stream)


def _workspace(value: Any, plan: Executing, anchor: Object) -> Buffer:
    found = device_sized(value, "workspace", written=True)
    if value is not None and found.size < plan.workspace_size:
        raise ValueError(f"workspace has {found.size} bytes, but {plan.workspace_size} are needed")
    return found


class _Array(array.Memory):
    """The anchor is an input so that its version tells one plan's checks from another's."""

    def __init__(self, find: Callable[..., Buffer], written: bool, *position: int) -> None:
        super().__init__(written, text=False)
        self.find, self.position = find, position
        self.label = f"plan._slots[{position[0]}].name" if position else repr("workspace")

    def uses(self) -> Term:
        return [[self.label, self.converted, self.written]]

    def convert(self) -> Term:
        return Apply(self.find, self.name, "plan", "anchor", *self.position)

    def argument(self) -> Term:
        return f"{self.converted}.address"

    def native(self) -> Native | None:
        return Native("array", flags=("device", "shaped", *["aligned"] * len(self.position)))


def _in_slot(value: Any, plan: Executing, anchor: Object, position: int) -> Buffer:
    return plan._slots[position].find(value)


class _Size(number.Number):
    def argument(self) -> Term:
        return self.name


def _in_place(plan: Executing, anchor: Object) -> InPlace:
    outputs = dict.fromkeys(each.name for each in plan._slots if each.written)
    return {each.name: outputs for each in plan._slots if not each.written}


class _Together(Together):
    def _in_place(self) -> Term:
        return Apply(_in_place, "plan", "anchor")


def plan_call(
    slots: Sequence[Slot], are_numbers: Sequence[bool], on_handle: bool = False
) -> Callable[..., None]:
    """It takes the plan, anything for its `_run`, a stream (or its handle and None), the
    workspace, the anchor, and then the arrays and numbers.
    """
    pairs = zip(slots, are_numbers, strict=True)
    return _executor(tuple(None if is_number else e.written for e, is_number in pairs), on_handle)


@cache
def _executor(written: tuple[bool | None, ...], on_handle: bool) -> Callable[..., None]:
    values = {
        f"a{i}": _AsItIs() if each is None else _Array(_in_slot, each, i)
        for i, each in enumerate(written)
    }
    arrays = "workspace", *(name for name, kind in values.items() if isinstance(kind, _Array))
    queue: Mapping[str, Parameter] = {"stream": _Stream(chosen=True)}
    if on_handle:
        queue = {"handle": _Held(Object), "stream": _AsItIs()}
    table = Table(
        plan=_AsItIs(),
        more=_AsItIs(),
        **queue,
        is_captured=_IsCaptured(value="None"),
        workspace=_Array(_workspace, True),
        size=_Size("u64", value="_workspace.size"),
        anchor=_Held(Object),
        **values,
    ).where(
        _Together(*arrays, disjoint=True),
        OnDevice("handle" if on_handle else None),
        OnHandle("handle", *arrays) if on_handle else OnStream("stream", *arrays),
    )
    return executor(table, Target("execute", _Launcher, "launch", takes_words=True))
