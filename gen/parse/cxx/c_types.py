"""Turns libclang's types into IR as the C front end would, with their typedefs and pointers.

A type that C could not declare stays a C++ class. Behind a pointer it is opaque, unless bound.
"""

import re
from collections.abc import Iterator
from typing import Any

from clang.cindex import CursorKind, TypeKind

from ... import ir
from ...errors import InputError
from .. import cuda
from ..c.declarations import MAX_NESTING
from .parser import FUNCTIONS
from .records import ARRAYS, Layouts, classes_in, enum_of, is_public, location, placed_fields
from .scopes import is_global
from .spelling import key_of, keyword_of

_NAMED_BY_TYPEDEF = re.compile(r"@[SUE]A@")  # in a declaration's USR


class NotC(Exception):
    """Why a declaration cannot be bound."""


def is_like_c(declaration: Any) -> bool:
    if declaration.kind == CursorKind.ENUM_DECL:
        is_plain = not declaration.is_scoped_enum() and declaration.type.get_size() <= 8
        return is_global(declaration) and is_plain
    type_ = declaration.type
    if key_of(type_) in cuda.SMALL:
        return True
    if (
        not (is_global(declaration) or declaration.is_anonymous())
        or declaration.specialized_template
    ):
        return False
    parts = list(declaration.get_children())
    kinds = *FUNCTIONS, CursorKind.VAR_DECL
    has_members = any(each.kind in kinds or not is_public(each) for each in parts)
    return bool(type_.is_pod()) and not has_members and not list(type_.get_bases())


def is_copied_as_bytes(type_: Any) -> bool:
    """If not, C++ passes it by a hidden pointer, and a copy may be more than its bytes."""
    for method in (method for each in classes_in(type_) for method in each.get_methods()):
        copies = method.is_copy_constructor() or method.is_move_constructor()
        is_special = copies or method.kind == CursorKind.DESTRUCTOR
        if method.is_virtual_method() or (is_special and not method.is_default_method()):
            return False
    return True


