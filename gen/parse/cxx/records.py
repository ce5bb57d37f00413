"""Turns libclang's types into IR: records with their bases flattened, and enums."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from clang.cindex import AccessSpecifier, CursorKind, TypeKind

from ... import ir
from ...errors import InputError
from ..c.declarations import MAX_NESTING
from .spelling import key_of

MAX_CLASSES = 1000
MAX_FIELDS = 1_000_000

_SCALARS: dict[ir.ScalarKind, str] = {
    "int": "SCHAR SHORT INT LONG LONGLONG INT128",
    "uint": "UCHAR USHORT UINT ULONG ULONGLONG UINT128 CHAR16 CHAR32",
    "char": "CHAR_S CHAR_U",
    "bool": "BOOL",
    "float": "FLOAT DOUBLE LONGDOUBLE",
}
_KINDS = {name: kind for kind, names in _SCALARS.items() for name in names.split()}
ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
_STANDARD = {"std::basic_string<char>": ir.STRING, "std::basic_ostream<char>": ir.STREAM}


def _length(array: Any) -> int | None:
    return array.element_count if array.kind == TypeKind.CONSTANTARRAY else None


def _as_array(type_: Any) -> tuple[Any, int | None] | None:
    """The element type and length of a C array or a `std::array`."""
    if type_.kind == TypeKind.RECORD and key_of(type_).startswith("std::array<"):
        type_ = next(iter(type_.get_fields())).type.get_canonical()
    if type_.kind in ARRAYS:
        return type_.element_type.get_canonical(), _length(type_)
    return None


def enum_of(key: str, cursor: Any, underlying: ir.Scalar, prefix: str = "") -> ir.Enum:
    """libclang gives the values as signed, unless the type is spelled with `unsigned`."""
    declaration = cursor.get_definition() or cursor
    is_unsigned = underlying.kind in ("uint", "bool")
    modulus = 2 if underlying.kind == "bool" else 1 << 8 * underlying.size
    members = tuple(
        (prefix + each.spelling, each.enum_value % modulus if is_unsigned else each.enum_value)
        for each in declaration.get_children()
        if each.kind == CursorKind.ENUM_CONSTANT_DECL
    )
    head = takewhile(lambda token: token.spelling != "{", declaration.get_tokens())
    is_fixed = any(token.spelling == ":" for token in head)
    form = "scoped" if cursor.is_scoped_enum() else "fixed" if is_fixed else "plain"
    return ir.Enum(key, location(cursor), underlying, members, form)  # type: ignore[arg-type]


def location(cursor: Any) -> ir.Location:
    place = cursor.location
    return ir.Location(place.file.name if place.file else "", place.line)


def is_public(cursor: Any) -> bool:
    return cursor.access_specifier not in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED)


def bases(type_: Any, offset: int = 0) -> Iterator[tuple[Any, int, bool]]:
    """Each direct base, where it starts, and whether it is public."""
    for base in type_.get_bases():
        if base.is_virtual_base():
            raise InputError(f"{location(base)}: {type_.spelling} has a virtual base")
        start = offset + base.get_base_offsetof(type_.get_declaration()) // 8
        yield base.type.get_canonical(), start, is_public(base)


def classes_in(type_: Any, but: Container[str] = ()) -> Iterator[Any]:
    """The class itself, its bases and those of its fields, at any depth and each once."""
    waiting, seen = [type_], set()
    while waiting:
        each = waiting.pop().get_canonical()
        if each.kind in ARRAYS:
            waiting.append(each.element_type)
        elif each.kind == TypeKind.RECORD and each.get_declaration() not in seen:
            seen.add(each.get_declaration())
            if key_of(each) not in but:
                yield each
                parts = *(b for b, _, _ in bases(each)), *(f.type for f in each.get_fields())
                waiting += reversed(parts)


def _check_field_count(type_: Any) -> None:
    """For a size or an offset, clang visits every field's fields, however often a type recurs."""
    total, level = 0, Counter([type_.get_declaration()])
    while level and total <= MAX_FIELDS:
        below: Counter[Any] = Counter()
        for record, times in level.items():
            for inner in (field.type.get_canonical() for field in record.type.get_fields()):
                total += times
                if inner.kind == TypeKind.RECORD:
                    below[inner.get_declaration()] += times
        level = below
    if total > MAX_FIELDS:
        where, limit = location(type_.get_declaration()), f"{MAX_FIELDS:,} nested fields"
        raise InputError(f"{where}: {type_.spelling} goes past the limit of {limit}")


