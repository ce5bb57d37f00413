"""What a namespace or a class declares, and which of several declarations keeps a name."""

from collections.abc import Iterable, Iterator
from typing import Any

from clang import cindex
from clang.cindex import CursorKind

from ...identifiers import outermost

CLASSES = (CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL)
TEMPLATES = (CursorKind.CLASS_TEMPLATE, CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION)

_Scope = dict[str, list[Any]]
_NOT_TYPES = (
    *(CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD),
    *(CursorKind.VAR_DECL, CursorKind.FIELD_DECL),
)


def _is_transparent(cursor: Any) -> bool:
    """Whether what it declares is found in the scope around it."""
    if cursor.kind != CursorKind.NAMESPACE:
        return bool(cursor.kind == CursorKind.LINKAGE_SPEC)
    return not cursor.spelling or bool(cindex.conf.lib["clang_Cursor_isInlineNamespace"](cursor))


def _around(cursor: Any) -> Iterator[Any]:
    while (cursor := cursor.semantic_parent).kind != CursorKind.TRANSLATION_UNIT:
        yield cursor


def is_global(cursor: Any) -> bool:
    return all(each.kind == CursorKind.LINKAGE_SPEC for each in _around(cursor))


def is_member(cursor: Any) -> bool:
    return cursor.semantic_parent.kind in CLASSES + TEMPLATES


def qualified(cursor: Any) -> str:
    names = [each.spelling for each in (cursor, *_around(cursor))]
    return "::".join(filter(None, reversed(names)))


def namespaces(cursor: Any) -> tuple[str, ...]:
    """Those that a program has to write before the declaration's name."""
    found = (each for each in _around(cursor) if each.kind == CursorKind.NAMESPACE)
    return tuple(reversed([each.spelling for each in found if not _is_transparent(each)]))


def _inside(scope: Any) -> Iterator[Any]:
    for child in scope.get_children():
        if child.kind.is_declaration():
            yield child
            yield from _inside(child) if _is_transparent(child) else ()


def declared_in(unit: Any, names: tuple[str, ...]) -> _Scope:
    """By name. A namespace may be opened many times."""
    # Kept on the unit: cursors refer to it, so a table elsewhere would keep it alive.
    known: dict[tuple[str, ...], _Scope] = vars(unit).setdefault("cubind_scopes", {})
    if names not in known:
        parts = declared_in(unit, names[:-1]).get(names[-1], []) if names else [unit.cursor]
        known[names] = {}
        for child in (child for part in parts for child in _inside(part)):
            known[names].setdefault(child.spelling, []).append(child)
    return known[names]


def is_hidden(declaration: Any) -> bool:
    """Whether a function or a variable has the name of this type, as with `struct stat`."""
    name = declaration.spelling
    if is_member(declaration):
        others = [c for c in declaration.semantic_parent.get_children() if c.spelling == name]
    else:
        others = declared_in(declaration.translation_unit, namespaces(declaration)).get(name, [])
    return any(each.kind in _NOT_TYPES for each in others)


def _named_by(using: Any) -> tuple[str, ...]:
    """The namespace that a `using` takes names from."""
    parts = [each for each in using.get_children() if each.kind == CursorKind.NAMESPACE_REF]
    return (*namespaces(parts[-1].referenced), parts[-1].spelling) if parts else ()


class Names:
    """Python has one namespace for declarations of a kind that C++ keeps in several."""

    def __init__(self, cursors: Iterable[Any], beside: Iterable[Any] = ()) -> None:
        """A `using` among those `beside` makes functions overloads of the ones where it stands."""
        kinds = CursorKind.USING_DIRECTIVE, CursorKind.USING_DECLARATION
        usings = (each for each in beside if each.kind in kinds)
        self._moved = {(_named_by(each), each.spelling): namespaces(each) for each in usings}
        self._rivals: dict[str, set[tuple[str, ...]]] = {}
        for cursor in cursors:
            self._rivals.setdefault(self._key(cursor), set()).add(self._scope(cursor))

    @staticmethod
    def _key(cursor: Any) -> str:
        return str(cursor.spelling.replace("_", "").lower())

    def _scope(self, cursor: Any) -> tuple[str, ...]:
        own = namespaces(cursor)
        return self._moved.get((own, cursor.spelling), self._moved.get((own, ""), own))

    def __call__(self, cursor: Any) -> str:
        scope = self._scope(cursor)
        keeps_it = scope == outermost({scope, *self._rivals.get(self._key(cursor), ())})
        return "_".join((*(() if keeps_it else scope), cursor.spelling))
