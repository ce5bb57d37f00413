"""Python sequences as C arrays, and C arrays as Python sequences."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import lru_cache
from struct import Struct
from struct import error as StructError
from typing import Any, Unpack

from .. import foreign_arrays
from ..call.base_kinds import Options
from ..call.tables import Native, Parameter, Term
from ..errors import wrong_type
from ..memory import blocks
from ..memory.arrays import array_class
from ..memory.codecs import Codec, Integer
from .record import named
from .text import checked_count

_MOST_CLASSES = 512


def listed(values: Any, name: str) -> Any:
    if type(values) in (tuple, list):
        return values
    if isinstance(values, str | bytes | dict | set) or not hasattr(values, "__iter__"):
        raise wrong_type(name, "a sequence", values)
    if foreign_arrays.is_device_array(values):
        raise TypeError(f"{name} must be on the host, but it is a device array")
    return list(values)


@lru_cache(_MOST_CLASSES)
def _numbers(element: Codec, length: int) -> tuple[Any, Callable[..., bytes], set[type]] | None:
    """A class of plain ctypes arrays, what packs one, and the types that it takes."""
    if not (letter := element.letter):
        return None
    types: set[type] = {int} if isinstance(element, Integer) else {int, float}
    return element.ctype * length, Struct(f"<{length}{letter}").pack, types


def _packed(values: Any, element: Codec) -> Any:
    """None unless they are plain numbers that fit."""
    if (numbers := _numbers(element, len(values))) is None:
        return None
    cls, pack, types = numbers
    try:
        return cls.from_buffer_copy(pack(*values)) if types.issuperset(map(type, values)) else None
    except (StructError, OverflowError):
        return None


def sequence(
    values: Any, name: str, element: Codec, *, length: int | None = None, at_least: int = 0
) -> Any:
    values = listed(values, name)
    if (array := _packed(values, element)) is None:
        array = named(lambda items: array_class(element, len(items))(*items), values, name)
    if length is not None and len(values) != length:
        raise ValueError(f"{name} must have {length} elements, not {len(values)}")
    if len(values) < at_least:
        raise ValueError(f"{name} must have at least {at_least} elements, not {len(values)}")
    return array


def cell(value: Any, name: str, element: Codec) -> Any:
    """One value that C reads through a pointer, and may change."""
    return sequence((value,), name, element)


def empty(element: Codec, length: int) -> Any:
    if type(length) is int and length >= 0 and (numbers := _numbers(element, length)):
        return numbers[0]()
    return array_class(element, length)()


def items(filled: Any, count: int | None = None, parent: object = None) -> list[Any]:
    """The first `count` elements. Records are copied out, and handles placed within `parent`."""
    count = len(filled) if count is None else max(0, min(count, len(filled)))
    if not hasattr(filled, "_cubind_element"):
        return filled[:count]  # type: ignore[no-any-return]
    element, values = filled._cubind_element, [filled[i] for i in range(count)]
    if hasattr(element.ctype, "_cubind_fields"):
        return [blocks.duplicate(value, element.alignment) for value in values]
    if parent is not None:
        return [each and element.cls._borrowed(each._resource.address, parent) for each in values]
    return values


def items_at(address: int | None, element: Codec, count: int) -> list[Any]:
    """A copy of an array that the library owns."""
    filled = empty(element, checked_count(count) if address else 0)
    ctypes.memmove(filled, address or filled, ctypes.sizeof(filled))
    return items(filled)


class Sequence(Parameter):
    replaces = True

    def __init__(
        self,
        element: Codec,
        *,
        length: str | None = None,
        at_least: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self.element, self.length, self.at_least = element, length, at_least

    def convert(self) -> Term:
        bounds = {"length": self.length, "at_least": self.at_least}
        return self.applied(sequence, self.element, **bounds)

    def native(self) -> Native | None:
        return Native("sequence", self.element.letter) if self.element.letter else None
