"""Works out cuFFT's description of a transform from its two arrays."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from operator import index
from typing import Any, NamedTuple

from .._support.cuda.plans.expected import Expected
from .._support.errors import wrong_type
from .._support.memory.elements import ITEMSIZES

_MOST_AXES = 3
_COMPLEX = {"float16": "complex32", "float32": "complex64", "float64": "complex128"}


class Side(NamedTuple):
    embed: list[int]
    stride: int
    distance: int


class Transform(NamedTuple):
    lengths: list[int]
    source: Side
    target: Side
    batch: int
    last: int  # the axis that a real transform halves


def _axes(axes: Any, rank: int) -> list[int]:
    given = range(rank) if axes is None else axes if hasattr(axes, "__len__") else [axes]
    if not all(hasattr(each, "__index__") for each in given):
        raise wrong_type("axes", "an integer or a sequence of them", axes)
    found = [index(each) % rank for each in given if -rank <= index(each) < rank]
    if len(set(found)) != len(given):
        raise ValueError(f"axes must be different axes of an array that has {rank}, not {axes}")
    if not 0 < len(found) <= _MOST_AXES:
        raise ValueError(f"cuFFT transforms 1 to {_MOST_AXES} axes, not {len(found)}; give `axes`")
    return found


def _whole(x: Expected, y: Expected) -> Expected:
    """The side that has the transform's lengths, which a half spectrum does not tell."""
    if x.element == y.element in _COMPLEX.values() or _COMPLEX.get(x.element) == y.element:
        return x
    if _COMPLEX.get(y.element) == x.element:
        return y
    raise ValueError(
        f"cuFFT has no transform from {x.element} to {y.element}; one array must be complex, and "
        "both of one precision"
    )


def _check_shapes(whole: Expected, other: Expected, last: int) -> None:
    shape = list(whole.shape)
    shape[last] = shape[last] if whole.element == other.element else shape[last] // 2 + 1
    if tuple(shape) != other.shape:
        raise ValueError(f"{other.name} has shape {other.shape}, but {tuple(shape)} is expected")
    if 0 in shape or 0 in whole.shape:
        raise ValueError(f"cuFFT has no plan for an empty array, but the shape is {whole.shape}")


def _unsuited(array: Expected, why: str) -> ValueError:
    return ValueError(
        f"cuFFT cannot take {array.name} with shape {array.shape} and strides {array.strides}, "
        f"since {why}; give contiguous copies that have the transform's axes last"
    )


def _side(array: Expected, axes: Sequence[int], batch: Sequence[int]) -> Side:
    """Both lists of axes are from the outermost in."""
    shape, strides = array.shape, list(array.strides)
    step = min((strides[each] for each in axes if shape[each] > 1), default=1)
    for axis in reversed(axes):  # the stride of an axis of length 1 means nothing
        strides[axis] = strides[axis] if shape[axis] > 1 else step
        step = strides[axis] * shape[axis]
    embed = [shape[axes[0]]]
    for outer, inner in pairwise(axes):
        stored, rest = divmod(strides[outer], strides[inner] or 1)
        if rest or stored < shape[inner]:
            raise _unsuited(array, "the transform's axes do not lie one within another, in order")
        embed.append(stored)
    if any(strides[outer] != strides[inner] * shape[inner] for outer, inner in pairwise(batch)):
        raise _unsuited(array, "its other axes are not one batch with a single stride")
    if not all(strides[each] for each in (*axes, *batch)):
        raise _unsuited(array, "it is broadcast")
    return Side(embed, strides[axes[-1]], strides[batch[-1]] if batch else step)


def _check_half(whole: Expected, lengths: Sequence[int], innermost: int) -> None:
    if odd := [each for each in lengths if each & each - 1]:
        raise ValueError(
            f"in half precision a length must be a power of two, not {odd[0]}; use float32"
        )
    if whole.element == "float16" and whole.strides[innermost] != 1:
        raise _unsuited(whole, "in half precision a real array's last axis must be contiguous")


def transform(x: Expected, y: Expected, axes: Any) -> Transform:
    """Of real numbers, the spectrum is stored by half along the last of `axes`."""
    whole = _whole(x, y)
    *outer, last = chosen = _axes(axes, len(whole.shape))
    _check_shapes(whole, y if whole is x else x, last)

    def outermost_first(some: Sequence[int]) -> list[int]:
        return sorted((e for e in some if whole.shape[e] > 1), key=lambda e: -whole.strides[e])

    is_real = x.element != y.element
    order = [*outermost_first(outer), last] if is_real else outermost_first(chosen) or [last]
    batch = outermost_first([each for each in range(len(x.shape)) if each not in chosen])
    lengths, count = [whole.shape[each] for each in order], prod(x.shape[each] for each in batch)
    if "complex32" in (x.element, y.element):
        _check_half(whole, lengths, order[-1])
    return Transform(lengths, _side(x, order, batch), _side(y, order, batch), count, last)


def check_in_place(x: Expected, y: Expected, halved: int) -> None:
    """Each element must be at the same place in both, or for real numbers, each row."""
    for axis, (step, other) in enumerate(zip(x.strides, y.strides, strict=True)):
        if x.element != y.element and axis == halved:
            is_same = step == other == 1
        else:
            is_same = step * ITEMSIZES[x.element] == other * ITEMSIZES[y.element]
        if not is_same and min(x.shape[axis], y.shape[axis]) > 1:
            padding = "pad each real row to 2 * (n // 2 + 1) elements, or " * (
                x.element != y.element
            )
            raise ValueError(
                f"x and y share memory, but not a layout; {padding}give y memory of its own"
            )
