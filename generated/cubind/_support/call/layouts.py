"""Which bytes a call touches, and whether those are all part of the array that it was given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import Array
from functools import lru_cache
from itertools import islice, product, repeat
from operator import index
from typing import Any, TypeAlias

from ..c.buffers import MOST_REMEMBERED, Buffer

Axes: TypeAlias = tuple[tuple[int, int], ...]  # each a count, and the step between

# Looking at each run is for patterns that do not follow the array's own axes, which are rare.
_MOST_RUNS = 100_000
_MOST_SUITED = 16


class Reach(int):
    """How far a pattern of runs reaches. It is a number that remembers the pattern.

    Multiplying it changes its unit, and adding to it moves its start.
    """

    start: int
    run: int
    axes: Axes
    is_tensor: bool  # the runs are its elements, and the axes its own
    suited: set[object]  # the arrangements of arrays that it has been found to suit

    def __mul__(self, unit: Any) -> int:
        return _scaled(self.run, self.axes, self.start, index(unit))

    def __add__(self, offset: Any) -> int:
        return reach(self.run, self.axes, self.start + index(offset))

    __rmul__, __radd__ = __mul__, __add__


@lru_cache(MOST_REMEMBERED)
def reach(run: int, axes: Axes, start: int = 0, is_tensor: bool = False) -> int:
    """A plain zero for an empty pattern."""
    if run <= 0 or any(count <= 0 for count, _ in axes):
        return 0
    end = start + run
    for count, step in axes:
        end += (count - 1) * max(step, 0)
    found = Reach(end)
    found.start, found.run, found.axes = start, run, axes
    found.is_tensor, found.suited = is_tensor, set()
    return found


@lru_cache(MOST_REMEMBERED)
def _scaled(run: int, axes: Axes, start: int, unit: int) -> int:
    return reach(run * unit, tuple((count, step * unit) for count, step in axes), start * unit)


def _repeated(run: Any, axes: Axes) -> int:
    if isinstance(run, Reach):
        return reach(run.run, run.axes + axes, run.start)
    return reach(index(run), axes)


def strided(run: Any, count: Any, step: Any) -> int:
    """`count` runs that start `step` apart. Sequences of counts and steps make several axes.

    A negative step covers the same place from the other end, as an increment does in BLAS.
    """
    if type(run) is type(count) is type(step) is int:
        if step == run or count == 1:
            return run * count if run > 0 and count > 0 else 0
        return reach(run, ((count, abs(step)),))
    if hasattr(count, "__len__"):
        steps = step[:] if isinstance(step, Array) else step  # which is slow to iterate over
        return _repeated(run, tuple(zip(map(index, count), map(index, steps), strict=True)))
    return _repeated(run, ((index(count), abs(index(step))),))


def batched(run: Any, count: Any, step: Any) -> int:
    """As `strided`, but a negative step walks backwards from the start."""
    return (
        strided(run, count, step) if step >= 0 else _repeated(run, ((index(count), index(step)),))
    )


def grouped(sizes: Any, transposed: Any, rows: Any, columns: Any, steps: Any) -> Iterator[int]:
    """The reach of each column-major matrix in some groups. Each argument has an entry a group."""
    groups = zip(sizes, transposed or repeat(0), rows, columns, steps, strict=False)
    for size, flip, m, n, step in groups:
        yield from repeat(strided(n, m, step) if flip else strided(m, n, step), size)


def tensor(itemsize: int, dims: Sequence[int], strides: Sequence[int]) -> int:
    """The bytes of a tensor, whose strides are in elements."""
    axes = tuple((n, s * itemsize) for n, s in zip(dims, strides, strict=True))
    return reach(itemsize, axes, 0, True)


def _merged(run: int, axes: Iterable[tuple[int, int]]) -> tuple[int, list[tuple[int, int]]]:
    """The same bytes, as a run that is as long as can be and axes of growing step."""
    merged: list[tuple[int, int]] = []
    for step, count in sorted((step, count) for count, step in axes if count > 1 and step):
        if not merged and step <= run:
            run += (count - 1) * step
        elif merged and step == merged[-1][0] * merged[-1][1]:
            merged[-1] = merged[-1][0] * count, merged[-1][1]
        else:
            merged.append((count, step))
    return run, merged


def _position(offset: int, axes: list[tuple[int, int]]) -> list[int]:
    """An index on each axis, from the outermost in, and then what is left."""
    digits = []
    for _, step in reversed(axes):
        digit, offset = divmod(offset, step)
        digits.append(digit)
    return [*digits, offset]


def _is_within(found: Buffer, start: int, run: int, axes: Axes) -> bool:
    width, own = _merged(found.itemsize, zip(found.shape or (), found.strides, strict=True))
    extent = width
    for count, step in own:
        if step < extent:  # the array's elements overlap, so an offset has no one position
            return True
        extent += (count - 1) * step
    run, touched = _merged(run, axes)
    limits = [*(count - 1 for count, _ in reversed(own)), width - run]

    def fits(position: Iterable[int]) -> bool:
        return all(digit <= limit for digit, limit in zip(position, limits, strict=True))

    furthest = _position(start, own)
    for count, step in touched:
        furthest = [
            a + (count - 1) * b for a, b in zip(furthest, _position(step, own), strict=True)
        ]
    if fits(furthest):
        return True
    starts = (range(0, min(count, _MOST_RUNS) * step, step) for count, step in reversed(touched))
    offsets = (start + sum(each) for each in islice(product(*starts), _MOST_RUNS))
    last = start + sum((count - 1) * step for count, step in touched)
    return fits(_position(last, own)) and all(fits(_position(each, own)) for each in offsets)


def _long(axes: Iterable[tuple[int, int]], itemsize: int) -> list[tuple[int, int]]:
    """With steps in elements, and without the axes of length one, whose steps mean nothing."""
    return [(count, step // itemsize) for count, step in axes if count != 1]


def _axes(found: Buffer) -> list[tuple[int, int]]:
    return _long(zip(found.shape or (), found.strides, strict=True), found.itemsize or 1)


def _is_rearranged(ours: list[tuple[int, int]], theirs: list[tuple[int, int]]) -> bool:
    return ours != theirs and [count for count, _ in ours] == [count for count, _ in theirs]


def _shown(found: Buffer) -> str:
    strides = tuple(step // (found.itemsize or 1) for step in found.strides)
    return f"shape {tuple(found.shape or ())} and strides {strides}"


def check_pattern(found: Buffer, name: str, needed: int) -> None:
    """For an array that is long enough: `needed` must not leave it, nor mean another order."""
    if not isinstance(needed, Reach):
        _check_suits(found, name, needed)
    elif (arrangement := (found.shape, found._strides, found.nbytes)) not in needed.suited:
        if len(needed.suited) >= _MOST_SUITED:
            needed.suited.clear()
        _check_suits(found, name, needed)
        needed.suited.add(arrangement)


def _check_suits(found: Buffer, name: str, needed: int) -> None:
    axes: Axes = ()
    start, run = 0, int(needed)
    if isinstance(needed, Reach):
        start, run, axes = needed.start, needed.run, needed.axes
    if (lowest := start + sum((count - 1) * step for count, step in axes if step < 0)) < 0:
        raise ValueError(f"the call would reach {-lowest} bytes before the start of {name}")
    forwards = tuple((count, abs(step)) for count, step in axes)
    if not found.dense and run > 0 and not _is_within(found, lowest, run, forwards):
        raise ValueError(
            f"{name} has {_shown(found)}, so the call would touch memory that is not part of it"
        )
    if isinstance(needed, Reach) and needed.is_tensor and found.shape and found.nbytes:
        is_storage = len(found.shape) != len(axes) and found.is_contiguous
        if not is_storage and _is_rearranged(_axes(found), _long(axes, run)):
            strides = tuple(step // run for _, step in axes)
            raise ValueError(f"{name} has {_shown(found)}, but is described by strides {strides}")


def compare_sides(sides: Mapping[str, Buffer | None]) -> None:
    """A copy moves bytes, so two arrays of one shape must have them in one order."""
    if len(sides) == 2:
        (first, ours), (second, theirs) = sides.items()
        if ours is None or theirs is None:
            return
        if not (ours.is_contiguous and theirs.is_contiguous) and ours.dense and theirs.dense:
            if _is_rearranged(_axes(ours), _axes(theirs)):
                raise ValueError(f"{first} has {_shown(ours)}, but {second} has {_shown(theirs)}")
