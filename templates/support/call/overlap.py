"""Whether the bytes that a call writes are among those that it reads, or writes elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from math import gcd
from operator import itemgetter
from typing import TypeAlias

from ..memory.buffers import MOST_REMEMBERED, Buffer, Use
from .access_patterns import Reach

Terms: TypeAlias = tuple[tuple[int, int], ...]  # each a step, and the most times that it is taken
# By an argument's name: the outputs that it may be, each with the offset at which it may start.
# With no offset, the two must have the same elements. None is an argument that is not read.
InPlace: TypeAlias = Mapping[str, Mapping[str, int | None] | None]

_MOST_TRIES = 100_000
_START = itemgetter(0)


@lru_cache(MOST_REMEMBERED)
def _adds_up(total: int, terms: Terms) -> bool:
    """Whether some multiples of the steps make `total`. Past so many tries, they are taken to."""
    joined: dict[int, int] = {}
    for step, most in terms:
        joined[step] = joined.get(step, 0) + most
    steps = sorted((step, most) for step, most in joined.items() if step and most)
    pending = [(total, len(steps))]
    for _ in range(_MOST_TRIES):
        if not pending:
            return False
        left, count = pending.pop()
        if not left:
            return True
        if count and not left % gcd(*(step for step, _ in steps[:count])):
            step, most = steps[count - 1]
            rest = sum(each * times for each, times in steps[: count - 1])
            choices = range(max(-((rest - left) // step), 0), min(left // step, most) + 1)
            # If one step and a run are left, only the remainder by that step matters.
            is_last = count == 2 or (count == 3 and steps[0][0] == 1)
            choices = choices[: steps[count - 2][0]] if is_last else choices
            pending += ((left - times * step, count - 1) for times in choices[:_MOST_TRIES])
    return True


def _terms(needed: Reach) -> Terms:
    return (1, needed.run - 1), *((abs(step), count - 1) for count, step in needed.axes)


def _share(first: Buffer, second: Buffer) -> bool:
    """The one is walked from its start, and the other back from its end."""
    ours, theirs = Reach.of(first.needed), Reach.of(second.needed)
    distance = second.address + int(theirs) - 1 - first.address - ours.lowest
    return _adds_up(distance, _terms(ours) + _terms(theirs))


@lru_cache(MOST_REMEMBERED)
def _repeats(run: int, axes: tuple[tuple[int, int], ...]) -> bool:
    """Whether it meets itself: whether a move along one axis can be undone along the inner ones."""
    inner = [(1, run - 1)]
    for step, most in sorted((abs(step), count - 1) for count, step in axes if count > 1):
        back = sum(each * times for each, times in inner)
        both_ways = tuple((each, 2 * times) for each, times in inner)
        if step <= back and _adds_up(back - step, (*both_ways, (step, most - 1))):
            return True
        inner.append((step, most))
    return False


def _walk(needed: int) -> list[tuple[int, int]]:
    """The order in which its bytes are taken."""
    pattern = Reach.of(needed)
    walk = [(pattern.run, 1)]
    for count, step in pattern.axes[:: -1 if pattern.is_tensor else 1]:
        if step == walk[-1][0] * walk[-1][1]:
            walk[-1] = walk[-1][0] * count, walk[-1][1]
        elif count > 1:
            walk.append((count, step))
    return [*walk, (pattern.start, 0)]


def _is_in_place(use: Use, output: Use, in_place: InPlace) -> bool:
    """The members of a list go by its name."""
    (name, _, position), (other, _, place) = (each[0].partition("[") for each in (use, output))
    if (outputs := in_place.get(name, {})) is None:
        return True
    if other not in outputs or position != place:
        return False
    if (offset := outputs[other]) is not None:
        return use[1].address == output[1].address + offset
    return use[1].address == output[1].address and _walk(use[1].needed) == _walk(output[1].needed)


def _check_pair(first: Use, second: Use, in_place: Callable[[], InPlace]) -> None:
    output, other = (first, second) if first[2] else (second, first)
    if output[2] and _share(output[1], other[1]):
        allowed = in_place()
        if not (_is_in_place(other, output, allowed) or _is_in_place(output, other, allowed)):
            raise ValueError(
                f"{output[0]} is written, but shares memory with {other[0]}; "
                "give it memory of its own"
            )


def check_apart(uses: Iterable[Use], in_place: Callable[[], InPlace] = dict) -> None:
    """Of the arrays whose extent is known. A bare address is not among them."""
    spans: list[tuple[int, int, Use]] = []
    for use in uses:
        name, found, written = use
        if (needed := found.needed) > 0 and found.nbytes is not None:
            if written and type(needed) is Reach and _repeats(needed.run, needed.axes):
                raise ValueError(f"the call would write some elements of {name} more than once")
            spans.append((found.address, found.address + int(needed), use))
    spans.sort(key=_START)
    furthest = 0
    earlier: list[tuple[int, Use]] = []
    for start, end, use in spans:
        if start < furthest:
            earlier = [each for each in earlier if each[0] > start]
            for _, other in earlier:
                _check_pair(use, other, in_place)
        earlier.append((end, use))
        furthest = end if end > furthest else furthest
