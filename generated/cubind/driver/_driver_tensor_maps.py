"""The tensor map of an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._support import gpu
from .._support.call.conditions import exceeds, misaligned
from .._support.call.options import integer
from .._support.cuda.plans.expected import Expected
from .._support.memory.elements import ITEMSIZES
from ._functions import _package as driver

_MOST_RANK, _MOST_IN_BOX, _UNIT = 5, 256, 16
_SWIZZLES = {32: 1, 64: 2, 128: 3}  # by their span in bytes


def _data_type(element: str) -> driver.TensorMapDataType:
    """A copy moves any other type as unsigned integers."""
    known = driver.TensorMapDataType.__members__
    for name in (element.upper(), f"UINT{8 * ITEMSIZES[element]}"):
        if name in known:
            return known[name]
    raise ValueError(f"a tensor map cannot have {element} elements; give a view of their parts")


def _byte_strides(array: Expected) -> list[int]:
    """Of all but the last axis, from the innermost out. One of length 1 gets any that is valid."""
    strides, size = list[int](), ITEMSIZES[array.element]
    reach = array.shape[-1] * size
    for length, step in zip(array.shape[-2::-1], array.strides[-2::-1], strict=True):
        strides.append(step * size if length > 1 else -(-reach // _UNIT) * _UNIT)
        reach = strides[-1] * length
    return strides


def _complaint(array: Expected, box: Sequence[int]) -> str:
    if not 0 < len(array.shape) <= _MOST_RANK or 0 in array.shape:
        return (
            f"the array must have 1 to {_MOST_RANK} axes and some elements, not shape {array.shape}"
        )
    if array.shape[-1] > 1 and array.strides[-1] != 1:
        return (
            f"the array's last axis must be contiguous, but its strides are {array.strides}; "
            "give its transpose, or a contiguous copy"
        )
    if len(box) != len(array.shape) or min(box) < 1:
        return f"box must have a positive length for each of {len(array.shape)} axes, not {box}"
    if odd := misaligned("the array's strides in bytes", _byte_strides(array)[::-1], _UNIT):
        return f"{odd}; pad its rows"
    return exceeds("box", box, _MOST_IN_BOX)


def _swizzle(value: Any) -> Any:
    if hasattr(value, "_value_"):  # a member of some enum, which the call checks
        return value
    if (number := _SWIZZLES.get(integer(value, "swizzle"), value)) not in [
        *driver.TensorMapSwizzle
    ]:
        raise ValueError(f"swizzle must be a TensorMapSwizzle, or 32, 64 or 128, not {value}")
    return number


def from_array(
    array: gpu.DeviceArray,
    box: int | Sequence[int],
    swizzle: driver.TensorMapSwizzle | int = 0,
    *,
    l2_promotion: driver.TensorMapL2Promotion | int = 0,
    oob_fill: driver.TensorMapFloatOOBFill | int = 0,
) -> driver.TensorMap:
    """A tiled map of an array, which it keeps alive.

    `box` is a tile's shape, in the array's order of axes. A kernel gives coordinates in the reverse
    order, as ever. `swizzle` may be its span in bytes: 32, 64 or 128.
    """
    gpu.device(array, "array")
    found = Expected.like(array, "array")
    given: Any = box if hasattr(box, "__len__") else (box,)
    lengths = tuple(integer(each, "a length in box") for each in given)
    if complaint := _complaint(found, lengths):
        raise ValueError(complaint)
    layout = found.shape[::-1], _byte_strides(found), lengths[::-1], [1] * len(lengths)
    return driver.tensor_map_encode_tiled(
        _data_type(found.element),
        array,
        *layout,
        swizzle=_swizzle(swizzle),
        l2_promotion=l2_promotion,
        oob_fill=oob_fill,
    )
