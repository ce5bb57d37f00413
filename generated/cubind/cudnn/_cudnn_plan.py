"""A graph that has been built: running it, timing its engines, and keeping it in a file."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count, islice
from typing import TYPE_CHECKING, Any, Self

from .._support import call, gpu
from .._support.call import options
from .._support.checksummed import read_json, write_json
from .._support.cuda.driver import capability, current_context, ensure_context, within
from .._support.cuda.plans.executing import plan_call
from .._support.cuda.plans.expected import Expected
from .._support.cuda.plans.planned import Planned, sparing_inputs, timed, trial_room, with_slack
from .._support.hints import PathLike
from ._cudnn_runs import RUNNERS, Runner
from ._cudnn_steps import Bindings, ByValue, Slot, Step
from ._functions import _package as cudnn
from ._functions import _table

_FORMAT = "cubind.cudnn.GraphPlan 2"


@_table("cudnnSetStream")
def _set_stream() -> call.Table:
    return call.words("handle", "stream")


class _Anchor(call.Object):
    """Holds what a plan's launches need, for as long as the plan or a captured graph has it."""

    _tag, _numbers = "graph plan", count(1)

    @classmethod
    def of(cls, runners: Sequence[Runner]) -> Self:
        made = cls._owning(next(cls._numbers), [lambda number, claim: None])
        call.keep(made, "steps", [each.objects for each in runners])
        return made


class Shared:
    """The handle that all of a context's plans use, since one takes long to make."""

    _of_context: dict[int, Shared] = {}

    def __init__(self) -> None:
        self.handle, self.lock = cudnn.Handle(), threading.Lock()
        self.context = ensure_context()

    @classmethod
    def here(cls) -> Shared:
        found = cls._of_context.get(current_context())
        if found is None or found.handle.closed:
            found = cls()
            cls._of_context[found.context] = found
        return found


