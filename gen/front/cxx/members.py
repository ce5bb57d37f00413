"""Finds the ways to call each function of a class or a namespace."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from clang.cindex import AvailabilityKind, CursorKind, TypeKind

from ... import ir
from .layouts import Layouts
from .lookup import lookup, needs_cxx_to_copy
from .parser import FILE, is_for_device, is_kernel

_REFERENCES = (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE)
_BOOL = ir.Scalar("bool", 1, "bool")


def _has_default(parameter: Any) -> bool:
    return any(token.spelling == "=" for token in parameter.get_tokens())


def _is_defined(cursor: Any) -> bool:
    """Whether the shim could link to it. A virtual function is reached through its class."""
    if cursor.is_virtual_method() or cursor.is_default_method():
        return True
    return bool(cursor.get_definition() or (cursor.specialized_template or cursor).get_definition())


def _refusal(cursor: Any, is_public: bool) -> str:
    if not is_public:
        return ir.NOT_PUBLIC
    if cursor.availability == AvailabilityKind.NOT_AVAILABLE:
        return ir.DELETED
    if is_for_device(cursor) or is_kernel(cursor):
        return ir.FOR_DEVICE
    if cursor.kind == CursorKind.FUNCTION_TEMPLATE:
        return "a template"
    return "" if cursor.location.file.name == FILE or _is_defined(cursor) else ir.NOT_DEFINED


def _parameter(layouts: Layouts, declared: Any, template: list[str]) -> ir.Parameter:
    """An array is passed by its address. A parameter of a `template` by itself takes anything."""
    type_ = declared.type.get_pointee() if declared.type.kind in _REFERENCES else declared.type
    if type_.spelling.removeprefix("const ") in template:
        return ir.Parameter(declared.spelling, ir.ANY)
    if isinstance(found := layouts.convert(declared.type), ir.Array):
        const = declared.type.get_canonical().spelling.startswith("const ")
        is_text = found.length is None and ir.Pointer(found.element, const) == ir.C_STRING
        found = ir.C_STRING if is_text else ir.Reference(found, const)
    return ir.Parameter(declared.spelling, found)


def _unconstrained(template: Any) -> list[str]:
    """The names of a template's parameters, if any types will do for them."""
    head = " ".join(token.spelling for token in template.get_tokens()).partition("{")[0]
    plain = re.match(r"template < ((?:(?:class|typename) \w+ (?:, )?)+)>", head)
    is_constrained = re.search(r"\b(requires|enable_if\w*|decltype)\b|::", head)
    return re.findall(r"(?:class|typename) (\w+)", plain[1]) if plain and not is_constrained else []


def _comparisons(member: ir.Member, is_defaulted: bool) -> Iterator[ir.Member]:
    """What `<=>` stands for."""
    for symbol in ("<", "<=", ">", ">=", *["=="] * is_defaulted):
        display, signature = member.display.replace("<=>", symbol), member.signature
        result = replace(signature, result=_BOOL)
        yield replace(
            member, name=f"operator{symbol}", display=display, signature=result, callee=symbol
        )


@dataclass
class Finder:
    layouts: Layouts
    skipped: list[ir.Skipped]
    made_on_device: set[str] = field(default_factory=set)  # classes, from some arguments

    def variants(
        self, cursor: Any, name: str, owner: str, callee: str, result: Any, is_public: bool = True
    ) -> Iterator[ir.Member]:
        """One member for each number of arguments that the defaults allow."""
        scope, constructs = f"{ir.as_scope(owner)}::" if owner else "", name == ir.CONSTRUCTOR
        declared, template = list(cursor.get_arguments()), []
        if cursor.kind == CursorKind.FUNCTION_TEMPLATE:
            declared = [c for c in cursor.get_children() if c.kind == CursorKind.PARM_DECL]
            template = _unconstrained(cursor)
        refusal = _refusal(cursor, is_public)
        if (
            refusal in (ir.FOR_DEVICE, ir.NOT_DEFINED)
            and cursor.kind != CursorKind.FUNCTION_TEMPLATE
        ):
            self.skipped.append(ir.Skipped(scope + cursor.displayname, refusal))
            if constructs and declared and refusal == ir.FOR_DEVICE:
                self.made_on_device.add(owner)
        layouts = Layouts() if refusal else self.layouts  # what only those use is not bound
        parameters = [_parameter(layouts, each, template) for each in declared]
        has_self = bool(owner) and not constructs and not cursor.is_static_method()
        returned = ir.RecordType(owner) if constructs else layouts.convert(result)
        least = next((i for i, each in enumerate(declared) if _has_default(each)), len(declared))
        for count in range(max(least, bool(template)), len(declared) + 1):
            types = (each.type if template else each.type.get_canonical() for each in declared)
            shown = ", ".join([each.spelling for each in types][:count])
            spelled = cursor.spelling.partition("<")[0] if constructs else cursor.spelling
            member = ir.Member(
                name,
                f"{scope}{spelled}({shown})",
                ir.Signature(returned, tuple(parameters[:count])),
                owner,
                callee,
                has_self,
                const=has_self and cursor.is_const_method(),
                explicit=bool(owner) and cursor.is_explicit_method(),
                refusal=refusal,
            )
            if name == "operator<=>":
                yield from _comparisons(member, cursor.is_default_method())
            else:
                yield member

    def of_class(self, key: str) -> Iterator[ir.Member]:
        """Its own, and those of bases that its Python class does not inherit."""
        type_, parent = self.layouts.types[key], self.layouts.records[key].base
        for name, functions in lookup(type_, parent).items():
            if name == ir.CONSTRUCTOR and all(c.is_default_method() for c, _ in functions):
                continue  # it is made from its fields
            for cursor, is_public in functions:
                called, callee, result = name, name, cursor.result_type
                if cursor.kind == CursorKind.CONVERSION_FUNCTION:
                    called, callee = ir.CONVERSION, f"operator {result.get_canonical().spelling}"
                if cursor.kind != CursorKind.FUNCTION_TEMPLATE or not name.startswith("operator"):
                    yield from self.variants(cursor, called, key, callee, result, is_public)
        if needs_cxx_to_copy(type_):
            yield from _copying(key)


def _copying(key: str) -> Iterator[ir.Member]:
    """Whether the class or the compiler defines them."""
    other, scope = (ir.Parameter("other", ir.Reference(ir.RecordType(key))),), ir.as_scope(key)
    yield ir.Member(ir.COPY, f"{scope}(const {scope} &)", ir.Signature(ir.Void(), other), key)
    display, signature = f"{scope}::operator=(const {scope} &)", ir.Signature(ir.Void(), other)
    yield ir.Member(ir.ASSIGNMENT, display, signature, key, "operator=", has_self=True)


def is_floating(type_: Any) -> bool:
    return type_.get_canonical().kind in (TypeKind.FLOAT, TypeKind.DOUBLE, TypeKind.LONGDOUBLE)
