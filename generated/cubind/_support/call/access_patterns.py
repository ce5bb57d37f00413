"""Which bytes a call touches, and whether those are all part of the array that it was given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from ctypes import Array
from functools import lru_cache
from itertools import islice, product, repeat
from operator import index, le
from typing import Any, TypeAlias

from ..memory.buffers import MOST_REMEMBERED, Buffer

Axes: TypeAlias = tuple[tuple[int, int], ...]  # each a count, and the step between

# Looking at each run is for patterns that do not follow the array's own axes, which are rare.
_MOST_RUNS = 100_000


class Reach(int):
    """How far a pattern of runs reaches. It is a number that remembers the pattern.

    Multiplying it changes its unit, and adding to it moves its start.
    """

    start: int
    run: int
    axes: Axes
    is_tensor: bool  # the runs are its elements, and the axes its own
    suited: set[object]  # the arrangements of arrays that it has been found to suit

    @staticmethod
    def of(needed: int) -> Reach:
        """A plain number, which must be positive, is one run."""
        return needed if isinstance(needed, Reach) else reach(index(needed), ())  # type: ignore[return-value]

    @property
    def lowest(self) -> int:
        return self.start + sum((count - 1) * step for count, step in self.axes if step < 0)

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
        if step == run == 1 or count == 1:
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


def _extremes(needed: Reach, own: list[tuple[int, int]]) -> list[int]:
    """The furthest index on each of an array's axes, if the pattern follows those."""
    furthest = _position(needed.lowest, own)
    for count, step in needed.axes:
        along = _position(abs(step), own)
        furthest = [a + (count - 1) * b for a, b in zip(furthest, along, strict=True)]
    return furthest


def _has_repeats(width: int, own: list[tuple[int, int]]) -> bool:
    """If an array's elements overlap, an offset has no one position."""
    for count, step in own:
        if step < width:
            return True
        width += (count - 1) * step
    return False


def follows_axes(axes: Iterable[tuple[int, int]], width: int, needed: Reach) -> bool:
    """Whether a pattern is a block of such an array, in which no row runs on into the next."""
    own = sorted(axes, key=lambda axis: axis[1])
    if _has_repeats(width, own):
        return True
    if own[0][1] == width:
        width *= own.pop(0)[0]
    limits = [*(count - 1 for count, _ in reversed(own)), width - needed.run]
    return all(map(le, _extremes(needed, own), limits))


def is_within(found: Buffer, needed: Reach) -> bool:
    """Whether each byte of a pattern is one of the array's."""
    width, own = _merged(found.itemsize, zip(found.shape or (), found.strides, strict=True))
    if _has_repeats(width, own):
        return True
    start = needed.lowest
    run, touched = _merged(needed.run, ((count, abs(step)) for count, step in needed.axes))
    limits = [*(count - 1 for count, _ in reversed(own)), width - run]

    def fits(position: Iterable[int]) -> bool:
        return all(map(le, position, limits))

    if fits(_extremes(Reach.of(reach(run, tuple(touched), start)), own)):
        return True
    starts = (range(0, min(count, _MOST_RUNS) * step, step) for count, step in reversed(touched))
    offsets = (start + sum(each) for each in islice(product(*starts), _MOST_RUNS))
    last = start + sum((count - 1) * step for count, step in touched)
    return fits(_position(last, own)) and all(fits(_position(each, own)) for each in offsets)
