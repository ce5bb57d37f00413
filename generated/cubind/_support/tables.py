"""Builds a library's enums and records from its tables, each when it is first used.

The tables spell a C type as a code:

    i32, u8, f64, c64, bool, char, void   numbers, with their width in bits
    ptr, str                              `void *` or an opaque pointer; `const char *`
    @Name                                 an enum or record class
    *T   [4]T   []T                       pointer; array; flexible array
    (A,B)R                                pointer to a function
    ^Name   device   text                 in callbacks and attributes: a handle class, a
                                          device array, a `str`
"""

from __future__ import annotations

import sys
from _thread import RLock

from .arrays import ArrayOf
from .codecs import NUMBERS, Codec, Enumerated
from .lazy import import_module
from .records import Bits, Field, Record, make_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# One lock for all libraries, whose types refer to each other.
_LOCK = RLock()


def split_signature(code: str) -> list[str]:
    """`(A,B)R` as [R, A, B]."""
    parts, depth, start = [], 0, 1
    for position, letter in enumerate(code):
        depth += (letter == "(") - (letter == ")")
        if not depth or (depth == 1 and letter == ","):
            parts += [code[start:position]] * (position > start)
            start = position + 1
            if not depth:
                break
    return [code[start:], *parts]


class Tables:
    def __init__(
        self,
        namespace: dict[str, Any],
        enums: dict[str, Any],
        records: dict[str, Any],
        imported: dict[str, tuple[str, str]],
    ) -> None:
        self.namespace, self.enums, self.records, self.imported = (
            namespace,
            enums,
            records,
            imported,
        )
        self.package: str = namespace["__package__"]
        self.codecs = dict(NUMBERS)
        self.extend: Callable[[Any], None] = lambda cls: None  # adds C++ members to a new record

    def names(self) -> list[str]:
        return [*self.enums, *self.records, *self.imported]

    def get(self, name: str) -> Any:
        """The class of that name. This is the `__getattr__` of the library's `_types`."""
        if name in self.imported:
            library, there = self.imported[name]
            found = getattr(import_module(f"{self.package.rpartition('.')[0]}.{library}"), there)
            return self.namespace.setdefault(name, found)
        with _LOCK:
            if name not in self.namespace:
                self.namespace[name] = self._build(name)
            return self.namespace[name]

    def _build(self, name: str) -> Any:
        if name in self.enums:
            from .enums import make_enum

            return make_enum(name, self.package, *self.enums[name])
        if name not in self.records:
            raise AttributeError(f"module {self.package!r} has no attribute {name!r}")
        c_name, size, alignment, pieces, base, members = self.records[name]
        fields = [self._field(*member) for member in members]
        parent = self.get(base) if base else Record
        cls = make_record(name, self.package, c_name, size, alignment, pieces, fields, parent)
        self.extend(cls)
        return cls

    def _field(self, name: str, offset: int, code: str, *bits: int) -> Field:
        codec: Any = self.codec(code)
        return Field(name, offset, Bits(codec, *bits) if bits else codec)

    def ctype(self, code: str) -> Any:
        return self.codec(code).ctype

    def codec(self, code: str) -> Codec:
        return self.codecs.get(code) or self.codecs.setdefault(code, self._parse(code))

    def _parse(self, code: str) -> Codec:
        mark, rest = code[0], code[1:]
        if mark == "[":
            length, _, element = rest.partition("]")
            return ArrayOf(self.codec(element), int(length) if length else None)
        if mark != "@":
            return self._pointer(code)
        if rest in self.enums:
            return Enumerated(NUMBERS[self.enums[rest][1]], lambda: self.get(rest))  # type: ignore[arg-type]
        cls = self.get(rest)
        if hasattr(cls, "_cubind_codec"):
            return cls._cubind_codec  # type: ignore[no-any-return]
        return Enumerated(NUMBERS[cls._code], lambda: cls)  # type: ignore[arg-type]

    def _pointer(self, code: str) -> Codec:
        from .pointers import FunctionPointer, Pointer, PointerTo, Text

        if code[0] == "*":
            return PointerTo(lambda: self.codec(code[1:]))
        if code[0] == "(":
            return FunctionPointer(lambda: [self.codec(part) for part in split_signature(code)])
        if code in ("ptr", "str"):
            return Pointer() if code == "ptr" else Text()
        from .values import DecodedText, DevicePointer, Handle

        if code[0] == "^":
            return Handle(getattr(sys.modules[self.package], code[1:]))
        return {"text": DecodedText, "device": DevicePointer}[code]()
