"""Ranks C++ overloads against Python values, and calls one.

An overload's row has its `thunk`, its `cxx` name, the types of its `parameters` and `result`, and
whether it is `explicit`.

A type here is a code of `c/tables.py`, or `text` or `stream`. Before it, `&` marks a reference that
C++ may write through and `=` one that it may not; a pointer is `*T`, or `*=T` to const.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from ctypes import addressof, sizeof
from numbers import Complex, Real
from operator import index
from typing import Any

from ..c import blocks
from ..c.arrays import ArrayOf, array_class
from ..c.blocks import block_of, kept_by
from ..c.buffers import Buffer, any_buffer
from ..c.codecs import NUMBERS, Codec, Enumerated, Integer, write
from ..c.pointers import Pointer
from ..c.records import Nested, Record
from ..c.tables import Tables
from ..call.values import codec_of
from ..gpu.arrays import is_device_array
from .shim import Shim

# Costs, after C++'s own order of preference. An overload with the least sum wins.
EXACT, PROMOTED, CONVERTED, CONSTRUCTED, TOO_LARGE = 0, 1, 10, 100, 100_000
_ELEMENTS = {"f": "float", "i": "int", "u": "uint"}
_WORD = NUMBERS["u64"]


def _element(code: str) -> str | None:
    code = code.lstrip("*=")
    return f"{_ELEMENTS[code[0]]}{code[1:]}" if code[0] in _ELEMENTS else None


def _element_of(array: Any) -> str | None:
    found = any_buffer(array, "the array", writable=False).element
    return found or getattr(getattr(array, "dtype", None), "name", None)


def _pointer_cost(code: str, value: Any) -> int | None:
    if value is None or type(value) is int:
        return CONVERTED
    try:
        found = _element_of(value)
    except TypeError:
        return None
    if None in (found, _element(code)):
        return CONVERTED
    return EXACT if found == _element(code) else None


def is_complex(value: Any) -> bool:
    return isinstance(value, Complex) and not isinstance(value, Real)


def _number_cost(code: str, codec: Codec, value: Any) -> int | None:
    if isinstance(value, Record) or is_complex(value) or getattr(value, "shape", None):
        return None
    if isinstance(codec, Enumerated):
        if hasattr(value, "_value_"):
            return EXACT if isinstance(value, codec.get_enum()) else None
        return CONVERTED * 2 if type(value) is int else None
    if isinstance(value, bool) or code == "bool":
        exact = isinstance(value, bool) and code == "bool"
        return EXACT if exact else CONVERTED if isinstance(value, int) else None
    if not hasattr(value, "__index__"):
        real = code[0] == "f" and hasattr(value, "__float__")
        size = value.itemsize if hasattr(value, "itemsize") else 8
        return (EXACT if codec.size == size else PROMOTED) if real else None
    if not isinstance(codec, Integer):
        return CONVERTED + (code != "f64")
    if not codec.low <= index(value) <= codec.high:
        return TOO_LARGE
    return {"i32": EXACT, "i64": PROMOTED}.get(code, 2 * PROMOTED) + hasattr(value, "_value_")


def _parts(codec: Codec, start: int = 0) -> Iterator[tuple[int, Codec]]:
    """A type and all that is in it, but for the numbers in arrays."""
    yield start, codec
    if isinstance(codec, Nested):
        for field in codec.ctype._cubind_fields.values():
            yield from _parts(field.codec, start + field.offset)
    elif isinstance(codec, ArrayOf) and isinstance(codec.element, Nested | Pointer):
        for at in range(start, start + codec.size, codec.element.size):
            yield from _parts(codec.element, at)


def _is_array_of(part: Codec, element: Codec) -> bool:
    return isinstance(part, ArrayOf) and part.element is element


def pointer_offsets(codec: Codec) -> list[int]:
    return [at for at, part in _parts(codec) if isinstance(part, Pointer)]


class Overload:
    def __init__(self, shim: Shim, tables: Tables, row: Mapping[str, Any]) -> None:
        self.shim, self.tables = shim, tables
        self.index, self.display, self.result = row["thunk"], row["cxx"], row["result"]
        self.explicit = row.get("explicit", False)
        self.names, self.codes = list(row["parameters"]), list(row["parameters"].values())

    def arrange(self, values: Sequence[Any], named: dict[str, Any]) -> list[Any] | None:
        rest = self.names[len(values) :]
        if len(values) > len(self.names) or set(rest) != named.keys():
            return None
        return [*values, *(named[name] for name in rest)]

    def cost(self, values: Sequence[Any], may_construct: bool = True) -> int | None:
        total = 0
        for code, value in zip(self.codes, values, strict=True):
            if (cost := self._cost(code.lstrip("="), value, may_construct)) is None:
                return None
            total += cost
        return total

    def _cost(self, code: str, value: Any, may_construct: bool) -> int | None:
        if code in ("text", "stream"):
            return (
                EXACT
                if (isinstance(value, str) if code == "text" else hasattr(value, "write"))
                else None
            )
        if code[0] == "*":
            element = getattr(getattr(value, "_cubind_element", None), "ctype", type(value))
            if "@" in code and issubclass(element, Record):
                return EXACT if issubclass(element, self.tables.get(code.lstrip("*=@"))) else None
            return _pointer_cost(code, value)
        codec = self.tables.codec(code.lstrip("&"))
        if isinstance(codec, ArrayOf):
            if not isinstance(value, tuple | list) or len(value) != codec.length:
                return None
            costs = [self._cost(code.partition("]")[2], item, False) for item in value]
            return None if None in costs else max(filter(None, costs), default=EXACT)
        if not isinstance(codec, Nested):
            return _number_cost(code, codec, value)
        if isinstance(value, codec.ctype):
            return type(value).__mro__.index(codec.ctype)
        if code[0] == "&" or not (may_construct or isinstance(value, tuple | list)):
            return None
        cost: int | None = codec.ctype._cubind_conversion(value)
        return None if cost is None else CONSTRUCTED + cost

    def _store(self, code: str, value: Any, pointers: dict[int, object]) -> Any:
        """The argument in memory of its own; a record stays where it is."""
        if code == "stream":
            return ctypes.c_char()
        if code[0] == "*":
            found = any_buffer(0 if value is None else value, "the array", writable=code[1] != "=")
            on_host = found.holder is not None and not is_device_array(value)
            pointers[found.address] = found if on_host else None if type(value) is int else value
            return ctypes.c_void_p(found.address)
        codec = codec_of(self.tables, code.lstrip("&="))
        if not isinstance(codec, Nested):
            return array_class(codec, 1)(value)
        if not isinstance(value, codec.ctype):
            value = codec.ctype(*value) if isinstance(value, tuple | list) else codec.ctype(value)
        return value._cubind_checked()

    def invoke(
        self, values: Sequence[Any], this: Any = None, into: Any = None
    ) -> tuple[Any, int, Any]:
        """The result's owner, its offset there and its codec; with no codec, just the value."""
        pointers: dict[int, object] = {}
        stored = [this._cubind_checked()] if this is not None else []
        stored += [self._store(*pair, pointers) for pair in zip(self.codes, values, strict=True)]
        records = [each for each in stored if isinstance(each, Record)]
        for record in records:
            kept = kept_by(record).items()
            pointers |= {_WORD.load(record, at - addressof(record)): held for at, held in kept}
        by_reference, code = self.result[0] in "&=", self.result.lstrip("&=")
        codec = (
            _WORD
            if code[0] == "*" or code in ("text", "stream", "void")
            else self.tables.codec(code)
        )
        if isinstance(codec, Nested) and not by_reference:
            out = blocks.allocate(codec.ctype, codec.alignment) if into is None else into
        else:
            out = array_class(_WORD if by_reference else codec, 1)()
        before = list(map(bytes, records))
        try:
            text = self.shim.call(
                self.index, list(map(addressof, stored)), addressof(out), self.display
            )
        except BaseException:
            for record, data in zip(records, before, strict=True):
                write(record, 0, data)
            raise
        changed = [
            record for record, data in zip(records, before, strict=True) if bytes(record) != data
        ]
        for record in (*changed, out) if isinstance(out, Record) else changed:
            _keep_targets(record, pointers)
        if "stream" in self.codes:
            values[self.codes.index("stream")].write(text)
        if code in ("text", "stream", "void"):
            return text if code == "text" else None, 0, None
        if by_reference:
            return (*self._referent(out[0], codec, records, pointers), codec)
        return (out._cubind_made(), 0, None) if isinstance(codec, Nested) else (out, 0, codec)

    def _referent(
        self, address: int, codec: Codec, records: list[Any], pointers: dict[int, object]
    ) -> tuple[Any, int]:
        """A reference is followed only into a field of an argument or into a host array."""
        for record in records:
            offset = address - addressof(record)
            if 0 <= offset <= sizeof(record) - codec.size:
                in_padding = codec.mask() & ~(record._cubind_codec.mask() >> 8 * offset)
                # C++ may refer to the place just past an array, so the sanitizer lets it by.
                ends = (
                    at + each.size
                    for at, each in _parts(record._cubind_codec)
                    if _is_array_of(each, codec)
                )
                indexed = any(code.lstrip("=")[0] in "iu" for code in self.codes)
                if not in_padding and not (indexed and offset in ends):
                    return record, offset
        hosts = [held for held in _flattened(pointers.values()) if isinstance(held, Buffer)]
        for found in hosts:
            if 0 <= address - found.address <= (found.nbytes or 0) - codec.size:
                window = array_class(NUMBERS["u8"], codec.size)
                return blocks.place(window, address, blocks.Block(address + codec.size), found), 0
        if hosts or not any(pointer_offsets(each._cubind_codec) for each in records):
            raise IndexError(f"{self.display}: index out of range")
        raise ValueError(f"{self.display}: the element is not in a host array, so it is not read")

    def __call__(self, values: Sequence[Any], this: Any = None) -> Any:
        owner, offset, codec = self.invoke(values, this)
        if codec is None or (
            not offset and isinstance(codec, Nested) and isinstance(owner, codec.ctype)
        ):
            return owner
        return codec.load(owner, offset)

    def assign(self, values: Sequence[Any], this: Any, value: Any) -> None:
        owner, offset, codec = self.invoke(values, this)
        if isinstance(codec, Nested) and not isinstance(value, codec.ctype):
            value = codec.ctype(*value) if isinstance(value, tuple | list) else codec.ctype(value)
        codec.store(owner, offset, value)


def _flattened(holders: Any) -> list[object]:
    return [
        each
        for held in holders
        for each in (held if isinstance(held, tuple) else [held])
        if each is not None
    ]


def _keep_targets(record: Any, pointers: dict[int, object]) -> None:
    """A pointer that C++ has moved may point into any array that the call was given."""
    kept = block_of(record).kept
    for offset in pointer_offsets(record._cubind_codec):
        address = _WORD.load(record, offset)
        unique = {id(held): held for held in _flattened(pointers.values())}
        held = pointers[address] if address in pointers else tuple(unique.values()) or None
        if address and held is not None:
            kept[addressof(record) + offset] = held
        else:
            kept.pop(addressof(record) + offset, None)


def choose(
    overloads: Sequence[Overload],
    values: Sequence[Any],
    named: dict[str, Any],
    may_construct: bool = True,
) -> tuple[int, Overload, list[Any]] | None:
    """The cheapest, and of equals the first declared."""
    best = None
    for overload in overloads:
        arranged = overload.arrange(values, named)
        cost = None if arranged is None else overload.cost(arranged, may_construct)
        if arranged is not None and cost is not None and (best is None or cost < best[0]):
            best = cost, overload, arranged
    return best