class GraphPlan(Planned):
    """What `GraphBuilder.build` gives. It runs on any arrays that are laid out as planned."""

    if TYPE_CHECKING:
        _shared: Shared
        _slots: list[Slot]
        _steps: list[Step]
        _scratch_size: int
        _is_loaded: bool
        _call: Callable[..., None]
        _numbers: bool  # whether any input is one

    _is_pointwise = False  # it is one kernel, which reads only the element that it is to write

    def __init__(self) -> None:
        raise TypeError("a GraphPlan comes from GraphBuilder.build or GraphPlan.load")

    @classmethod
    def _of(
        cls, slots: list[Slot], scratch_size: int, steps: list[Step], is_loaded: bool = False
    ) -> Self:
        self = cls.__new__(cls)
        self._shared, self._slots, self._steps = Shared.here(), slots, steps
        self._scratch_size, self._is_loaded = scratch_size, is_loaded
        numbers = tuple(isinstance(each, ByValue) for each in slots)
        self._call, self._numbers = plan_call(slots, numbers), any(numbers)
        self._start([next(each.candidates()) for each in steps])
        return self

    def _start(self, runners: list[Runner]) -> None:
        Planned.__init__(self, self._shared.context, _Anchor.of(runners), self._shared.lock)
        self._runners, self.workspace_size = runners, with_slack(self._need(runners))

    def _works_in_place(self, position: int) -> bool:
        return self._is_pointwise

    def _need(self, runners: Sequence[Runner]) -> int:
        return self._scratch_size + max((each.workspace_size for each in runners), default=0)

    def _check_count(self, arrays: tuple[Any, ...]) -> None:
        if len(arrays) != len(self._slots):
            wanted = f"{len(self._slots)} arrays, its inputs and then its outputs"
            raise TypeError(f"the plan takes {wanted}, but got {len(arrays)}")

    def _prepare(self, runners: Sequence[Runner], given: Sequence[int], workspace: int) -> Any:
        rest = workspace + self._scratch_size
        return [
            (runner.run, runner.prepare(step.addresses(given, workspace), rest))
            for step, runner in zip(self._steps, runners, strict=True)
        ]

    def _launch(self, stream: int, prepared: Any) -> None:
        if (handle := self._shared.handle._resource).pointer is None:
            raise ValueError("the plan's context has been destroyed")
        _set_stream(handle.address, stream)
        for run, arguments in prepared:
            run(handle.address, stream, arguments)

    def _run(self, stream: int, values: tuple[Any, ...], room: int, size: int, more: Any) -> None:
        if self._numbers:
            pairs = zip(self._slots, values, strict=True)
            values = tuple(s.encoded(e) if isinstance(s, ByValue) else e for s, e in pairs)
        if (prepared := self._ready.get(key := (values, room))) is None:
            # The key keeps the numbers' bytes.
            given = [each if type(each) is int else call.host(each, "").address for each in values]
            prepared = self._remember(key, self._prepare(self._runners, given, room))
        self._launch(stream, prepared)

    def execute(
        self,
        *arrays: gpu.DeviceArray | float,
        workspace: gpu.Workspace = None,
        stream: gpu.StreamLike = None,
    ) -> None:
        """`arrays` are the inputs and then the outputs, each in the order of their declaration.

        Without a workspace the plan keeps one for each stream.
        """
        self._check_count(arrays)
        self._within(self._call, self, None, stream, workspace, self._anchor, *arrays)

    def _timed(self, stream: int, given: list[int], choices: list[list[Runner]]) -> list[float]:
        """Each choice has a runner for every step. The quickest is kept."""
        room = trial_room(max(map(self._need, choices)))
        trials = [(each, self._prepare(each, given, room.address)) for each in choices]
        results = timed(trials, lambda trial: self._launch(stream, trial[1]), stream)
        self._start(results[0][1][0])
        return [milliseconds for milliseconds, _ in results]

    def _tune(self, arrays: tuple[Any, ...], count: int, stream: int) -> list[float]:
        found = [slot.find(each) for slot, each in zip(self._slots, arrays, strict=True)]
        spared, times = sparing_inputs(self._slots, found), list[float]()
        given = [each.address for each in spared]
        for position, step in enumerate(self._steps):
            if len(others := list(islice(step.candidates(), count))) > 1:
                before, after = self._runners[:position], self._runners[position + 1 :]
                times = self._timed(stream, given, [[*before, each, *after] for each in others])
        return times or self._timed(stream, given, [self._runners])

    def tune(
        self, *arrays: gpu.DeviceArray | float, count: int = 8, stream: gpu.StreamLike = None
    ) -> list[float]:
        """Run the first `count` engines on these arrays, and keep the quickest.

        Returns their times in milliseconds, in rising order. No input changes.
        """
        if self._is_loaded:
            raise ValueError("a plan from a file has only its own engine; tune before you save")
        self._check_count(arrays)
        tune = partial(self._tune, arrays, options.integer(count, "count", 1))
        return self._tuning(tune, stream, arrays)

    def close(self) -> None:
        """Release the plan and its workspace, as soon as no captured graph uses them."""
        with self._lock:
            super().close()
            self._steps, self._runners, self._ready = [], [], {}

    def save(self, path: PathLike) -> None:
        """With its compiled kernels, for this version of cuDNN and this kind of GPU."""
        call.handle(self._anchor, "the plan", _Anchor)
        with within(self._context):
            steps = [
                {"bindings": vars(step.bindings), "kind": runner.kind, "runner": runner.saved()}
                for step, runner in zip(self._steps, self._runners, strict=True)
            ]
            content = {"for": _machine(), "scratch_size": self._scratch_size, "steps": steps}
        slots = [e.saved() if isinstance(e, Expected) else vars(e) for e in self._slots]
        write_json(path, _FORMAT, content | {"slots": slots})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """It has code for the GPU, so load only a file that you trust."""
        saved = read_json(path, _FORMAT, {"cubind.cudnn.GraphPlan 1": _from_format_1})
        handle = Shared.here().handle
        if saved["for"] != _machine():
            raise ValueError(f"the plan is for {saved['for']}, but this is {_machine()}")
        slots = [Expected.restored(e) if "shape" in e else ByValue(**e) for e in saved["slots"]]
        steps = [_restored_step(handle, **each) for each in saved["steps"]]
        return cls._of(slots, saved["scratch_size"], steps, is_loaded=True)


def _restored_step(handle: cudnn.Handle, bindings: Any, kind: str, runner: Any) -> Step:
    return Step(Bindings(**bindings), lambda: [RUNNERS[kind].restored(handle, runner)])


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It has one step: an engine, or a classic reduction whose tensors have no ids."""
    bindings, runner = dict(saved["bindings"]), saved["engine"]
    slots, scratch_size = bindings.pop("slots"), bindings.pop("scratch_size")
    if (kind := "engine" if isinstance(runner, str) else "reduction") == "reduction":
        bindings["given"] = list(enumerate(position for _, position in bindings["given"]))
    return {
        "for": saved["for"],
        "slots": [e if "shape" in e else {k: e[k] for k in ("name", "element")} for e in slots],
        "scratch_size": scratch_size,
        "steps": [{"bindings": bindings, "kind": kind, "runner": runner}],
    }


def _machine() -> str:
    return f"cuDNN {cudnn.get_version()} on compute capability {'{}.{}'.format(*capability())}"
