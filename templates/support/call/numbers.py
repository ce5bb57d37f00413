"""Numbers and enums as arguments. What does not fit is refused, never truncated."""

import ctypes
from typing import Any

from ..c.codecs import NUMBERS, integer
from ..c.enums import Enum
from ..errors import tell_apart, wrong_class

_F32, _F64 = NUMBERS["f32"], NUMBERS["f64"]

# CPython compares integers of one 30-bit digit fastest, so each common case ends at 2**30 - 1.


def i32(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return value
    return integer(value, name, -0x80000000, 0x7FFFFFFF)


def u32(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return value
    return integer(value, name, 0, 0xFFFFFFFF)


def i64(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return value
    return integer(value, name, -(1 << 63), (1 << 63) - 1)


def u64(value: Any, name: str) -> int:
    if type(value) is int and 0 <= value <= 0x3FFFFFFF:
        return value
    return integer(value, name, 0, (1 << 64) - 1)


def small(value: Any, name: str, code: str) -> int:
    codec: Any = NUMBERS[code]
    return integer(value, name, codec.low, codec.high)


def f32(value: Any, name: str) -> ctypes.c_float:
    return ctypes.c_float.from_buffer_copy(_F32.pack(value, name))


def f64(value: Any, name: str) -> ctypes.c_double:
    return ctypes.c_double.from_buffer_copy(_F64.pack(value, name))


def f128(value: Any, name: str) -> ctypes.c_longdouble:
    return ctypes.c_longdouble(f64(value, name).value)


def enum(value: Any, name: str, cls: type[Enum]) -> int:
    if type(value) is cls or (type(value) is int and 0 <= value <= 0x7F):
        return value
    if cls._c_name in getattr(value, "_stands_for_", ()):
        value = int(value)
    elif hasattr(value, "_value_") and getattr(value, "_c_name", None) != cls._c_name:
        ours, theirs = tell_apart(cls, type(value))
        raise TypeError(f"{name} must be a {ours} or an int, not {theirs}.{value.name}")
    elif not hasattr(value, "__index__"):
        raise wrong_class(name, cls, type(value), " or an int")
    codec: Any = NUMBERS[cls._code]
    # An enumerator is an int in C even where its enum is unsigned.
    return integer(value, name, -0x80000000 if codec.size == 4 else codec.low, codec.high)


CONVERTERS = {each.__name__: each for each in (i32, u32, i64, u64, f32, f64, f128)}
