"""The Python face of C++ classes: properties, operators and ranked overloads over one shim."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from .. import ir
from ..identifiers import escaped, is_name
from ..model import types
from ..model.cxx import Class, Group, GroupKind, Overload, Shim, Sources
from ..model.library import Layouts
from ..parse import cuda
from ..resolve.by_value import size_of
from ..resolve.findings import Finding, Skipped, Unbindable
from ..resolve.naming import Claims, Owners
from ..resolve.types import Types
from ..spec.schema import Cxx
from .launchers import build_launchers
from .type_tables import field_name

_SYMBOLS, _NAMES = "+ - * / % & | ^ << >>", "add sub mul truediv mod and or xor lshift rshift"
_BINARY = dict(zip(_SYMBOLS.split(), _NAMES.split(), strict=True))
_COMPARISONS = dict(zip("== != < <= > >=".split(), "eq ne lt le gt ge".split(), strict=True))
_OPERATORS = {
    **{(symbol, 1): f"__{name}__" for symbol, name in (_BINARY | _COMPARISONS).items()},
    **{(f"{symbol}=", 1): f"__i{name}__" for symbol, name in _BINARY.items()},
    **{("-", 0): "__neg__", ("+", 0): "__pos__", ("~", 0): "__invert__", ("[]", 1): "__getitem__"},
}
_COPYING = {ir.COPY: "constructor", ir.ASSIGNMENT: "assignment"}
# A default constructor that only a device or nvcc can run leaves the fields to be given by name.
_NO_DEFAULT = (ir.NOT_DEFINED, ir.NOT_PUBLIC, ir.DELETED)


def _as_in_c(header: ir.Header, type_: ir.Type) -> ir.Type:
    """A struct or an enum that is bound by C's rules has C's key."""
    match type_:
        case ir.Pointer(target=inner) | ir.Reference(target=inner):
            return replace(type_, target=_as_in_c(header, inner))
        case ir.Array(element=inner):
            return replace(type_, element=_as_in_c(header, inner))
        case ir.RecordType(key=key) | ir.EnumType(key=key) if key not in header.cxx_keys:
            return replace(
                type_, key=next((k for k, s in header.spellings.items() if s == key), key)
            )
    return type_


def _type(known: Types, type_: ir.Type) -> types.Type:
    target = type_.target if isinstance(type_, ir.Reference) else type_
    if target in (ir.STRING, ir.C_STRING):
        return types.Text()
    if target == ir.STREAM:
        return types.OutputStream()
    if isinstance(target, ir.Deduced):
        return types.Deduced(target.name, target.is_pointer)
    if isinstance(type_, ir.Reference):
        return types.Reference(_type(known, target), type_.const)
    target = _as_in_c(known.source.header, target)
    for part in ir.walk(target):
        unbound = isinstance(part, ir.RecordType | ir.EnumType) and part.key not in known.classes
        if (unbound and not isinstance(target, ir.Pointer)) or isinstance(part, ir.Blob):
            raise Unbindable(f"{ir.spell(part)} is not among the bound types")
    if isinstance(target, ir.Pointer):
        element = known.stored(target.target)
        typed = isinstance(target.target, ir.Scalar | ir.RecordType) and element != types.Char()
        return types.ArrayPointer(element if typed else types.Void(), target.const)
    return known.stored(target)


def _parameter(known: Types, type_: ir.Type) -> types.Type:
    if getattr(type_, "target", type_) == ir.STRING:
        if isinstance(type_, ir.Reference) and not type_.const:
            raise Unbindable("it writes to a string through a reference")
        return types.Reference(types.Text(), const=True)
    taken = _type(known, type_)
    if types.is_writable(taken) and not isinstance(
        types.referent(taken), types.Record | types.Array
    ):
        raise Unbindable("it writes to a number through a reference")
    return taken


def _oddness(overload: Overload) -> int:
    """Of types that Python cannot tell apart, its values are closest to the plainest."""
    spelled = ", ".join(ir.spell(each.type) for each in overload.member.signature.parameters)
    return len(re.findall(r"long long|char\d+_t|std::string", spelled))


def _parameter_names(member: ir.Member) -> list[str]:
    names: list[str] = []
    for position, parameter in enumerate(member.signature.parameters):
        name = parameter.name.strip("_")
        names.append(escaped(name if is_name(name) else f"arg{position}", [*names, "self"]))
    return names


def _conversion_name(result: types.Type) -> str:
    match types.referent(result):
        case types.Enum() if not isinstance(result, types.Reference):
            return "__int__"
        case types.Integer() | types.Char():
            return "__int__"
        case types.Bool():
            return "__bool__"
        case types.Real():
            return "__float__"
    raise Unbindable("a conversion that Python has no name for")


def _is_of_a_small_type(member: ir.Member) -> bool:
    """They have dozens of assignments and conversions, which nobody asked for."""
    taken = (getattr(each.type, "target", each.type) for each in member.signature.parameters)
    keys = (
        {member.owner} if member.owner else {t.key for t in taken if isinstance(t, ir.RecordType)}
    )
    return bool(keys) and keys <= cuda.SMALL


class _Builder:
    def __init__(self, known: Types, wanted: Cxx) -> None:
        self.known, self.wanted = known, wanted
        self.thunks: list[ir.Member] = []
        self.used_skips: set[str] = set()
        self.findings: list[Finding] = []

    def place(self, member: ir.Member, result: types.Type, owner: str) -> tuple[str, GroupKind]:
        """The Python name and the kind of group."""
        count = len(member.signature.parameters) - (0 if owner else 1)
        if member.name == ir.CONSTRUCTOR:
            return "__init__", "init"
        if member.name == ir.CONVERSION:
            return _conversion_name(result), "method"
        if member.name == "operator()":
            return "__call__", "method"
        if symbol := re.fullmatch(r"operator(\W+)", member.name):
            if (symbol[1], count) not in _OPERATORS:
                raise Unbindable("an operator that Python lacks")
            return _OPERATORS[symbol[1], count], "method" if owner else "function"
        if not is_name(member.name):
            raise Unbindable("not a name in Python")
        name = field_name(member.name, set())
        if not owner and member.name in self.wanted.functions:
            return name, "function"
        if not owner and name[0] == "_":
            raise Unbindable("its name is private")
        if not owner:
            return escaped(name), "function"
        if not member.has_self:
            return name, "static"
        chains = types.referent(result) == types.Record(self.known.classes[owner])
        is_accessor = not count and isinstance(result, types.Reference) and not chains
        return name, "property" if is_accessor else "method"

    def overload(self, member: ir.Member) -> Overload:
        """Its thunk is as yet unnumbered. If only its result cannot be bound, it has a refusal."""
        if glob := next((g for g in self.wanted.skip if fnmatchcase(member.display, g)), ""):
            self.used_skips.add(glob)
            raise Unbindable("the spec leaves it out")
        taken = [_parameter(self.known, each.type) for each in member.signature.parameters]
        if types.OutputStream() in taken and member.name.startswith("operator"):
            raise Unbindable("an operator on a stream")
        parameters = dict(zip(_parameter_names(member), taken, strict=True))
        try:
            return Overload(-1, member, parameters, _type(self.known, member.signature.result))
        except Unbindable as reason:
            return self.refused(Overload(-1, member, parameters, types.Void()), str(reason))

    def skip(self, member: ir.Member, reason: str) -> None:
        """The front end has reported those that it refused."""
        if not member.refusal and not _is_of_a_small_type(member):
            self.findings.append(Skipped(member.display, reason))

    def refused(self, overload: Overload, reason: str) -> Overload:
        self.skip(member := overload.member, reason)
        return replace(overload, member=replace(member, refusal=member.refusal or reason))

    def preference(self, overload: Overload) -> tuple[int, ...]:
        """Among those that take the same Python values. A Python object is never const."""
        member = overload.member
        is_conversion = member.name == ir.CONVERSION
        width = size_of(self.known.source, member.signature.result) if is_conversion else 0
        is_writable = types.is_writable(overload.result)
        return not member.refusal, -_oddness(overload), width, is_writable, not member.const

    def groups(self, members: Iterable[ir.Member], owner: str) -> dict[str, Group]:
        kinds: dict[str, GroupKind] = {}
        chosen: dict[str, dict[tuple[types.Type, ...], Overload]] = {}
        for member in members:
            try:
                member = (overload := self.overload(member)).member
                name, kind = self.place(member, overload.result, owner)
            except Unbindable as reason:
                self.skip(member, str(reason))
                continue
            if not member.refusal or kind == "init":
                kinds[name] = kind if kind == "property" else kinds.get(name, kind)
            taken = overload.parameters.values()
            key = tuple(t if types.is_writable(t) else types.referent(t) for t in taken)
            earlier = chosen.setdefault(name, {}).get(key)
            if not earlier or self.preference(overload) > self.preference(earlier):
                chosen[name][key] = overload
        return {name: self.group(name, kind, chosen[name].values()) for name, kind in kinds.items()}

    def group(self, name: str, kind: GroupKind, overloads: Iterable[Overload]) -> Group:
        bound, refused = [], []
        for overload in overloads:
            member = overload.member
            if kind == "property" and overload.parameters:
                self.skip(member, "the property of that name hides it")
            elif member.has_self != (kind in ("method", "property")):
                refused.append(self.refused(overload, "static and not static under one name"))
            elif not member.refusal:
                bound.append(self.numbered(overload))
            elif overload.parameters or member.refusal in _NO_DEFAULT:
                refused.append(overload)
        return Group(name, kind, tuple(bound), tuple(refused))

    def numbered(self, overload: Overload) -> Overload:
        self.thunks.append(overload.member)
        return replace(overload, thunk=len(self.thunks) - 1)

    def copying(self, members: list[ir.Member]) -> dict[str, Overload] | None:
        found = {}
        for member in (each for each in members if each.name in _COPYING and not each.refusal):
            try:
                found[_COPYING[member.name]] = self.numbered(self.overload(member))
            except Unbindable as reason:
                self.skip(member, str(reason))
        return found if any(each.name in _COPYING for each in members) else None

    def cls(self, key: str) -> Class:
        known, header = self.known, self.known.source.header
        declared, name = header.classes[key], known.classes[key]
        members = [each for each in declared.members if each.name not in _COPYING]
        groups, nested = self.groups(members, key), {}
        fields = {field_name(each.name, set()) for each in header.records[key].fields}
        for inner, type_ in (each for each in declared.types.items() if each[0] not in fields):
            if target := known.classes.get(getattr(type_, "key", "")):
                nested[escaped(inner, ())] = target
            elif isinstance(type_, ir.RecordType):
                self.findings.append(Skipped(f"{key}::{inner}", "not among the bound types"))
        length = None
        match header.records[key].fields:
            case [ir.Field(type=ir.Array() as array)] if "__getitem__" in groups:
                length = array.length
        constants = {
            escaped(n, ()): (known.stored(t), v) for n, (t, v) in declared.constants.items()
        }
        names = (field_name(each, set()) for each in (*declared.hiding, *declared.statics))
        made = groups["__init__"].overloads if "__init__" in groups else ()
        has_none_bound = ir.constructed_by(members) and not any(each.parameters for each in made)
        return Class(
            name,
            groups,
            nested,
            constants,
            declared.vtables,
            length,
            self.wanted.stands_for.get(name, ""),
            declared.lacks_a_constructor or key in cuda.SMALL or bool(has_none_bound),
            {known.classes[base]: offset for base, offset in declared.bases},
            self.copying(declared.members),
            tuple(sorted({*filter(is_name, names)} - {*groups, *constants, *nested, *fields})),
        )


def build_shim(
    known: Types, wanted: Cxx, layouts: Layouts, sources: Sources, owners: Owners
) -> tuple[Shim, list[Finding]]:
    source, builder, claims = known.source, _Builder(known, wanted), Claims(owners)
    free = builder.groups(source.header.overloads, "")
    exported = tuple(
        name
        for name in free
        if not name.startswith("__")
        and claims.take(source.identifier(name, "cxx", "functions", name), name)
    )
    header = source.header
    classes = {r.name: builder.cls(r.c_name) for r in layouts.records if r.c_name in header.classes}
    launchers, in_launchers = build_launchers(known)
    findings = builder.findings + claims.findings + in_launchers
    for position, glob in enumerate(wanted.skip):
        if glob not in builder.used_skips:
            findings.append(source.unmatched(glob, owners, ("cxx", "skip", position)))
    for name in (name for name in wanted.stands_for if name not in classes):
        findings.append(source.unmatched(name, owners, ("cxx", "stands_for", name)))
    asserted = {
        text: header.records[k] for k, text in header.spellings.items() if k in header.classes
    }
    their_class = escaped("Kernels", claims.owners) if launchers else ""
    thunks = tuple(builder.thunks)
    enums = {known.classes[k]: e.form for k, e in source.enums.items() if e.form != "plain"}
    return (
        Shim(sources, thunks, classes, free, exported, enums, asserted, launchers, their_class),
        findings,
    )
