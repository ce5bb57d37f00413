"""How well a Python value suits a C++ parameter, in C++'s own order.

A cost is C++'s rank of the conversion, plus a small preference that decides where C++ would find
the call ambiguous. The overload with the least sum wins.
"""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from numbers import Complex, Real
from operator import index
from typing import Any

from ..c import blocks
from ..c.arrays import Array, ArrayOf
from ..c.buffers import any_buffer
from ..c.codecs import NUMBERS, Codec, Enumerated, Integer, unwrap
from ..c.records import Nested, Record
from ..c.tables import Tables
from ..call.buffers import element_of

EXACT, PROMOTED, CONVERTED, CONSTRUCTED = 0, 1000, 2000, 3000
NEEDS_A_CAST = 100_000  # in C++, as from an int to an enum
TOO_LARGE = 10_000_000  # it is chosen only to raise an OverflowError

_ELEMENTS = {"f": "float", "i": "int", "u": "uint"}
_CODES = {
    f"{word}{bits}": f"{k}{bits}" for k, word in _ELEMENTS.items() for bits in (8, 16, 32, 64)
}
_CODES |= {"bool": "bool", "float128": "f128"}
_CTYPES = {codec.ctype: code for code, codec in NUMBERS.items() if code in _CODES.values()}
_CTYPES[ctypes.c_uint16] = "u16"  # which also carries float16
_PROMOTIONS = dict.fromkeys(("bool", "char", "i8", "u8", "i16", "u16"), "i32") | {"f32": "f64"}


def is_complex(value: Any) -> bool:
    return isinstance(value, Complex) and not isinstance(value, Real)


def as_class(value: Any, cls: Any) -> tuple[Any, int] | None:
    """The part of a record that is a `cls`, and how many derivations lie between them."""
    for depth, each in enumerate(c for c in type(value).__mro__ if "_cubind_codec" in vars(c)):
        if each is cls:
            return value, depth
        for base, offset in vars(each).get("_cubind_bases", ()):
            if found := as_class(blocks.view(base, value, offset), cls):
                return found[0], depth + 1 + found[1]
    return None


def derivation_cost(steps: int) -> int:
    return CONVERTED + 2 * steps if steps else EXACT


def _holds(code: str, number: int) -> bool:
    codec: Any = NUMBERS[code]
    return bool(codec.low <= number <= codec.high)


def _type_of(number: Any) -> str:
    """The code of its C++ type. A Python number has the type that a literal would."""
    if hasattr(number, "dtype"):
        return _CODES.get(str(number.dtype).rpartition(".")[2], "")
    if isinstance(number, bool):
        return "bool"
    if hasattr(number, "__index__"):
        return next((code for code in ("i32", "i64", "u64") if _holds(code, index(number))), "")
    return "f64" if isinstance(number, float) else _CTYPES.get(type(number), "")


def _converted(code: str, own: str, number: Any) -> int | None:
    """A conversion that would lose the fraction is none."""
    codec, source = NUMBERS[code], NUMBERS.get(own)
    is_whole = own == "bool" or hasattr(number, "__index__")
    if not isinstance(codec, Integer):
        is_real = code[0] == "f" and (is_whole or hasattr(number, "__float__"))
        return CONVERTED + 3 + (code != "f64") if is_real else None
    if not is_whole:
        return None
    if not _holds(code, int(number)):
        return TOO_LARGE
    is_wider = (
        isinstance(source, Integer) and _holds(code, source.low) and _holds(code, source.high)
    )
    return CONVERTED + (5 if code == "bool" else 1 if is_wider else 2)


def _element(code: str) -> str | None:
    return f"{_ELEMENTS[code[0]]}{code[1:]}" if code[0] in _ELEMENTS else None