def placed_fields(
    type_: Any, start: int = 0, depth: int = 0
) -> Iterator[tuple[Any, int, tuple[int, int] | None, int]]:
    """Each with its offset, its bits, and `depth` plus the anonymous members that it is inside."""
    for field in type_.get_fields():
        if field.get_field_offsetof() < 0:
            raise InputError(f"{location(field)}: clang cannot place {field.spelling}")
        offset, shift = divmod(8 * start + field.get_field_offsetof(), 8)
        inner = field.type.get_canonical()
        if inner.kind == TypeKind.RECORD and inner.get_declaration().is_anonymous_record_decl():
            yield from placed_fields(inner, offset, depth + 1)
        else:
            bits = (shift, field.get_bitfield_width()) if field.is_bitfield() else None
            yield field, offset, bits, depth


def _cleans_up(method: Any) -> bool:
    if method.kind != CursorKind.DESTRUCTOR or method.is_default_method():
        return False
    pattern = method.specialized_template or method
    body = [token.spelling for token in (pattern.get_definition() or pattern).get_tokens()]
    return body[-2:] != ["{", "}"]


def _put(fields: dict[str, ir.Field], field: ir.Field) -> None:
    """One of the same name, from an earlier base, gets `_base_` before it."""
    if hidden := fields.pop(field.name, None):
        _put(fields, replace(hidden, name=f"_base_{field.name}"))
    fields[field.name] = field


