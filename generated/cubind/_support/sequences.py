"""Python sequences as C arrays, and C arrays as Python sequences."""

from __future__ import annotations

import ctypes
from operator import index

from . import blocks
from .arrays import array_class
from .buffers import is_device_array
from .codecs import NUMBERS
from .errors import wrong_type
from .numbers import named
from .pointers import Pointer
from .values import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sized
    from typing import Any

    from .codecs import Codec
    from .objects import Object

_ADDRESS = Pointer()


def listed(values: Any, name: str) -> Any:
    if type(values) in (tuple, list):
        return values
    if isinstance(values, str | bytes | dict | set) or not hasattr(values, "__iter__"):
        raise wrong_type(name, "a sequence", values)
    if is_device_array(values):
        raise TypeError(f"{name} must be on the host, but it is a device array")
    return list(values)


def array(values: Any, name: str, element: Codec) -> Any:
    return named(lambda items: array_class(element, len(items))(*items), listed(values, name), name)


def empty(element: Codec, length: int) -> Any:
    return array_class(element, length)()


def check_length(values: Sized | None, name: str, length: int, at_least: bool = False) -> None:
    if values is not None and (len(values) < length if at_least else len(values) != length):
        wanted = f"{'at least ' * at_least}{length}"
        raise ValueError(f"{name} must have {wanted} elements, not {len(values)}")


def items(filled: Any, count: int | None = None, parent: Object | None = None) -> list[Any]:
    """The first `count` elements. Records are copied out, and handles placed within `parent`."""
    element = filled._cubind_element
    values = [filled[i] for i in range(len(filled) if count is None else min(count, len(filled)))]
    if hasattr(element.ctype, "_cubind_fields"):
        return [blocks.duplicate(value, element.alignment) for value in values]
    if parent is not None:
        return [element.cls._borrowed(value._resource.address, parent) for value in values]
    return values


def items_at(address: int | None, element: Codec, count: int) -> list[Any]:
    """A copy of an array that the library owns."""
    filled = empty(element, count if address else 0)
    ctypes.memmove(filled, address or filled, ctypes.sizeof(filled))
    return items(filled)


def characters(length: int) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(index(length))


def text_of(filled: ctypes.Array[ctypes.c_char]) -> str:
    return decode(filled.value)


def options(given: Mapping[Any, Any] | None, name: str, key: Codec) -> tuple[Any, Any, int]:
    """Parallel arrays of keys and `void *` values, in which a number stands for itself."""
    given = {} if given is None else given
    if not hasattr(given, "keys"):
        raise wrong_type(name, "a mapping or None", given)
    if not given:
        return None, None, 0
    return array(list(given), name, key), array(list(given.values()), name, _ADDRESS), len(given)


def cell(value: Any, name: str, element: Codec) -> Any:
    """One value that C reads through a pointer, and may change."""
    return array((value,), name, element)


def sizes_of(values: list[Any]) -> Any:
    return array([value.size for value in values], "sizes", NUMBERS["u64"])


def pointers_to(values: list[Any]) -> Any:
    return array([value.pointer for value in values], "values", _ADDRESS)
