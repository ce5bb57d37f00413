"""Whether an array has the shape that a call takes it to have, and that of its counterpart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import prod
from typing import TypeAlias

from ..memory.buffers import Buffer
from ..memory.elements import element_in, stands_for
from .access_patterns import Reach, follows_axes, is_within

Axes: TypeAlias = list[tuple[int, int]]

_MOST_SUITED = 16
_BYTES = "int8", "uint8"


def _long(axes: Iterable[tuple[int, int]]) -> Axes:
    """Without the axes of length one, whose steps mean nothing."""
    return [(count, step) for count, step in axes if count != 1]


def _axes(found: Buffer) -> Axes:
    return _long(zip(found.shape or (), found.strides, strict=True))


def _counts(axes: Axes) -> list[int]:
    return [count for count, _ in axes]


def _shown(found: Buffer) -> str:
    strides = tuple(step // (found.itemsize or 1) for step in found.strides)
    return f"shape {tuple(found.shape or ())} and strides {strides}"


def check_pattern(found: Buffer, name: str, needed: int, element: str | None = None) -> None:
    """For an array that is long enough: `needed` must not leave it, nor mean another shape."""
    if not isinstance(needed, Reach):
        return _check_within(found, name, Reach.of(needed)) if needed > 0 else None
    is_storage = element_in(found) in (*_BYTES, None) and found.element != element
    is_storage |= element is None and found.itemsize == 1
    if (arrangement := (found.shape, found._strides, found.nbytes, is_storage)) in needed.suited:
        return
    _check_within(found, name, needed)
    if not is_storage and found.nbytes and len(_axes(found)) > 1:
        (_check_tensor if needed.is_tensor else _check_matrix)(found, name, needed)
    if len(needed.suited) >= _MOST_SUITED:
        needed.suited.clear()
    needed.suited.add(arrangement)


def _check_within(found: Buffer, name: str, needed: Reach) -> None:
    if needed.lowest < 0:
        raise ValueError(f"the call would reach {-needed.lowest} bytes before the start of {name}")
    if not found.dense and not is_within(found, needed):
        raise ValueError(
            f"{name} has {_shown(found)}, so the call would touch memory that is not part of it"
        )


def _joined(axes: Axes) -> Axes:
    """As `reshape` could join them with no copy."""
    joined: Axes = []
    for count, step in axes:
        is_next = joined and joined[-1][1] == count * step
        joined.append((count * joined.pop()[0] if is_next else count, step))
    return joined


def _is_storage(found: Buffer, needed: Reach, used: Axes) -> bool:
    """For an array of another rank. `used` starts with the innermost axis."""
    own = _axes(found)
    if found.is_contiguous:  # unless it is plainly a batch of the matrix's transposes
        inner = _counts(own[-2:])
        return _counts(used)[:2] != inner or inner[0] == inner[1]
    only_joins = {step for _, step in used} <= {step for _, step in own}
    return only_joins or follows_axes(_joined(own), found.itemsize, needed)


def _check_tensor(found: Buffer, name: str, needed: Reach) -> None:
    """Its axes may be in another order than the description's, as (N, H, W, C) are for NHWC."""
    own, used = _axes(found), _long(needed.axes)
    has_gaps, is_whole = prod(_counts(used)) * needed.run != needed, needed == found.nbytes
    follows = follows_axes(own, found.itemsize, needed)
    if len(own) == len(used):
        is_rearranged = _counts(own) == _counts(used) and found.itemsize == needed.run
        suits = follows and (is_whole or has_gaps) and (not is_rearranged or own == used)
    else:
        is_larger = len(found.shape or ()) == len(needed.axes) and not is_whole
        suits = follows or _is_storage(found, needed, sorted(used, key=lambda axis: axis[1]))
        suits &= not is_larger or (has_gaps and follows)
    if not suits:
        shape, strides = zip(*((n, step // needed.run) for n, step in needed.axes), strict=True)
        raise ValueError(
            f"{name} has {_shown(found)}, but is described by shape {shape} and strides {strides}; "
            "describe it as it is, or give a flat array"
        )


def _check_matrix(found: Buffer, name: str, needed: Reach) -> None:
    """Of a matrix, or a batch of them. It may be a part of the array, or that part's transpose."""
    size, own = found.itemsize, _axes(found)
    used = [each for each in _long([(-(-needed.run // size), size), *needed.axes]) if each[1]]
    has_its_rank = len(own) == len(used) or len(found.shape or ()) == 1 + len(needed.axes)
    batches = (_joined(own[:-last]) + own[-last:] for last in (1, 2))  # with their axes joined
    if len(used) < 2 or any(follows_axes(each, size, needed) for each in (own, *batches)):
        return
    if not has_its_rank and _is_storage(found, needed, used):
        return
    steps = " in ".join(f"{count} runs that start {step // size} apart" for count, step in used[1:])
    remedy = "give its own strides, or a flat array"
    (rows, down), (columns, across) = own[-2:]
    if _counts(used)[:2] == [rows, columns] and across == size:
        remedy = (
            f"it is row-major, so pass it as its {columns} by {rows} transpose with a leading "
            f"dimension of {down // size}, or give a column-major copy: `a.mT.contiguous().mT`"
        )
    raise ValueError(
        f"{name} has {_shown(found)}, but the call takes {used[0][0]} elements in each of {steps}; "
        f"{remedy}"
    )


def _is_in_other_order(ours: Buffer, theirs: Buffer) -> bool:
    """Their first lengths may differ, and one may have further axes in front."""
    if ours.is_contiguous and theirs.is_contiguous:
        return False
    first, second = sorted((_axes(ours), _axes(theirs)), key=len)
    start, second = len(first) == len(second), second[len(second) - len(first) :]
    if len(first) < 2 or _counts(first)[start:] != _counts(second)[start:]:
        return False
    for each in (ours, theirs):  # one row, column or diagonal is the same in any order
        run = each.needed.run if isinstance(each.needed, Reach) else each.needed
        shortest = min(_axes(each), key=lambda axis: axis[1])[0] * each.itemsize
        if run <= each.itemsize or 0 < each.needed <= shortest:
            return False
    orders = (
        sorted(range(len(e)), key=[step for _, step in e].__getitem__) for e in (first, second)
    )
    return next(orders) != next(orders)


def check_order(sides: Mapping[str, Buffer | None]) -> None:
    """Two arrays that are taken element by element, as they lie in memory."""
    if len(sides) == 2:
        (first, ours), (second, theirs) = sides.items()
        if ours is not None and theirs is not None and _is_in_other_order(ours, theirs):
            raise ValueError(
                f"{first} has {_shown(ours)}, but {second} has {_shown(theirs)}; "
                "give both the same order in memory"
            )


def compare_sides(sides: Mapping[str, Buffer | None]) -> None:
    """A copy moves bytes, so its two arrays must have one order and one element type."""
    if len(sides) != 2:
        return
    check_order(sides)
    (first, one), (second, other) = sides.items()
    ours, theirs = one and element_in(one), other and element_in(other)
    if ours and theirs and ours != theirs:
        if not (stands_for(ours, theirs) or stands_for(theirs, ours)):
            raise ValueError(
                f"{first} has {ours} elements, but {second} has {theirs}, and a copy converts "
                "nothing; to copy the bits, view one as bytes"
            )
