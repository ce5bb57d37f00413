"""Finds the operators that are declared outside their classes, or as friends."""

from collections.abc import Iterator, Mapping
from typing import Any

from clang.cindex import CursorKind, TypeKind

from .lookup import nested
from .parser import Unit
from .spelling import key_of


def _candidates(unit: Unit, types: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each class, with each operator that C++ would look at for it."""
    scopes: dict[str, list[Any]] = {}
    for key, type_ in types.items():
        declaration = type_.get_declaration()
        place = declaration.semantic_parent.get_usr()
        if place not in scopes:
            scopes[place] = [c for c in unit.neighbours(declaration) if _is_operator(c)]
        friends = [
            c for f in nested(type_) if f.kind == CursorKind.FRIEND_DECL for c in f.get_children()
        ]
        yield from ((key, cursor) for cursor in (*scopes[place], *filter(_is_operator, friends)))


def _is_operator(cursor: Any) -> bool:
    kinds = CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE
    name = cursor.spelling
    return (
        cursor.kind in kinds
        and name.startswith("operator")
        and name[8:9] not in ' "_'
        and not name[8].isalnum()
    )


def _operands(cursor: Any) -> list[Any]:
    types = (each.get_canonical() for each in cursor.type.argument_types())
    return [each.get_pointee() if each.kind == TypeKind.LVALUEREFERENCE else each for each in types]


def _takes(cursor: Any, key: str) -> bool:
    return any(each.kind == TypeKind.RECORD and key_of(each) == key for each in _operands(cursor))


def plain(unit: Unit, types: Mapping[str, Any]) -> list[Any]:
    """Those that are no templates."""
    found = {
        cursor.get_usr(): cursor
        for key, cursor in _candidates(unit, types)
        if cursor.kind == CursorKind.FUNCTION_DECL and _takes(cursor, key)
    }
    return list(found.values())


def templated(unit: Unit, types: Mapping[str, Any]) -> Iterator[tuple[str, Any, bool]]:
    """Each class and operator template for it, and whether all its operands are of that class."""
    for key, cursor in _candidates(unit, types):
        name = types[key].get_declaration().spelling
        mine = [
            each.spelling.removeprefix("const ").partition("<")[0].rpartition("::")[2] == name
            for each in _operands(cursor)
        ]
        if any(mine) and not (cursor.kind == CursorKind.FUNCTION_DECL and _takes(cursor, key)):
            yield key, cursor, all(mine)