class CTypes:
    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts
        self.records: dict[str, ir.Record] = {}
        self.enums: dict[str, ir.Enum] = {}  # by USR, since some have no key
        self.typedefs: dict[str, ir.Typedef] = {}
        self.spellings: dict[str, str] = {}
        self.uninstantiated: list[str] = []  # a declaration does not instantiate what it passes
        self._unnamed: dict[str, str] = {}
        self._depth = 0

    def convert(self, type_: Any, at: Any, key: str = "", is_held: bool = True) -> ir.Type:
        """`at` is the declaration, and `key` what a record or an enum without a name goes by."""
        if self._depth > 2 * MAX_NESTING:
            raise InputError(f"{location(at)}: nested deeper than the limit of {MAX_NESTING}")
        self._depth += 1
        try:
            return self._convert(type_, at, key, is_held)
        finally:
            self._depth -= 1

    def _convert(self, type_: Any, at: Any, key: str, is_held: bool) -> ir.Type:
        declaration, kind = type_.get_declaration(), type_.kind
        if declaration.kind in (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL):
            if is_global(declaration):
                return self.typedef(declaration, is_held)
            return self.convert(declaration.underlying_typedef_type, declaration, key, is_held)
        if kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE):
            target = type_.get_pointee()
            inner = self.convert(target, at, key and f"{key}.target", is_held=False)
            return ir.Pointer(inner, target.get_canonical().is_const_qualified())
        if kind in (*ARRAYS, TypeKind.VECTOR):
            element = self.convert(type_.element_type, at, key and f"{key}.item")
            length = None if kind == TypeKind.INCOMPLETEARRAY else type_.element_count
            return ir.Array(element, length, kind == TypeKind.VECTOR)
        if kind == TypeKind.FUNCTIONPROTO:
            return self.signature(type_, at)
        if kind == TypeKind.RECORD:
            return self._record(declaration, key, is_held)
        if kind == TypeKind.ENUM:
            return self.enum(declaration, key)
        if kind == TypeKind.COMPLEX:
            return ir.Scalar("complex", type_.get_size(), type_.spelling.removeprefix("const "))
        if kind == TypeKind.WCHAR:
            return ir.Alias("wchar_t", self._wide_character(at))
        if kind != type_.get_canonical().kind:
            return self.convert(type_.get_canonical(), at, key, is_held)
        return self.layouts.convert(type_)

    def _wide_character(self, at: Any) -> ir.Type:
        scalar = ir.Scalar("int", 4, "int")
        return self.typedefs.setdefault("wchar_t", ir.Typedef("wchar_t", location(at), scalar)).type

    def typedef(self, declaration: Any, is_held: bool = False) -> ir.Alias:
        name, underlying = declaration.spelling, declaration.underlying_typedef_type
        target = self.convert(underlying, declaration, name, is_held)
        self.typedefs[name] = ir.Typedef(name, location(declaration), target)
        return ir.Alias(name, ir.resolve(target), underlying.get_canonical().is_const_qualified())

    def signature(self, type_: Any, at: Any) -> ir.Signature:
        types = list(type_.argument_types())
        declared = [each for each in at.get_children() if each.kind == CursorKind.PARM_DECL]
        if at.kind == CursorKind.FUNCTION_DECL and type_ == at.type:
            declared = list(at.get_arguments())
        if not all(map(is_copied_as_bytes, (type_.get_result(), *types))):
            raise NotC("it passes by value a class that is not copied as bytes")
        if len(declared) == len(types):
            parameters = [self._parameter(each.spelling, each.type, each) for each in declared]
        else:
            parameters = [self._parameter("", each, at) for each in types]
        result = self.convert(type_.get_result(), at)
        return ir.Signature(result, tuple(parameters), type_.is_function_variadic())

    def _parameter(self, name: str, type_: Any, at: Any) -> ir.Parameter:
        if "__va_list" in type_.get_canonical().spelling:
            return ir.Parameter(name, ir.Blob(type_.get_size(), "__builtin_va_list"))
        match ir.resolve(converted := self.convert(type_, at)):
            case ir.Signature():
                return ir.Parameter(name, ir.Pointer(converted))
            case ir.Array(element=element, length=length, vector=False):
                const = type_.get_canonical().spelling.startswith("const ")
                return ir.Parameter(name, ir.Pointer(element, const), True, length)
        return ir.Parameter(name, converted)

    def _key(self, declaration: Any, unnamed: str) -> str:
        if declaration.is_anonymous():
            return self._unnamed.setdefault(declaration.get_usr(), unnamed)
        if _NAMED_BY_TYPEDEF.search(declaration.get_usr()):
            return str(declaration.spelling)
        tag = re.sub(r"\W+", "_", ir.as_scope(key_of(declaration.type)))
        return f"{keyword_of(declaration)} {tag}"

    def enum(self, declaration: Any, key: str = "") -> ir.Type:
        if key_of(declaration.type) in self.layouts.enums or not is_like_c(declaration):
            return self.layouts.convert(declaration.type)
        key, underlying = self._key(declaration, key), self.layouts.underlying(declaration)
        self.enums[declaration.get_usr()] = enum_of(key, declaration, underlying)
        self.spellings |= {} if declaration.is_anonymous() else {key: key_of(declaration.type)}
        return ir.EnumType(key) if key else underlying

    def _record(self, declaration: Any, key: str, is_held: bool) -> ir.Type:
        type_, where = declaration.type, location(declaration)
        is_whole = self.layouts.has_size(type_)
        if is_held and not is_whole and declaration.specialized_template:
            self.uninstantiated.append(key_of(type_))
        if key_of(type_) not in self.layouts.records and is_held and is_whole:
            if not is_like_c(declaration) and (reason := self.layouts.attempt(type_)):
                raise NotC(reason)
        if key_of(type_) in self.layouts.records:
            return ir.RecordType(key_of(type_))
        key = self._key(declaration, key) or f"{where.file}:{where.line}.unnamed"
        if key not in self.records:
            union = declaration.kind == CursorKind.UNION_DECL
            self.records[key] = ir.Record(key, where, union=union)
            if is_whole and is_like_c(declaration):
                members = list(self._fields(type_, key))
                fields = tuple(each for each in members if each.name)
                size, alignment = type_.get_size(), type_.get_align()
                self.records[key] = ir.Record(
                    key, where, size, alignment, fields, union, len(fields) < len(members)
                )
                self.spellings |= {} if declaration.is_anonymous() else {key: key_of(type_)}
        return ir.RecordType(key)

    def _fields(self, type_: Any, key: str) -> Iterator[ir.Field]:
        for field, offset, bits, _ in placed_fields(type_):
            try:
                converted = self.convert(field.type, field, f"{key}.{field.spelling}")
            except NotC:
                inner = field.type.get_canonical()
                converted = ir.Blob(max(inner.get_size(), 0), inner.spelling)
            yield ir.Field(field.spelling, converted, offset, bits)
