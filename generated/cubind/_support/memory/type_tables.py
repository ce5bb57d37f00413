"""Builds a library's enums and records from its tables, each when it is first used.

The tables spell a C type as a code:

    i32, u8, f64, c64, bool, char, void   numbers, with their width in bits
    schar, uchar                          plain `char`, where a compiler's flag decides its sign
    ptr, str                              `void *` or an opaque pointer; `const char *`
    @Name                                 an enum or record class
    *T   [4]T   []T                       pointer; array; flexible array
    L*T   [4]WT                           pointer to wide characters; array of them
    (A,B)R                                pointer to a function
"""

from __future__ import annotations

from .. import forks
from ..lazy import StaticMethod, import_module
from .arrays import ArrayOf
from .codecs import NUMBERS, Codec, Enumerated, WideChar, write
from .enums import make_enum
from .fields import Bits, Field, LaterField, NumberField
from .pointers import WIDE, Pointer, PointerTo, Text, WideText
from .record_classes import make_record, preset
from .records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NotRequired, TypedDict

    class EnumRow(TypedDict):
        c_name: str
        type: str
        members: dict[str, int]
        doc: NotRequired[str]

    class FieldRow(TypedDict):
        offset: int
        type: str
        first_bit: NotRequired[int]  # of a bit-field, within the byte at `offset`
        width: NotRequired[int]
        count: NotRequired[str]  # the field that has the length of its array
        default: NotRequired[int | float]
        since: NotRequired[tuple[int, ...]]  # the first version of the library that has it

    class RecordRow(TypedDict):
        c_name: str
        size: int
        alignment: int
        registers: NotRequired[str]  # see `layouts._carrier`
        base: NotRequired[str]
        fields: dict[str, FieldRow]
        aliases: NotRequired[dict[str, FieldRow]]  # members further in, by their macros' names
        transparent: NotRequired[bool]
        data_size: NotRequired[int]
        number: NotRequired[str]  # the element type of the one number that it stands for
        padding: NotRequired[int]  # for the fields that a value leaves out
        constructors: NotRequired[dict[str, str]]  # the module that has each function
        former_sizes: NotRequired[tuple[int, ...]]
        doc: NotRequired[str]

    class ImportRow(TypedDict):
        module: str
        name: str


def split_signature(code: str) -> list[str]:
    """`(A,B)R` as [R, A, B]."""
    parts, depth, start = [], 0, 1
    for position, letter in enumerate(code):
        depth += (letter == "(") - (letter == ")")
        if not depth or (depth == 1 and letter == ","):
            if position > start:
                parts.append(code[start:position])
            start = position + 1
            if not depth:
                break
    return [code[start:], *parts]


