"""Python sequences as C arrays, and C arrays as Python sequences."""

import ctypes
from collections.abc import Callable, Mapping
from functools import lru_cache
from struct import Struct
from struct import error as StructError
from typing import Any

from .. import foreign_arrays
from ..c import blocks
from ..c.arrays import array_class
from ..c.codecs import Codec, Integer
from ..errors import wrong_type
from .records import ADDRESS, named
from .strings import checked_count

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


class Options:
    """Parallel arrays of keys and `void *` values, in which a number stands for itself.

    ctypes passes it as the array of values.
    """

    def __init__(self, given: Mapping[Any, Any] | None, name: str, key: Codec) -> None:
        given = {} if given is None else given
        if not hasattr(given, "keys"):
            raise wrong_type(name, "a mapping or None", given)
        self.count = len(given)
        self.keys = sequence(list(given), name, key) if given else None
        self._as_parameter_ = sequence(list(given.values()), name, ADDRESS) if given else None
