"""How well a Python value suits a C++ parameter, in C++'s own order.

A cost is C++'s rank of the conversion, plus a small preference that decides where C++ would find
the call ambiguous. The overload with the least sum wins.
"""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from enum import Enum
from numbers import Complex, Real
from operator import index
from typing import Any

from ..memory import blocks
from ..memory.arrays import Array, ArrayOf
from ..memory.buffers import any_buffer
from ..memory.codecs import NUMBERS, Codec, Enumerated, Integer, unwrap
from ..memory.elements import element_in
from ..memory.records import Nested, Record
from ..memory.type_tables import Tables

EXACT, PROMOTED, CONVERTED, CONSTRUCTED = 0, 1000, 2000, 3000
NEEDS_A_CAST = 100_000  # in C++, as from an int to an enum
UNFIT = 10_000_000  # too large, or read-only: it is chosen only to raise the error

# The preferences.
_WIDER_INTEGER, _OTHER_INTEGER, _DOUBLE, _OTHER_REAL, _BOOL = range(1, 6)
_CONST = 1  # where the same type could be written to
_PER_BASE = 2
_TEMPLATE = 10  # so that a function that is none wins a tie
_UNTYPED = 100  # after a pointer to any base
_ADDRESS = 900  # after an integer parameter
_INNER = 100  # what divides the cost of a constructor's own arguments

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
    return CONVERTED + _PER_BASE * steps if steps else EXACT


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


def type_of(value: Any) -> object:
    """What a template would deduce."""
    return type(value) if isinstance(value, Record | Enum) else _type_of(value)


def _converted(code: str, own: str, number: Any) -> int | None:
    """A conversion that would lose the fraction is none."""
    codec, source = NUMBERS[code], NUMBERS.get(own)
    is_whole = own == "bool" or hasattr(number, "__index__")
    if not isinstance(codec, Integer):
        is_real = code[0] == "f" and (is_whole or hasattr(number, "__float__"))
        return CONVERTED + (_DOUBLE if code == "f64" else _OTHER_REAL) if is_real else None
    if not is_whole:
        return None
    if not _holds(code, int(number)):
        return UNFIT
    is_wider = (
        isinstance(source, Integer) and _holds(code, source.low) and _holds(code, source.high)
    )
    return CONVERTED + (_BOOL if code == "bool" else _WIDER_INTEGER if is_wider else _OTHER_INTEGER)


def _elements(code: str) -> tuple[str, ...]:
    """What an array for it may be made of. Any will do for a record, a character or `void`."""
    if code == "bool":
        return "bool", "int8", "uint8"
    return (f"{_ELEMENTS[code[0]]}{code[1:]}",) if code[0] in _ELEMENTS else ()


def _element_of(array: Any) -> str | None:
    """TypeError if it is no array."""
    found = element_in(any_buffer(array, "the array", writable=False))
    return found or getattr(getattr(array, "dtype", None), "name", None)


def _is_writable(array: Any) -> bool:
    try:
        return bool(any_buffer(array, "the array", writable=True))
    except TypeError:
        return False


def _is_array(value: Any) -> bool:
    return not isinstance(value, int | Record) and getattr(value, "shape", True) != ()


class Ranking:
    def __init__(self, tables: Tables, enums: Mapping[str, str]) -> None:
        self.tables, self.enums = tables, enums

    def cost(self, code: str, value: Any, may_construct: bool = True) -> int | None:
        """None if the value does not suit the parameter at all."""
        bare = code.lstrip("&=")
        if bare.startswith("auto"):
            is_typed = isinstance(value, Real | Record) or type(value) in _CTYPES
            is_pointer = _is_array(value) and hasattr(value, "dtype")
            return _TEMPLATE if is_pointer or (is_typed and bare[-1] != "*") else None
        if bare in ("text", "str"):
            is_null = value is None and code != "=text"
            return EXACT if isinstance(value, str) else CONVERTED + _ADDRESS if is_null else None
        if bare == "stream":
            return EXACT if hasattr(value, "write") else None
        if bare[0] == "*" or bare == "ptr":
            if value is None or type(value) is int:
                return CONVERTED + _ADDRESS
            return self._buffer(bare.lstrip("*="), value, is_written=bare[1] != "=")
        codec = self.tables.codec(bare)
        if isinstance(codec, ArrayOf):
            return self._array(bare.partition("]")[2], codec, value, code[0] == "&")
        if isinstance(codec, Nested):
            return self._record(codec, value, code[0] == "&", may_construct)
        return self._number(bare, codec, value)

    def _buffer(self, element: str, value: Any, is_written: bool) -> int | None:
        held = getattr(getattr(value, "_cubind_element", None), "ctype", type(value))
        if element[0] == "@" and issubclass(held, Record):
            cost = self._records(self.tables.get(element[1:]), value, held)
        else:
            try:
                given, wanted = _element_of(value), _elements(element)
            except TypeError:
                return None
            cost = (
                CONVERTED + _UNTYPED
                if not (given and wanted)
                else EXACT if given in wanted else None
            )
        if cost is None or not is_written:
            return cost if cost is None else cost + _CONST
        return cost if _is_writable(value) else UNFIT

    @staticmethod
    def _records(cls: Any, value: Any, held: Any) -> int | None:
        if isinstance(value, Record):
            return derivation_cost(found[1]) if (found := as_class(value, cls)) else None
        # In an array, the elements of a derived class may lie further apart.
        fits = issubclass(held, cls) and ctypes.sizeof(held) == ctypes.sizeof(cls)
        return derivation_cost(held.__mro__.index(cls)) if fits else None

    def _array(self, element: str, codec: ArrayOf, value: Any, is_written: bool) -> int | None:
        if isinstance(value, tuple | list | Array):
            if codec.length not in (None, len(value)):
                return None
            costs = [self.cost(element, item, False) for item in value]
            return None if None in costs else max(filter(None, costs), default=EXACT)
        element = element.rpartition("]")[2]
        are_numbers = getattr(getattr(value, "dtype", None), "kind", "V") != "V"
        if not _is_array(value) or (element not in NUMBERS and are_numbers):
            return None
        return self._buffer(element, value, is_written)

    def _record(
        self, codec: Nested, value: Any, is_written: bool, may_construct: bool
    ) -> int | None:
        if found := as_class(value, codec.ctype):
            return derivation_cost(found[1]) + (0 if is_written else _CONST)
        if is_written or not (may_construct or isinstance(value, tuple | list)):
            return None
        if not hasattr(codec.ctype, "_cubind_conversion"):  # a struct that C could have
            return CONSTRUCTED if isinstance(value, tuple | list) else None
        cost: int | None = codec.ctype._cubind_conversion(value)
        if cost is None:
            return None
        return CONSTRUCTED + (cost if cost >= NEEDS_A_CAST else cost // _INNER)

    def _number(self, code: str, codec: Codec, value: Any) -> int | None:
        if isinstance(value, Record) or is_complex(value) or getattr(value, "shape", None):
            return None
        is_enum = hasattr(value, "_value_")
        if isinstance(codec, Enumerated):
            if is_enum:
                return EXACT if isinstance(value, codec.get_enum()) else None
            return NEEDS_A_CAST if type(value) is int else None
        if code not in NUMBERS:
            return None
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