class Tables:
    def __init__(
        self,
        namespace: dict[str, Any],
        enums: dict[str, EnumRow],
        records: dict[str, RecordRow],
        imported: dict[str, ImportRow],
    ) -> None:
        self.namespace = namespace
        self.enums, self.records, self.imported = enums, records, imported
        self.names = {*enums, *records, *imported}
        self.package: str = namespace["__package__"]
        self.codecs: dict[str, Codec] = {**NUMBERS, **WIDE, "ptr": Pointer(), "str": Text()}
        self.extend: Callable[[Any], None] = lambda cls: None  # adds C++ members to a new record

    def get(self, name: str) -> Any:
        """The class of that name. This is the `__getattr__` of the library's `_types`."""
        if row := self.imported.get(name):
            home = import_module(row["module"].replace("..", f"{self.package.rpartition('.')[0]}."))
            return self.namespace.setdefault(name, getattr(home, row["name"]))
        # One lock for all libraries, whose types refer to each other.
        with forks.delayed(), forks.lock(Tables):
            if name not in self.namespace:
                self.namespace[name] = self._build(name)
            return self.namespace[name]

    def _build(self, name: str) -> Any:
        row: EnumRow | RecordRow
        if name in self.enums:
            row = self.enums[name]
            cls = make_enum(name, self.package, row["c_name"], row["type"], row["members"])
        elif name in self.records:
            cls = self._record(name, row := self.records[name])
        else:
            raise AttributeError(f"module {self.package!r} has no attribute {name!r}")
        if "doc" in row:
            cls.__doc__ = f"{cls.__doc__}\n\n{row['doc']}"
        return cls

    def _record(self, name: str, row: RecordRow) -> Any:
        fields = row["fields"]
        cls = make_record(
            name,
            self.package,
            row["c_name"],
            row["size"],
            row["alignment"],
            row.get("registers", ""),
            {key: self._field(key, each) for key, each in fields.items()},
            {key: self._field(key, each) for key, each in row.get("aliases", {}).items()},
            self.get(row["base"]) if "base" in row else Record,
        )
        cls._cubind_codec.data_size = row.get("data_size", row["size"])
        cls._cubind_codec.is_transparent = row.get("transparent", False)
        preset(cls, {key: each["default"] for key, each in fields.items() if "default" in each})
        cls._cubind_former_sizes = row.get("former_sizes", ())
        for key in (key for key, each in fields.items() if "since" in each):
            later = LaterField(cls._cubind_fields[key], fields[key]["since"], self._library)
            cls._cubind_keywords[key] = later
            setattr(cls, key, later)
        for method, module in row.get("constructors", {}).items():
            setattr(cls, method, StaticMethod(f"{self.package}.{module}", method))
        self.extend(cls)
        if "padding" in row or "number" in row:
            from . import small_records  # not on the way to most records

            if "padding" in row:
                small_records.pad(cls, row["padding"])
            else:
                small_records.stand_for_number(cls, row["number"])
        return cls

    def _library(self) -> Any:
        return import_module(f"{self.package}._functions")._library

    def _field(self, name: str, row: FieldRow) -> Field:
        codec: Any = self.codec(row["type"])
        if "count" in row:
            from .counted import CountedField, CountedTail

            cls = CountedTail if isinstance(codec, ArrayOf) else CountedField
            return cls(name, row["offset"], codec, row["count"])
        if "width" in row:
            codec = Bits(codec, row["first_bit"], row["width"])
        if letter := "P" if type(codec) is Pointer else codec.letter:
            return NumberField(name, row["offset"], codec, letter)
        return Field(name, row["offset"], codec)

    def returned(self, code: str) -> Any:
        return self.codec(code).returned

    def images(self, rows: dict[str, dict[str, str]]) -> dict[str, Callable[[], Any]]:
        """For each constant record or array, what makes a copy from its `type` and its `data`."""

        def maker(code: str, data: str) -> Callable[[], Any]:
            def make() -> Any:
                write(value := self.codec(code).ctype(), 0, bytes.fromhex(data))
                return value

            return make

        return {name: maker(row["type"], row["data"]) for name, row in rows.items()}

    def codec(self, code: str) -> Codec:
        return self.codecs.get(code) or self.codecs.setdefault(code, self._parse(code))

    def _parse(self, code: str) -> Codec:
        mark, rest = code[0], code[1:]
        if mark == "[":
            length, _, element = rest.partition("]")
            return ArrayOf(self.codec(element), int(length) if length else None)
        if mark == "*":
            return PointerTo(lambda: self.codec(rest))
        if mark == "W":
            number: Any = self.codec(rest)
            return WideChar(number.size, number.low < 0, number.ctype)
        if mark == "L":
            return WideText(lambda: self.codec(rest[1:]))
        if mark == "(":
            from .callbacks import FunctionPointer  # not on the way to most records

            return FunctionPointer(lambda: [self.codec(part) for part in split_signature(code)])
        if enum := self.enums.get(rest):
            return Enumerated(NUMBERS[enum["type"]], lambda: self.get(rest))  # type: ignore[arg-type]
        cls = self.get(rest)
        if hasattr(cls, "_cubind_codec"):
            return cls._cubind_codec  # type: ignore[no-any-return]
        return Enumerated(NUMBERS[cls._code], lambda: cls)  # type: ignore[arg-type]
