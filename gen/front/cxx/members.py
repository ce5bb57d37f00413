"""Finds the functions of a class, and the ways to call each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from clang.cindex import AvailabilityKind, CursorKind, TypeKind

from ... import ir
from .layouts import Layouts, bases, is_public
from .parser import FILE, is_for_device, is_kernel
from .spelling import key_of


def _has_default(parameter: Any) -> bool:
    return any(token.spelling == "=" for token in parameter.get_tokens())


def _is_defined(cursor: Any) -> bool:
    """Whether the shim could link to it. A virtual function is reached through its class."""
    if cursor.is_virtual_method() or cursor.is_default_method():
        return True
    return bool(cursor.get_definition() or (cursor.specialized_template or cursor).get_definition())


@dataclass
class Finder:
    layouts: Layouts
    skipped: list[ir.Skipped]
    made_on_device: set[str] = field(default_factory=set)  # classes, from some arguments

    def variants(self, cursor: Any, owner: str, callee: str, result: Any) -> Iterator[ir.Member]:
        """One member for each number of arguments that the defaults allow."""
        scope = f"{owner}::" if owner else ""
        if is_for_device(cursor) or is_kernel(cursor):
            self.skipped.append(ir.Skipped(scope + cursor.displayname, ir.FOR_DEVICE))
            if cursor.kind == CursorKind.CONSTRUCTOR and list(cursor.get_arguments()):
                self.made_on_device.add(owner)
            return
        if cursor.location.file.name != FILE and not _is_defined(cursor):
            self.skipped.append(ir.Skipped(scope + cursor.displayname, "not defined in the header"))
            return
        declared = list(cursor.get_arguments())
        parameters = [ir.Parameter(p.spelling, self.layouts.convert(p.type)) for p in declared]
        constructs = cursor.kind == CursorKind.CONSTRUCTOR
        has_self = bool(owner) and not constructs and not cursor.is_static_method()
        returned = ir.RecordType(owner) if constructs else self.layouts.convert(result)
        least = next((i for i, each in enumerate(declared) if _has_default(each)), len(declared))
        for count in range(least, len(declared) + 1):
            shown = ", ".join(each.type.get_canonical().spelling for each in declared[:count])
            spelled = cursor.spelling.partition("<")[0] if constructs else cursor.spelling
            yield ir.Member(
                ir.CONSTRUCTOR if constructs else _name(cursor),
                f"{scope}{spelled}({shown})",
                ir.Signature(returned, tuple(parameters[:count])),
                owner,
                callee,
                has_self,
                const=has_self and cursor.is_const_method(),
                explicit=bool(owner) and cursor.is_explicit_method(),
            )

    def of_class(self, key: str) -> Iterator[ir.Member]:
        """Its own, and those of bases that its Python class does not inherit."""
        type_, parent = self.layouts.types[key], self.layouts.records[key].base
        # With no constructor of its own, a class is made from its fields.
        made = [m for m in type_.get_methods() if m.kind == CursorKind.CONSTRUCTOR]
        yield from self._declared(key, type_, not all(m.is_default_method() for m in made))
        hidden = {method.spelling for method in type_.get_methods()}
        for base, _, public in bases(type_):
            if public and key_of(base) != parent:
                yield from self._inherited(key, base, hidden)

    def _inherited(self, key: str, base: Any, hidden: set[str]) -> Iterator[ir.Member]:
        yield from self._declared(key, base, constructors=False, hidden=hidden)
        hidden = hidden | {method.spelling for method in base.get_methods()}
        for older, _, public in bases(base):
            if public:
                yield from self._inherited(key, older, hidden)

    def _declared(
        self, key: str, type_: Any, constructors: bool, hidden: set[str] | None = None
    ) -> Iterator[ir.Member]:
        for method in type_.get_methods():
            usable = is_public(method) and method.availability != AvailabilityKind.NOT_AVAILABLE
            if not usable or method.spelling in (hidden or ()) or _is_automatic(method):
                continue
            if method.kind == CursorKind.CONSTRUCTOR:
                yield from self.variants(method, key, key, None) if constructors else ()
                continue
            name = method.spelling
            if method.kind == CursorKind.CONVERSION_FUNCTION:
                name = f"operator {method.result_type.get_canonical().spelling}"
            yield from self.variants(method, key, name, method.result_type)


def _name(cursor: Any) -> str:
    return ir.CONVERSION if cursor.kind == CursorKind.CONVERSION_FUNCTION else cursor.spelling


def _is_automatic(method: Any) -> bool:
    """Copying and destroying, which for a value type the struct API does."""
    if method.kind == CursorKind.CONSTRUCTOR:
        return bool(method.is_copy_constructor() or method.is_move_constructor())
    assigns = (
        method.is_copy_assignment_operator_method() or method.is_move_assignment_operator_method()
    )
    return bool(assigns or method.kind == CursorKind.DESTRUCTOR)


def nested(type_: Any) -> Iterator[Any]:
    """The public declarations in a class, or in the template that it is an instance of."""
    declaration = type_.get_declaration()
    children = [c for c in declaration.get_children() if c.kind.is_declaration()]
    pattern = declaration.specialized_template
    if not children and pattern:
        children = list((pattern.get_definition() or pattern).get_children())
    return (c for c in children if is_public(c) or c.kind == CursorKind.FRIEND_DECL)


def is_floating(type_: Any) -> bool:
    return type_.get_canonical().kind in (TypeKind.FLOAT, TypeKind.DOUBLE, TypeKind.LONGDOUBLE)
