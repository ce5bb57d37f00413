"""The name by which a C++ type is known here, and by which any scope can name it."""

import re
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from clang.cindex import CursorKind, PrintingPolicy, PrintingPolicyProperty, TypeKind

from .scopes import CLASSES, is_hidden, is_member

_SEEN: WeakKeyDictionary[Any, dict[str, bool]] = WeakKeyDictionary()  # by translation unit


def pathless(text: str) -> str:
    """clang calls an unnamed type after the path of its header."""
    return re.sub(r" at .*?:(\d+:\d+)\)", r" at \1)", text, flags=re.DOTALL)


def declaration_of(cursor: Any) -> str:
    """As clang understood it, without a body."""
    policy = PrintingPolicy.create(cursor)
    policy.set_property(PrintingPolicyProperty.TerseOutput, True)
    return str(cursor.pretty_printed(policy))


def _parts(type_: Any) -> Iterator[Any]:
    """The types that are spelled as part of this one."""
    if type_.kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE):
        yield type_.get_pointee()
    elif type_.kind == TypeKind.CONSTANTARRAY:
        yield type_.element_type
    elif type_.kind in (TypeKind.RECORD, TypeKind.ENUM):
        if (scope := type_.get_declaration().semantic_parent).kind in CLASSES:
            yield scope.type
        yield from map(type_.get_template_argument_type, range(type_.get_num_template_arguments()))


def _is_written_in_a_scope(type_: Any) -> bool:
    """clang spells an explicit specialization's arguments as they stand inside its namespace."""
    seen = _SEEN.setdefault(type_.translation_unit, {})
    if "<" in (text := type_.spelling) and text not in seen:
        seen[text] = any(map(_is_written_in_a_scope, _parts(type_)))
        if (
            type_.kind == TypeKind.RECORD
            and (cursor := type_.get_declaration()).specialized_template
        ):
            if cursor.semantic_parent.kind != CursorKind.TRANSLATION_UNIT:
                kinds = (each.kind for each in cursor.get_children())
                seen[text] |= any(kind.is_reference() or kind.is_expression() for kind in kinds)
    return seen.get(text, False)


def _specialized(type_: Any) -> str:
    """Without the aliases that its arguments may be written with, if they are all types."""
    name = type_.get_fully_qualified_name(PrintingPolicy.create(cursor := type_.get_declaration()))
    given = list(map(type_.get_template_argument_type, range(type_.get_num_template_arguments())))
    if not given or any(each.kind == TypeKind.INVALID for each in given) or is_member(cursor):
        return str(name)
    plain = (each.get_canonical() for each in given)
    arguments = (_specialized(e) if _is_written_in_a_scope(e) else e.spelling for e in plain)
    return f"{name.partition('<')[0]}<{', '.join(arguments)}>"


def keyword_of(declaration: Any) -> str:
    return {CursorKind.UNION_DECL: "union", CursorKind.ENUM_DECL: "enum"}.get(
        declaration.kind, "struct"
    )


def key_of(type_: Any) -> str:
    declaration = type_.get_canonical().get_declaration()
    if _is_written_in_a_scope(type_ := declaration.type.get_canonical()):
        return pathless(_specialized(type_))
    name = pathless(type_.spelling).replace("(anonymous namespace)::", "")
    return f"{keyword_of(declaration)} {name}" if is_hidden(declaration) else name