class Ranking:
    def __init__(self, tables: Tables, enums: Mapping[str, str]) -> None:
        self.tables, self.enums = tables, enums

    def cost(self, code: str, value: Any, may_construct: bool = True) -> int | None:
        """None if the value does not suit the parameter at all."""
        bare = code.lstrip("&=")
        if bare == "auto":  # a function that is no template wins a tie
            is_number = isinstance(value, Real) or type(value) in _CTYPES
            return EXACT + 10 if is_number or isinstance(value, Record) else None
        if bare in ("text", "stream"):
            suits = isinstance(value, str) if bare == "text" else hasattr(value, "write")
            return EXACT if suits else None
        if bare[0] == "*":
            is_address = value is None or type(value) is int
            return CONSTRUCTED - 1 if is_address else self._buffer(bare.lstrip("*="), value)
        codec = self.tables.codec(bare)
        if isinstance(codec, ArrayOf):
            return self._array(bare.partition("]")[2], codec, value)
        if isinstance(codec, Nested):
            return self._record(codec, value, code[0] == "&", may_construct)
        return self._number(bare, codec, value)

    def _buffer(self, element: str, value: Any) -> int | None:
        held = getattr(getattr(value, "_cubind_element", None), "ctype", type(value))
        if element[0] == "@" and issubclass(held, Record):
            cls = self.tables.get(element[1:])
            # In an array, the elements of a derived class may lie further apart.
            fits = held is type(value) or ctypes.sizeof(held) == ctypes.sizeof(cls)
            return (
                derivation_cost(held.__mro__.index(cls)) if fits and issubclass(held, cls) else None
            )
        try:
            found = any_buffer(value, "the array", writable=False)
        except TypeError:
            return None
        given = element_of(found) or getattr(getattr(value, "dtype", None), "name", None)
        if None in (given, _element(element)):
            return CONVERTED
        return EXACT if given == _element(element) else None

    def _array(self, element: str, codec: ArrayOf, value: Any) -> int | None:
        if not isinstance(value, tuple | list | Array):
            is_array = not isinstance(value, int | Record) and getattr(value, "shape", True) != ()
            return self._buffer(element.rpartition("]")[2], value) if is_array else None
        if codec.length not in (None, len(value)):
            return None
        costs = [self.cost(element, item, False) for item in value]
        return None if None in costs else max(filter(None, costs), default=EXACT)

    def _record(
        self, codec: Nested, value: Any, is_written: bool, may_construct: bool
    ) -> int | None:
        if found := as_class(value, codec.ctype):
            return derivation_cost(found[1]) + (not is_written)
        if is_written or not (may_construct or isinstance(value, tuple | list)):
            return None
        if not hasattr(codec.ctype, "_cubind_conversion"):  # a struct that C could have
            return CONSTRUCTED if isinstance(value, tuple | list) else None
        cost: int | None = codec.ctype._cubind_conversion(value)
        if cost is None:
            return None
        return CONSTRUCTED + (cost if cost >= NEEDS_A_CAST else cost // 100)

    def _number(self, code: str, codec: Codec, value: Any) -> int | None:
        if isinstance(value, Record) or is_complex(value) or getattr(value, "shape", None):
            return None
        is_enum = hasattr(value, "_value_")
        if isinstance(codec, Enumerated):
            if is_enum:
                return EXACT if isinstance(value, codec.get_enum()) else None
            return NEEDS_A_CAST if type(value) is int else None
        if is_enum and hasattr(value, "_code"):
            return self._enumerator(code, value)
        own = _type_of(value)
        if code in (own, _PROMOTIONS.get(own)):
            return EXACT if code == own else PROMOTED
        return _converted(code, own, unwrap(value))

    def _enumerator(self, code: str, value: Any) -> int | None:
        cls = type(value)
        form = self.enums.get(cls.__name__) if cls.__module__ == self.tables.package else None
        own = cls._code if form or not all(_holds("i32", each) for each in cls) else "i32"
        if code in (own, _PROMOTIONS.get(own)):
            cost: int | None = PROMOTED + (code != own)
        else:
            cost = _converted(code, own, value)
        return cost + NEEDS_A_CAST if cost and form == "scoped" else cost
