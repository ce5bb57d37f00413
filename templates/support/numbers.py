"""Numbers, enums, text and records as arguments. What does not fit is refused, never truncated."""

from __future__ import annotations

import ctypes
import os
from operator import index
from struct import Struct

from .blocks import block_of
from .codecs import NUMBERS, c_string
from .errors import wrong_type
from .pointers import Pointer
from .resources import as_pointer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .enums import Enum
    from .records import Record

# CPython compares integers of one 30-bit digit fastest, so each common case ends at 2**30 - 1.


def integer(value: Any, name: str, low: int, high: int) -> int:
    try:
        number = index(value)
    except TypeError:
        raise wrong_type(name, "an integer", value) from None
    if not low <= number <= high:
        raise OverflowError(f"{name} must be from {low} to {high}, not {number}")
    return number


def i32(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return value
    return integer(value, name, -0x80000000, 0x7FFFFFFF)


def u32(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return value
    return integer(value, name, 0, 0xFFFFFFFF)


# Without argtypes ctypes passes an int as 32 bits, and a pointer is the quickest 64 to make.


def i64(value: Any, name: str) -> Any:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return as_pointer(value)
    return as_pointer(integer(value, name, -(1 << 63), (1 << 63) - 1))


def u64(value: Any, name: str) -> Any:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return as_pointer(value)
    return as_pointer(integer(value, name, 0, (1 << 64) - 1))


def small(value: Any, name: str, code: str) -> int:
    codec: Any = NUMBERS[code]
    return integer(value, name, codec.low, codec.high)


def f64(value: Any, name: str) -> ctypes.c_double:
    try:
        return ctypes.c_double(value)
    except TypeError:
        raise wrong_type(name, "a number", value) from None


_pack_float = Struct("<f").pack


def f32(value: Any, name: str) -> ctypes.c_float:
    number = f64(value, name).value
    try:
        _pack_float(number)
    except OverflowError:
        raise OverflowError(f"{name} is too large for a float: {number}") from None
    return ctypes.c_float(number)


def f128(value: Any, name: str) -> ctypes.c_longdouble:
    return ctypes.c_longdouble(f64(value, name).value)


def enum(value: Any, name: str, cls: type[Enum]) -> int:
    if type(value) is cls:
        return value
    if cls._c_name in getattr(value, "_stands_for_", ()):
        value = int(value)
    elif hasattr(value, "_value_") and getattr(value, "_c_name", None) != cls._c_name:
        raise TypeError(f"{name} must be a {cls.__name__} or an int, not {value!r}")
    elif not hasattr(value, "__index__"):
        raise wrong_type(name, f"a {cls.__name__} or an int", value)
    codec: Any = NUMBERS[cls._code]
    # An enumerator is an int in C even where its enum is unsigned.
    return integer(value, name, min(codec.low, -0x80000000 * (codec.size == 4)), codec.high)


def text(value: Any, name: str) -> bytes:
    if not isinstance(value, str | bytes):
        raise wrong_type(name, "a str", value)
    return c_string(value)


def encoded(value: Any) -> Any:
    """For a buffer that may also be given as text."""
    return c_string(value) + b"\0" if isinstance(value, str) else value


def path(value: Any, name: str) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise wrong_type(name, "a path", value)
    return c_string(os.fsencode(value))


_ADDRESS = Pointer()


def named(convert: Callable[[Any], Any], value: Any, name: str) -> Any:
    try:
        return convert(value)
    except (TypeError, OverflowError) as error:
        raise type(error)(f"{name}: {error}") from None


def address(value: Any, name: str) -> Any:
    return named(_ADDRESS.argument, value, name)


def record(value: Any, name: str, cls: type[Record]) -> Any:
    """A record that C reads. A tuple or dict of its fields will do."""
    return named(cls._cubind_codec.argument, value, name)


def reference(value: Any) -> Any:
    return None if value is None else ctypes.byref(value)


def mutable(value: Any, name: str, cls: type[Record]) -> Any:
    """A record that C also writes."""
    if not isinstance(value, cls):
        raise wrong_type(name, f"a {cls.__name__}", value)
    block_of(value)
    return value


def padded(value: Any, name: str, cls: type[Record], filler: int) -> Any:
    """A record of like fields, from its first field or its first few."""
    value = (value,) if hasattr(value, "__index__") else value
    if isinstance(value, tuple | list):
        value = (*value, *[filler] * (len(cls._cubind_fields) - len(value)))
    return record(value, name, cls)
