"""The nested types and the constants of a class. For an instance, only the compiler knows them."""

import struct
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from clang.cindex import CursorKind, TypeKind

from ... import ir
from .lookup import brings_in_functions, nested
from .records import Layouts, bases
from .scopes import CLASSES, is_hidden
from .spelling import key_of, keyword_of

_FLOATING = (TypeKind.FLOAT, TypeKind.DOUBLE, TypeKind.LONGDOUBLE)
_TYPES = (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL, CursorKind.ENUM_DECL, *CLASSES)
_VALUE = (
    "using {tag} = decltype({name}); "
    "static_assert(sizeof({tag}) <= 8 || std::is_floating_point<{tag}>::value); "
    "enum {tag}_whole : long long {{ {tag}_i = (long long){name} }}; "
    "enum {tag}_real : long long {{ {tag}_f = __builtin_bit_cast(long long, (double){name}) }};"
)
_DEFAULT = (
    "enum {tag} {{ {tag}_i = "
    "__is_constructible({name}) && !__is_trivially_constructible({name}) }};"
)


class Question(NamedTuple):
    """A line of C++, whose declarations begin with `tag`."""

    key: str
    kind: Literal["type", "value", "default"]
    name: str
    form: str

    def line(self, tag: str) -> str:
        name = f"{ir.as_scope(self.key)}::{self.name}" if self.name else self.key
        return self.form.format(tag=tag, name=name)


def _visible(type_: Any, inherited: str | None) -> Iterator[Any]:
    """What is declared in a class, and in the bases that its Python class does not inherit."""
    for base, _, public in bases(type_):
        if public and key_of(base) != inherited:
            yield from _visible(base, None)
    yield from nested(type_)


def questions(key: str, layouts: Layouts) -> Iterator[Question]:
    for child in _visible(layouts.types[key], layouts.records[key].base):
        parts = child.get_children()
        constants = [c.spelling for c in parts if c.kind == CursorKind.ENUM_CONSTANT_DECL]
        if child.kind in _TYPES and not child.is_anonymous():
            # Naming a member makes the compiler instantiate a scoped enum.
            use = f" static_assert(sizeof({{tag}}::{constants[0]}));" if constants else ""
            keyword = keyword_of(child) if is_hidden(child) else ""
            yield Question(key, "type", child.spelling, f"using {{tag}} = {keyword} {{name}};{use}")
        if child.kind == CursorKind.ENUM_DECL and not child.is_scoped_enum():
            yield from (Question(key, "value", name, _VALUE) for name in constants)
        elif child.kind == CursorKind.VAR_DECL:
            yield Question(key, "value", child.spelling, _VALUE)
    yield Question(key, "default", "", _DEFAULT)


def unbound(key: str, layouts: Layouts) -> Iterator[ir.Skipped]:
    for child in _visible(type_ := layouts.types[key], layouts.records[key].base):
        name = f"{ir.as_scope(key)}::{child.displayname}"
        if child.kind in (CursorKind.FUNCTION_TEMPLATE, CursorKind.CLASS_TEMPLATE):
            yield ir.Skipped(name, "a member template")
        elif child.kind == CursorKind.USING_DECLARATION and not brings_in_functions(child, type_):
            yield ir.Skipped(name, "a using-declaration of something else than a function")


def _first_value(cursor: Any) -> int:
    return int(next(c for c in cursor.get_children() if c.kind.is_declaration()).enum_value)


def answer(
    question: Question, tag: str, declared: dict[str, Any], cls: ir.Class, layouts: Layouts
) -> None:
    """Adds to `cls` what the compiler made of the question's line."""
    key, kind, name, _ = question
    if kind == "default":
        if _first_value(declared[tag]):  # perhaps one that the compiler supplies
            signature = ir.Signature(ir.RecordType(key), ())
            cls.members.append(ir.Member(ir.CONSTRUCTOR, f"{ir.as_scope(key)}()", signature, key))
        return
    type_ = layouts.convert(written := declared[tag].underlying_typedef_type)
    if kind == "type":
        cls.types[name] = type_
    elif written.get_canonical().kind in _FLOATING:
        (real,) = struct.unpack("d", struct.pack("q", _first_value(declared[f"{tag}_real"])))
        cls.constants[name] = type_, real
    else:
        number = layouts.enums[type_.key].underlying if isinstance(type_, ir.EnumType) else type_
        whole = _first_value(declared[f"{tag}_whole"])
        unsigned = isinstance(number, ir.Scalar) and number.kind == "uint"
        cls.constants[name] = type_, whole % (1 << 64) if unsigned else whole
