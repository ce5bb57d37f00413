"""What a launch needs of a kernel's declaration: its symbol, and where its pointers lead."""

from collections.abc import Callable, Iterator
from typing import Any

from clang.cindex import CursorKind, TypeKind

from ... import ir
from ...identifiers import elided
from .. import cuda
from .records import bases
from .spelling import key_of

_Convert = Callable[[Any], ir.Type]
_STUB = "__device_stub__"  # clang's name for the host's side of a kernel starts so
_MOST_ITEMS = 256  # of an array whose pointers are checked


def shown(parameter: Any) -> str:
    type_ = elided(parameter.type.spelling.removeprefix("typename "))
    return f"{type_} {parameter.spelling}".replace("* ", "*").strip()


def symbol_of(kernel: Any) -> str:
    """As nvcc has it, which gives a static kernel no mark."""
    name, stub = kernel.spelling, _STUB + kernel.spelling
    mangled: str = kernel.mangled_name
    if mangled == stub:
        return str(name)
    for written in (f"L{len(stub)}{stub}", f"{len(stub)}{stub}"):
        mangled = mangled.replace(written, f"{len(name)}{name}", 1)
    return mangled


def _leaves(type_: Any, seen: set[Any]) -> set[ir.Type]:
    if (type_ := type_.get_canonical()).kind == TypeKind.CONSTANTARRAY:
        return _leaves(type_.element_type, seen)
    if type_.kind == TypeKind.RECORD and key_of(type_) in cuda.NUMBERS:
        return {ir.Blob(type_.get_size(), key_of(type_))}
    if type_.kind == TypeKind.RECORD and type_.get_size() > 0:
        if type_.get_declaration() in seen:
            return set()
        seen.add(type_.get_declaration())
        parts = (each.type for each in (*type_.get_bases(), *type_.get_fields()))
        return {leaf for part in parts for leaf in _leaves(part, seen)}
    if type_.kind in (TypeKind.FLOAT, TypeKind.DOUBLE):
        return {ir.Scalar("float", type_.get_size(), type_.kind.name.lower())}
    return {ir.Void()}


def target_of(type_: Any, convert: _Convert) -> ir.Type:
    """Integers in a class say nothing of its arrays: CUTLASS keeps any element in them."""
    if (type_ := type_.get_canonical()).kind == TypeKind.ENUM:
        return ir.Array(convert(type_.get_declaration().enum_type), None)
    if type_.kind == TypeKind.RECORD and key_of(type_) in cuda.NUMBERS:
        return ir.Blob(type_.get_size(), key_of(type_))
    if type_.kind in (TypeKind.RECORD, TypeKind.CONSTANTARRAY):
        leaves = _leaves(type_, set())
        return ir.Array(leaves.pop(), None) if len(leaves) == 1 else ir.Void()
    return ir.Void() if type_.kind == TypeKind.POINTER else convert(type_)


def pointers_in(
    type_: Any, convert: _Convert, path: str = "", start: int = 0
) -> Iterator[ir.Field]:
    """Not those in a union, of which any might be meant."""
    if (type_ := type_.get_canonical()).kind == TypeKind.POINTER:
        yield ir.Field(path[1:], ir.Pointer(target_of(type_.get_pointee(), convert)), start)
    elif type_.kind == TypeKind.CONSTANTARRAY:
        item = type_.element_type
        first = list(pointers_in(item, convert, f"{path}[]", start))
        for index in range(min(type_.element_count, _MOST_ITEMS)):
            step = index * item.get_size()
            yield from (ir.Field(each.name, each.type, each.offset + step) for each in first)
    elif type_.kind == TypeKind.RECORD and type_.get_declaration().kind != CursorKind.UNION_DECL:
        for base, offset, _ in bases(type_, start):
            yield from pointers_in(base, convert, path, offset)
        for field in type_.get_fields():
            inner = f"{path}.{field.spelling}" if field.spelling.isidentifier() else path
            offset = start + field.get_field_offsetof() // 8
            yield from pointers_in(field.type, convert, inner, offset)
