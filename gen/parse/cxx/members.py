"""Finds the ways to call each function of a class or a namespace."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from clang.cindex import AvailabilityKind, CursorKind, TypeKind

from ... import ir
from .lookup import lookup, needs_cxx_to_copy
from .parser import FILE, is_for_device, is_kernel
from .records import Layouts
from .spelling import declaration_of
from .templates import deduced, is_pack, parameters_of

_BOOL = ir.Scalar("bool", 1, "bool")
_MOST_IN_A_PACK = 4


def _has_default(parameter: Any) -> bool:
    """Its tokens lack one from a macro. For a template's instance, clang lacks an unused one."""
    is_written = any(token.spelling == "=" for token in parameter.get_tokens())
    return is_written or " = " in declaration_of(parameter)


def _least(function: Any) -> int:
    """How many arguments it needs. Its definition may add defaults."""
    counts = []
    for declared in map(parameters_of, filter(None, (function, function.get_definition()))):
        counts += [len(declared), *(i for i, each in enumerate(declared) if _has_default(each))]
    return min(counts)


def _is_defaulted(cursor: Any) -> bool:
    return declaration_of(cursor).endswith("= default")


def _is_defined(cursor: Any) -> bool:
    """Whether the shim could link to it. A virtual function is reached through its class."""
    if cursor.is_virtual_method() or cursor.is_default_method() or _is_defaulted(cursor):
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


def _parameter(layouts: Layouts, declared: Any) -> ir.Type:
    """An array is passed by its address, and a number always as an rvalue."""
    type_ = declared.type.get_canonical()
    if type_.kind == TypeKind.RVALUEREFERENCE:
        if isinstance(number := layouts.convert(type_.get_pointee()), ir.Scalar | ir.EnumType):
            return number
    if isinstance(found := layouts.convert(type_), ir.Array):
        const = type_.is_const_qualified()
        is_text = found.length is None and ir.Pointer(found.element, const) == ir.C_STRING
        return ir.C_STRING if is_text else ir.Reference(found, const)
    return found


def _forms(layouts: Layouts, function: Any) -> Iterator[tuple[str, tuple[ir.Parameter, ...]]]:
    """Its parameters, as text too, for each number of arguments that it can take."""
    declared, least = parameters_of(function), _least(function)
    is_template = function.kind == CursorKind.FUNCTION_TEMPLATE
    generic = deduced(function) if is_template else {}
    if is_template and not generic:
        return
    types = [generic.get(i) or _parameter(layouts, each) for i, each in enumerate(declared)]
    parameters = [ir.Parameter(p.spelling, t) for p, t in zip(declared, types, strict=True)]
    texts = [(each.type if generic else each.type.get_canonical()).spelling for each in declared]
    if generic and is_pack(declared[-1]):
        parameters += parameters[-1:] * (_MOST_IN_A_PACK - 1)
    for count in range(max(least, is_template), len(parameters) + 1):
        yield ", ".join(texts[:count]), tuple(parameters[:count])


def _unpassable(parameters: tuple[ir.Parameter, ...]) -> str:
    known = ir.STRING, ir.STREAM
    types = (getattr(each.type, "target", each.type) for each in parameters)
    blob = next((e for e in types if isinstance(e, ir.Blob) and e not in known), None)
    return f"{blob.spelling} is not among the bound types" if blob else ""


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
        refusal = _refusal(cursor, is_public)
        if (
            refusal in (ir.FOR_DEVICE, ir.NOT_DEFINED)
            and cursor.kind != CursorKind.FUNCTION_TEMPLATE
        ):
            self.skipped.append(ir.Skipped(scope + cursor.displayname, refusal))
            if constructs and parameters_of(cursor) and refusal == ir.FOR_DEVICE:
                self.made_on_device.add(owner)
        layouts = Layouts() if refusal else self.layouts  # what only those use is not bound
        has_self = bool(owner) and not constructs and not cursor.is_static_method()
        returned = ir.RecordType(owner) if constructs else layouts.convert(result)
        spelled = cursor.spelling.partition("<")[0] if constructs else cursor.spelling
        for shown, parameters in _forms(layouts, cursor):
            member = ir.Member(
                name,
                f"{scope}{spelled}({shown})",
                ir.Signature(returned, parameters),
                owner,
                callee,
                has_self,
                const=has_self and cursor.is_const_method(),
                explicit=bool(owner) and cursor.is_explicit_method(),
                refusal=refusal or _unpassable(parameters),
            )
            if member.refusal != refusal:
                self.skipped.append(ir.Skipped(member.display, member.refusal))
            if name == "operator<=>":
                yield from _comparisons(member, _is_defaulted(cursor))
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
                yield from self.variants(cursor, called, key, callee, result, is_public)
        if needs_cxx_to_copy(type_):
            yield from _copying(key)


def _copying(key: str) -> Iterator[ir.Member]:
    """Whether the class or the compiler defines them."""
    other, scope = (ir.Parameter("other", ir.Reference(ir.RecordType(key))),), ir.as_scope(key)
    yield ir.Member(ir.COPY, f"{scope}(const {scope} &)", ir.Signature(ir.Void(), other), key)
    display, signature = f"{scope}::operator=(const {scope} &)", ir.Signature(ir.Void(), other)
    yield ir.Member(ir.ASSIGNMENT, display, signature, key, "operator=", has_self=True)
