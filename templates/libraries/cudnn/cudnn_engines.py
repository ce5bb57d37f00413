"""The engines that can run a graph of operations, or cuDNN's reasons why none can."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._support import call
from .._support.call import options
from . import Error
from ._functions import _package as cudnn
from ._functions import _symbols

_MOST_REASONS, _MOST_TEXT = 12, 1 << 18
# Each engine's refusal is a trace, whose first line has the cause.
_REFUSAL = re.compile(
    r'"engineId":(\d+).*\n\w+: CUDNN_STATUS_(\w+); Reason: (.*?)( at: true)?$', re.M
)


@dataclass(frozen=True)
class Choice:
    """Which engines will do."""

    modes: Sequence[cudnn.BackendHeurMode] | None = None
    max_workspace_size: int | None = None
    exclude: frozenset[int] = frozenset()  # numerical notes
    barred: frozenset[int] = frozenset()  # the numbers of engines
    forced: tuple[int, Mapping[str, int]] | None = None  # the only engine, with its knobs

    @classmethod
    def checked(cls, modes: Any, max_workspace_size: Any, exclude: Iterable[Any]) -> Choice:
        """Of a caller's options. No engine will do that narrows its inputs."""
        kinds, notes = cudnn.BackendHeurMode, cudnn.BackendNumericalNote
        if modes is not None:
            modes = [kinds(call.enum(each, "modes", kinds)) for each in modes]
        if max_workspace_size is not None:
            max_workspace_size = options.integer(max_workspace_size, "max_workspace_size", 0)
        excluded = (call.enum(each, "exclude", notes) for each in exclude)
        return cls(modes, max_workspace_size, frozenset([*excluded, notes.DOWN_CONVERT_INPUTS]))


def barred_engines(kinds: Sequence[str], modes: Collection[str]) -> frozenset[int]:
    """For operations of those classes, and pointwise modes.

    Of the engines for a convolution with a bias and ReLU, number 39 turns NaN into zero.
    """
    is_affected = "OperationConvolutionForward" in kinds and "RELU_FWD" in modes
    return frozenset([39] if is_affected else [])


def unsupported(message: str) -> Error:
    return Error(message, cudnn.Status.NOT_SUPPORTED, "cudnnBackendFinalize")


def naming_tf32(error: Exception) -> Error:
    """For a graph that could not be built with exact float32."""
    advice = "With tf32=True, engines that round float32 operands to TF32 may run it."
    return unsupported(f"{error}\n{advice}")


def _last_text() -> str:
    """Whole, for it has the refusals of all engines that the heuristics have asked."""
    text = call.characters(_MOST_TEXT)
    _symbols.cudnnGetLastErrorString(text, call.as_pointer(_MOST_TEXT))
    return call.decode(text.value)


def _refusals(text: str) -> list[str]:
    """An engine that is for another GPU or another kind of graph has the least to say."""
    found = sorted(_REFUSAL.findall(text), key=lambda each: "PATTERN" in each[1])
    causes = {cause: number for number, status, cause, _ in found if "ARCH_MISMATCH" not in status}
    return [f"engine {number}: {cause.strip()}" for cause, number in causes.items()]


def _reason(error: Error) -> str:
    return next(iter(_refusals(str(error))), str(error).partition("\n")[0])


def _forced(graph: Any, number: int, knobs: Mapping[str, int]) -> Any:
    backend, types = cudnn.backend, cudnn.BackendKnobType
    choices = [backend.KnobChoice(knob_type=types[k], knob_value=v) for k, v in knobs.items()]
    engine = backend.Engine(operation_graph=graph, global_index=number)
    return backend.EngineConfig(engine=engine, knob_choices=choices)


def _configs(graph: Any, choice: Choice, reasons: list[str]) -> Iterator[Any]:
    if choice.forced:
        yield _forced(graph, *choice.forced)
        return
    usual = cudnn.BackendHeurMode.A, cudnn.BackendHeurMode.FALLBACK
    for mode in usual if choice.modes is None else choice.modes:
        _last_text()  # which may be of an earlier graph
        try:
            offered = cudnn.backend.EngineHeuristics(operation_graph=graph, mode=mode).results
        except Error as error:
            reasons.append(_reason(error))
            continue
        refused = _last_text()
        yield from offered
        reasons += _refusals(refused)


def execution_plans(
    handle: cudnn.Handle, graph: Any, choice: Choice
) -> Iterator[cudnn.backend.ExecutionPlan]:
    """In the order of the heuristics. It raises if there is none."""
    reasons, is_found = list[str](), False
    exclude, max_workspace_size = choice.exclude, choice.max_workspace_size
    for config in _configs(graph, choice, reasons):
        try:
            if choice.barred and config.engine.global_index in choice.barred:
                reasons.append("an engine is known to be wrong for these operations")
                continue
            if exclude and (notes := set(config.engine.numerical_note).intersection(exclude)):
                reasons.append(f"an engine is excluded as {notes.pop().name}")
                continue
            plan = cudnn.backend.ExecutionPlan(handle=handle, engine_config=config)
        except Error as error:
            reasons.append(_reason(error))
            continue
        if max_workspace_size is not None and (plan.workspace_size or 0) > max_workspace_size:
            reasons.append(f"an engine needs a workspace of {plan.workspace_size} bytes")
            continue
        is_found = True
        yield plan
    if not is_found:
        distinct = list(dict.fromkeys(reasons))[:_MOST_REASONS]
        listed = "".join(f"\n  {each}" for each in distinct) or " its heuristics offer none"
        raise unsupported(f"cuDNN has no engine for these operations:{listed}")
