"""Numbers and enums as arguments. What does not fit is refused, never truncated."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any, Unpack

from ..call.base_kinds import Options
from ..call.cells import LETTERS
from ..call.options import flag
from ..call.tables import Apply, Native, Parameter, Term
from ..errors import tell_apart, wrong_class
from ..memory import enums
from ..memory.buffers import as_pointer
from ..memory.codecs import NUMBERS, Codec, integer
from .record import carried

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


def enum(value: Any, name: str, cls: type[enums.Enum]) -> int:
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


class Number(Parameter):
    """Of the type that `code` names."""

    def __init__(self, code: str, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.code, self.replaces = code, code[0] != "f"

    def convert(self) -> Term:
        if self.code in CONVERTERS:
            return self.applied(CONVERTERS[self.code])
        return self.applied(small, repr(self.code))

    def argument(self) -> Term:
        # Without argtypes ctypes passes an int as 32 bits. A pointer is the quickest 64 to make.
        return Apply(as_pointer, self.name) if self.code in ("i64", "u64") else self.converted

    def measuring(self) -> Term:
        return Apply(as_pointer, 0) if self.measured else self.argument()

    def native(self) -> Native | None:
        if self.becomes or self.measured:
            return None
        if not self.is_given:  # Python works it out once
            return Native("known") if self.replaces else None
        return Native("number", LETTERS[self.code]) if self.code in LETTERS else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return None if self.is_given else scope[self.name]


class Enum(Number):
    def __init__(self, cls: type[enums.Enum], **options: Unpack[Options]) -> None:
        super().__init__(cls._code, **options)
        self.cls = cls

    def convert(self) -> Term:
        return self.applied(enum, self.cls)


class Carried(Parameter):
    """A complex number, or a vector."""

    def __init__(self, codec: Codec, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.codec = codec

    def convert(self) -> Term:
        return self.applied(carried, self.codec)


class Switch(Parameter):
    """A truth that C does not get."""

    is_passed, replaces = False, True

    def convert(self) -> Term:
        return self.applied(flag)

    def native(self) -> Native | None:
        return Native("switch")
