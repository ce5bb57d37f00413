"""What a name finds in a class, by C++'s rules for bases, hiding and using-declarations."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from clang.cindex import CursorKind, TypeKind

from ... import ir
from .. import cuda
from .records import bases, classes_in, is_public
from .spelling import key_of
from .templates import deduced, parameters_of


class Found(NamedTuple):
    cursor: Any
    is_public: bool


def declarations(type_: Any) -> list[Any]:
    """Those in a class, or in the template that it is an instance of."""
    declaration = type_.get_declaration()
    children = [c for c in declaration.get_children() if c.kind.is_declaration()]
    if not children and (pattern := declaration.specialized_template):
        children = list((pattern.get_definition() or pattern).get_children())
    return children


def nested(type_: Any) -> Iterator[Any]:
    """The public ones, and friends."""
    return (c for c in declarations(type_) if is_public(c) or c.kind == CursorKind.FRIEND_DECL)


def _copies(method: Any) -> bool:
    if method.kind == CursorKind.CONSTRUCTOR:
        return bool(method.is_copy_constructor() or method.is_move_constructor())
    return bool(
        method.is_copy_assignment_operator_method() or method.is_move_assignment_operator_method()
    )


def needs_cxx_to_copy(type_: Any) -> bool:
    """Whether a copy of a class may be something else than a copy of its bytes."""
    return any(map(_has_its_own_copy, classes_in(type_, but=cuda.SMALL)))


def _has_its_own_copy(type_: Any) -> bool:
    for method in type_.get_methods():
        if method.is_virtual_method() or (_copies(method) and not method.is_default_method()):
            return True
    for each in (c for c in declarations(type_) if c.kind == CursorKind.FUNCTION_TEMPLATE):
        is_forwarding = [p.type.kind for p in parameters_of(each)] == [TypeKind.RVALUEREFERENCE]
        if is_forwarding and _name(each, type_) in (ir.CONSTRUCTOR, "operator=") and deduced(each):
            return True
    return False


def _name(cursor: Any, type_: Any) -> str:
    """clang calls an inherited constructor after the class, or after a base that is a template."""
    name = str(cursor.spelling)
    has_arguments = name.endswith(">") and not name.startswith("operator")
    is_constructor = has_arguments or name == type_.get_declaration().spelling
    return ir.CONSTRUCTOR if is_constructor or cursor.kind == CursorKind.CONSTRUCTOR else name


def _overrides(own: Any, inherited: Any) -> bool:
    def signature(method: Any) -> tuple[object, ...]:
        taken = (each.get_canonical().spelling for each in method.type.argument_types())
        return method.kind, method.is_const_method(), *taken

    return signature(own) == signature(inherited)


def _usings(type_: Any) -> list[Any]:
    return [each for each in declarations(type_) if each.kind == CursorKind.USING_DECLARATION]


def _own(type_: Any) -> dict[str, list[Found]]:
    """A name that is no function's finds none, but hides those of the bases."""
    found: dict[str, list[Found]] = {}
    # Once an inherited constructor is used, clang declares one there that lacks the defaults.
    implicit = [each.location for each in _usings(type_)]
    for method in (each for each in type_.get_methods() if each.location not in implicit):
        if method.kind != CursorKind.DESTRUCTOR and not _copies(method):
            found.setdefault(_name(method, type_), []).append(Found(method, is_public(method)))
    for each in declarations(type_):
        if each.kind == CursorKind.FUNCTION_TEMPLATE:
            found.setdefault(_name(each, type_), []).append(Found(each, is_public(each)))
        elif each.kind in (CursorKind.VAR_DECL, CursorKind.FIELD_DECL):
            found.setdefault(each.spelling, [])
    return found


def _brought_in(using: Any, type_: Any) -> list[Found]:
    """In a template, clang does not say which base is meant, so it may be any."""
    name, children = _name(using, type_), list(using.get_children())
    is_resolved = any(each.kind == CursorKind.OVERLOADED_DECL_REF for each in children)
    named = [each.type.get_canonical() for each in children if each.kind == CursorKind.TYPE_REF]
    sources = [base for base, _, _ in bases(type_)]
    if is_resolved and not any(each.kind == CursorKind.TEMPLATE_REF for each in children):
        sources = [each for each in named[-1:] if each.kind == TypeKind.RECORD]
    return [
        Found(cursor, was_public if name == ir.CONSTRUCTOR else is_public(using))
        for base in sources
        for cursor, was_public in lookup(base).get(name, [])
    ]


def lookup(type_: Any, parent: str | None = None) -> dict[str, list[Found]]:
    """The functions of each name. Left out are the names that come from the base `parent` alone."""
    found = _own(type_)
    for using in _usings(type_):
        for each in _brought_in(using, type_):
            own = found.setdefault(_name(using, type_), [])
            if not any(_overrides(other.cursor, each.cursor) for other in own):
                own.append(each)
    hidden = {*found, ir.CONSTRUCTOR, "operator="}
    for base, _, public in (each for each in bases(type_) if key_of(each[0]) != parent):
        for name, functions in lookup(base).items():
            if name not in hidden:
                found.setdefault(name, []).extend(Found(c, ok and public) for c, ok in functions)
    return found


def brings_in_functions(using: Any, type_: Any) -> bool:
    return bool(_brought_in(using, type_))
