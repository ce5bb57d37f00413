"""Runs a plan on addresses, and on arrays that it cannot take as they lie, through copies."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import Any, NamedTuple

from .._support import call
from .._support.cuda.kernels.elementwise import UNITS, Elementwise, Operand
from .._support.cuda.memory.staging import clear
from .._support.cuda.plans.executing import WORKSPACE_ALIGNMENT
from .._support.cuda.plans.expected import long_axes
from .._support.memory.buffers import as_pointer
from .._support.memory.elements import ITEMSIZES, encode
from ._operator import Layout, Run


class Executed:
    """A GraphPlan or a MatmulPlan, without its checks: the cache has compared the layouts."""

    def __init__(self, plan: Any) -> None:
        self._plan, self._more = plan, getattr(plan, "_usual_scales", None)
        self.workspace_size: int = plan.workspace_size

    def __call__(self, stream: int, values: tuple[Any, ...], workspace: int) -> None:
        skipped = -workspace % WORKSPACE_ALIGNMENT
        with self._plan._lock:
            size = self.workspace_size - skipped
            self._plan._run(stream, values, workspace + skipped, size, self._more)


class Move(NamedTuple):
    """An array or a number, of which a run gets a copy in the workspace."""

    given: Layout | type
    planned: Layout  # it may be longer on any axis
    is_result: bool = False
    is_zeroed: bool = False  # where it is longer
    nbytes: int = 0  # if it needs more than its layout


def move(given: Layout | type, planned: Layout, **how: Any) -> Move | None:
    """None if there is no need."""
    is_same = isinstance(given, Layout) and given.shape == planned.shape and given.is_like(planned)
    return None if is_same and not how.get("nbytes") else Move(given, planned, **how)


def _in_words(shape: tuple[int, ...], *layouts: Layout) -> Elementwise:
    """Copies as many as 16 bytes at a time."""
    size, count = ITEMSIZES[layouts[0].element], 1
    if shape and all(each.strides[-1] == 1 for each in layouts):
        steps = (step for e in layouts for _, step in long_axes(shape[:-1], e.strides[:-1]))
        count = gcd(shape[-1], *steps, *(each.alignment // size for each in layouts))
    operands = []
    for name, each in zip("yx", layouts, strict=True):
        strides = (*(e // count for e in each.strides[:-1]), 1) if count > 1 else each.strides
        operands.append(Operand(name, UNITS[size * count], strides))
    return Elementwise((*shape[:-1], shape[-1] // count) if shape else (), operands, "y = x;")


def _copier(move: Move) -> Elementwise:
    given, planned = move.given, move.planned
    if not isinstance(given, Layout):
        operands = Operand("y", planned.element, planned.strides), Operand(
            "x", planned.element, None
        )
        return Elementwise(planned.shape, operands, "y = x;")
    target, source = (given, planned) if move.is_result else (planned, given)
    if target.element == source.element:
        return _in_words(given.shape, target, source)
    body = "y = float(x);" if "float" in target.element + source.element else "y = x;"
    if target.element == "int32" and source.element in ("int64", "uint32", "uint64"):
        body = "y = x > 0x7fffffff ? 0x7fffffffLL : max(int64(x), -0x80000000LL);"
    sides = ("y", target), ("x", source)
    return Elementwise(given.shape, [Operand(k, e.element, e.strides) for k, e in sides], body)


class _Staged:
    def __init__(self, run: Run, moves: Sequence[Move | None]) -> None:
        self._run, self._steps, end = run, [], 0
        for position, each in enumerate(moves):
            if each is not None:
                nbytes, kernel = each.nbytes or each.planned.nbytes, _copier(each)
                kernel.function  # noqa: B018  (it is loaded now, and not during a capture)
                self._steps.append((position, each, end, nbytes, kernel))
                end += nbytes + -nbytes % WORKSPACE_ALIGNMENT
        self._end = end
        self.workspace_size = end + run.workspace_size + WORKSPACE_ALIGNMENT

    def __call__(self, stream: int, values: tuple[Any, ...], workspace: int) -> None:
        start, moved = workspace + -workspace % WORKSPACE_ALIGNMENT, list(values)
        for position, each, offset, nbytes, kernel in self._steps:
            source, moved[position] = values[position], start + offset
            if each.is_zeroed:
                clear(start + offset, nbytes, stream)
            if not isinstance(each.given, Layout):
                number = call.host(encode(source, "a number", each.planned.element), "")
                source = number.address
            if not each.is_result:
                kernel(as_pointer(stream), start + offset, source)
        self._run(stream, tuple(moved), start + self._end)
        for position, each, offset, _, kernel in self._steps:
            if each.is_result:
                kernel(as_pointer(stream), values[position], start + offset)


def staged(run: Run, moves: Sequence[Move | None]) -> Run:
    """`moves` has an entry for each value, as far as the last one that moves."""
    return _Staged(run, moves) if any(moves) else run


class Extended:
    """Passes further numbers, before the last `count` values."""

    def __init__(self, run: Run, numbers: Sequence[int], count: int) -> None:
        self._run, self._numbers, self._count = run, tuple(numbers), count
        self.workspace_size = run.workspace_size

    def __call__(self, stream: int, values: tuple[Any, ...], workspace: int) -> None:
        at = len(values) - self._count
        self._run(stream, values[:at] + self._numbers + values[at:], workspace)