class Layouts:
    def __init__(self) -> None:
        self.types: dict[str, Any] = {}  # of the records
        self.records: dict[str, ir.Record] = {}
        self.enums: dict[str, ir.Enum] = {}
        self.vtables: dict[str, list[tuple[int, str]]] = {}
        self._counted: set[Any] = set()

    def has_size(self, record: Any) -> bool:
        """Refuses one that clang would take too long to lay out."""
        if record.get_declaration() not in self._counted:
            _check_field_count(record)
            self._counted.add(record.get_declaration())
        return bool(record.get_size() >= 0)

    def convert(self, type_: Any) -> ir.Type:
        type_ = type_.get_canonical()
        kind, size = type_.kind, type_.get_size()
        if kind == TypeKind.VOID:
            return ir.Void()
        if kind.name in _KINDS:
            return ir.Scalar(_KINDS[kind.name], size, type_.spelling.removeprefix("const "))
        if kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE):
            target = type_.get_pointee()
            make = ir.Pointer if kind == TypeKind.POINTER else ir.Reference
            return make(self.convert(target), target.is_const_qualified())
        if kind in ARRAYS:
            return ir.Array(self.convert(type_.element_type), _length(type_))
        if kind == TypeKind.RECORD:
            return _STANDARD.get(key_of(type_)) or ir.RecordType(key_of(type_))
        if kind == TypeKind.ENUM:
            return self._enum(type_.get_declaration())
        return ir.Blob(max(size, 0), type_.spelling)  # a negative size is libclang's error code

    def underlying(self, enum: Any) -> ir.Scalar:
        type_ = enum.enum_type.get_canonical()
        if isinstance(found := self.convert(type_), ir.Scalar):
            return found
        kind: ir.ScalarKind = "int" if type_.kind == TypeKind.WCHAR else "uint"  # or char8_t
        return ir.Scalar(kind, type_.get_size(), type_.spelling)

    def _enum(self, cursor: Any) -> ir.Type:
        key, underlying = key_of(cursor.type), self.underlying(cursor)
        if cursor.is_anonymous():
            return underlying
        if not 0 < underlying.size <= 8:  # libclang has 64 bits of each value
            return ir.Blob(max(underlying.size, 0), key)
        self.enums[key] = enum_of(key, cursor, underlying, f"{ir.as_scope(key)}::")
        return ir.EnumType(key)

    def attempt(self, type_: Any) -> str:
        """As `add`. If that fails, nothing is added, and this says why."""
        self.has_size(type_)  # past this limit g++ cannot compile the header, whatever is skipped
        before = dict(self.types), dict(self.records), dict(self.enums), dict(self.vtables)
        try:
            self.add(type_)
        except InputError as error:
            self.types, self.records, self.enums, self.vtables = before
            return re.sub(r"^.*?:\d+: ", "", str(error))
        return ""

    def add(self, type_: Any, depth: int = 0) -> str:
        """Lay out a class, with its bases and the classes of its fields."""
        type_ = type_.get_canonical().get_declaration().type.get_canonical()
        key, where = key_of(type_), location(type_.get_declaration())
        if key in self.records:
            return key
        if not self.has_size(type_):
            raise InputError(f"{where}: {key} is incomplete, or is a part of a template")
        if depth > MAX_NESTING or len(self.records) > MAX_CLASSES:
            limits = f"the limits of {MAX_NESTING} levels and {MAX_CLASSES} classes"
            raise InputError(f"{where}: {key} goes past {limits}")
        if any(map(_cleans_up, type_.get_methods())):
            raise InputError(f"{where}: {key} is no value type, since its destructor does work")
        fields: dict[str, ir.Field] = {}
        is_dynamic = any(method.is_virtual_method() for method in type_.get_methods())
        vtables = [(0, key)] if is_dynamic else []
        parent = None
        for base, offset, public in bases(type_):
            inherited = self.add(base, depth + 1)
            parent = parent or (inherited if public and not offset else None)
            for each in self.records[inherited].fields:
                _put(fields, replace(each, offset=each.offset + offset))
            # A base's table is the derived class's own; a member's is the member's.
            found = self.vtables[inherited]
            vtables += [(offset + at, key if owner == inherited else owner) for at, owner in found]
        for each in self._fields(type_, depth, vtables):
            _put(fields, each)
        size, alignment = type_.get_size(), type_.get_align()
        ends = [*map(self._end, fields.values()), *(offset + 8 for offset, _ in vtables)]
        self.records[key] = ir.Record(
            key,
            where,
            size,
            alignment,
            tuple(fields.values()),
            base=parent,
            data_size=min(max(ends, default=0), size),
        )
        self.types[key], self.vtables[key] = type_, sorted(set(vtables))
        return key

    def _end(self, field: ir.Field) -> int:
        """Of its data. A member that may overlap others ends where its own data does."""
        if field.bits:
            return field.offset + (sum(field.bits) + 7) // 8
        if isinstance(field.type, ir.RecordType) and field.type.key in self.records:
            return field.offset + (self.records[field.type.key].data_size or 0)
        return field.offset + self._size(field.type)

    def _size(self, type_: ir.Type) -> int:
        match type_:
            case ir.Array(element=element, length=length):
                return self._size(element) * (length or 0)
            case ir.RecordType(key=key):
                return self.records[key].size or 0
            case ir.EnumType(key=key):
                return self.enums[key].underlying.size
            case ir.Scalar(size=size) | ir.Blob(size=size) if size:
                return size
            case ir.Pointer():
                return 8
        return 1 << 63  # not known, so all the rest of the class

    def _fields(self, type_: Any, outer: int, vtables: list[tuple[int, str]]) -> Iterator[ir.Field]:
        for field, offset, bits, depth in placed_fields(type_, depth=outer):
            inner, count = field.type.get_canonical(), 1
            while array := _as_array(inner):
                inner, count = array[0], count * (array[1] or 0)
            if inner.kind == TypeKind.RECORD and (
                nested := self.vtables[self.add(inner, depth + 1)]
            ):
                starts = range(offset, offset + count * inner.get_size(), inner.get_size())
                vtables += [(first + at, owner) for first in starts for at, owner in nested]
            if field.spelling:
                yield ir.Field(
                    field.spelling, self._stored(field.type.get_canonical()), offset, bits
                )

    def _stored(self, type_: Any) -> ir.Type:
        """A pointer in a field is only an address, so that Python never follows it."""
        if array := _as_array(type_):
            return ir.Array(self._stored(array[0]), array[1])
        found = self.convert(type_)
        return ir.Pointer(ir.Void()) if isinstance(found, ir.Pointer | ir.Reference) else found
