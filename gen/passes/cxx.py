"""The Python face of C++ classes: properties, operators and ranked overloads over one shim."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from .. import ir, model
from ..spec import Cxx
from . import codes
from .api import build_api
from .byvalue import size_of
from .context import Context, Unbindable
from .cxx_stubs import Group, annotation, class_stub, overloaded, parameter_names, stubs
from .types import build_types, field_name
from .words import escaped, is_name

_BINARY = dict(
    zip(
        "+ - * / % & | ^ << >>".split(),
        "add sub mul truediv mod and or xor lshift rshift".split(),
        strict=True,
    )
)
_OPERATORS = {
    **{(symbol, 1): f"__{name}__" for symbol, name in _BINARY.items()},
    **{(f"{symbol}=", 1): f"__i{name}__" for symbol, name in _BINARY.items()},
    **{
        (s, 1): f"__{n}__"
        for s, n in zip("== != < <= > >=".split(), "eq ne lt le gt ge".split(), strict=True)
    },
    **{("-", 0): "__neg__", ("+", 0): "__pos__", ("~", 0): "__invert__", ("[]", 1): "__getitem__"},
}
_TEXT = (ir.STRING, ir.Pointer(ir.Scalar("char", 1, "char"), True))


def _code(context: Context, type_: ir.Type) -> str:
    """As `codes.code`, with `&` before a reference and `=` before a const one."""
    target = type_.target if isinstance(type_, ir.Reference) else type_
    if target in _TEXT or target == ir.STREAM:
        return "stream" if target == ir.STREAM else "text"
    if isinstance(type_, ir.Reference):
        return "&="[type_.const] + _code(context, target)
    for part in ir.walk(target.element if isinstance(target, ir.Array) else target):
        unbound = isinstance(part, ir.RecordType) and part.key not in context.type_names
        if (unbound and not isinstance(target, ir.Pointer)) or isinstance(part, ir.Blob):
            raise Unbindable(f"{ir.spell(part)} is not among the bound types")
    if isinstance(target, ir.Pointer):
        inner = codes.code(context, target.target)
        typed = isinstance(target.target, ir.Scalar | ir.RecordType) and inner != "char"
        return f"*{'=' * target.const}{inner if typed else 'void'}"
    return codes.code(context, target)


@dataclass
class _Builder:
    context: Context
    wanted: Cxx
    shim: model.Shim
    used_skips: set[str] = field(default_factory=set)

    def skip(self, member: ir.Member, reason: str) -> None:
        self.context.library.skipped.append(ir.Skipped(member.display, reason))

    def place(self, member: ir.Member, result: str, owner: str) -> tuple[str, str]:
        """The Python name and the kind of group."""
        count = len(member.signature.parameters) - (not owner)
        if member.name == ir.CONSTRUCTOR:
            return "__init__", "init"
        if member.name == ir.CONVERSION:
            returned = annotation(result, False)
            is_enum = isinstance(member.signature.result, ir.EnumType)
            if not is_enum and returned not in ("int", "bool", "float") or result[0] == "*":
                raise Unbindable("a conversion that Python has no name for")
            return "__int__" if is_enum else f"__{returned}__", "method"
        if member.name == "operator()":
            return "__call__", "method"
        if symbol := re.fullmatch(r"operator(\W+)", member.name):
            if (symbol[1], count) not in _OPERATORS:
                raise Unbindable("an operator that Python lacks")
            return _OPERATORS[symbol[1], count], "method" if owner else "function"
        if not is_name(member.name):
            raise Unbindable("not a name in Python")
        chains = result[1:] == f"@{self.context.type_names.get(owner)}"
        accessor = member.has_self and not count and result[0] in "&=" and not chains
        kind = "property" if accessor else "method" if member.has_self else "static"
        return field_name(member.name, set()), kind if owner else "function"

    def groups(self, members: list[ir.Member], owner: str) -> dict[str, Group]:
        groups: dict[str, Group] = {}
        for member in members:
            try:
                if glob := next(
                    (g for g in self.wanted.skip if fnmatchcase(member.display, g)), ""
                ):
                    self.used_skips.add(glob)
                    raise Unbindable("the spec leaves it out")
                taken = [_code(self.context, each.type) for each in member.signature.parameters]
                result = _code(self.context, member.signature.result)
                if any(code[0] == "&" and not self.is_record(code[1:]) for code in taken):
                    raise Unbindable("it writes to a number or an array through a reference")
                if "stream" in taken and member.name.startswith("operator"):
                    raise Unbindable("an operator on a stream")
                name, kind = self.place(member, result, owner)
            except Unbindable as reason:
                self.skip(member, str(reason))
                continue
            group = groups.setdefault(name, Group(kind))
            group.kind = "property" if kind == "property" else group.kind
            key = tuple(code.lstrip("=") for code in taken)
            # Of a const and a non-const twin, the one whose result can be written to.
            earlier = group.members.get(key)
            wider = (
                earlier
                and member.name == ir.CONVERSION
                and _size(self.context, member) > _size(self.context, earlier[0])
            )
            if not earlier or result[0] == "&" or wider:
                group.members[key] = member, taken, result
        for group in groups.values():
            for key, (member, _, _) in list(group.members.items()):
                if group.kind == "property" and key:
                    self.skip(group.members.pop(key)[0], "the property of that name hides it")
                elif member.has_self != (group.kind in ("method", "property")):
                    self.skip(group.members.pop(key)[0], "static and not static under one name")
        return groups

    def is_record(self, code: str) -> bool:
        return code[0] == "@" and self.context.owners[code[1:]] in self.context.header.records

    def table(self, group: Group) -> tuple[str, list[tuple[object, ...]]]:
        rows: list[tuple[object, ...]] = []
        for member, taken, result in group.members.values():
            parameters = tuple(zip(parameter_names(member), taken, strict=True))
            rows.append(
                (len(self.shim.thunks), member.display, parameters, result, member.explicit)
            )
            self.shim.thunks.append(member.statement)
        return group.kind, rows


def _size(context: Context, member: ir.Member) -> int:
    return size_of(context, member.signature.result)


def _length(context: Context, key: str) -> int | None:
    """A class that is one array with `operator[]` over it can be iterated."""
    match context.header.records[key].fields:
        case [ir.Field(type=ir.Array(length=length))]:
            return length
    return None


def _class(builder: _Builder, key: str, record: model.Record, operators: dict[str, Group]) -> None:
    context, cls = builder.context, builder.context.header.classes[key]
    groups, types = builder.groups(cls.members, key), {}
    for name, type_ in cls.types.items():
        if target := context.type_names.get(getattr(type_, "key", "")):
            types[escaped(name, ())] = target
        elif isinstance(type_, ir.RecordType):
            context.library.skipped.append(
                ir.Skipped(f"{key}::{name}", "not among the bound types")
            )
    facts = {
        "length": _length(context, key) if "__getitem__" in groups else None,
        "stands_for": builder.wanted.stands_for.get(record.name),
        "types": types,
        "constants": {
            escaped(n, ()): (codes.code(context, t), v) for n, (t, v) in cls.constants.items()
        },
        "vtables": cls.vtables,
    }
    row = {"members": {name: builder.table(group) for name, group in groups.items()}}
    builder.shim.classes[record.name] = {
        **row,
        **{name: fact for name, fact in facts.items() if fact},
    }
    context.library.classes.append(class_stub(context, record, groups, operators, facts))


def _record_members(context: Context, shim: model.Shim) -> None:
    """Each overload under a name of its own, so that a diff shows just the loss of one."""
    library = context.library
    python, constants = library.api["python"], library.api["constants"]
    members = [(f"{cls.name}.", method) for cls in library.classes for method in cls.methods]
    for owner, function in (*members, *(("", each) for each in library.functions)):
        python[owner + function.name] = {}
        if not any(each.endswith(".setter") for each in function.decorators):
            python[re.sub(r"\b_[bh]\.", "", owner + function.name + function.signature)] = {}
    for name, row in shim.classes.items():
        python |= {f"{name}.{nested}": {} for nested in row.get("types", ())}
        for constant, (_, value) in row.get("constants", {}).items():
            constants[f"{name}.{constant}"] = {"value": repr(value), "python": f"{name}.{constant}"}


def build(context: Context, wanted: Cxx, shim: model.Shim) -> None:
    library, header = context.library, context.header
    library.shim, builder = shim, _Builder(context, wanted, shim)
    build_types(context)
    free = builder.groups(list(header.overloads), "")
    operators = {name: group for name, group in free.items() if name.startswith("__")}
    shim.functions = {name: builder.table(group)[1] for name, group in free.items()}
    for name, group in free.items():
        if name not in operators and context.claim(context.identifier(name, "cxx", name), name):
            library.functions += overloaded(stubs(name, group))
            shim.exported.append(name)
    for record in library.records:
        _class(builder, record.c_name, record, operators)
        if "(" not in record.c_name and record.name in header.typedefs:
            shim.layouts.append((record.c_name, record.size, record.alignment))
    for name in (
        *(g for g in wanted.skip if g not in builder.used_skips),
        *(n for n in wanted.stands_for if n not in shim.classes),
    ):
        context.unmatched(name, context.owners, "cxx")
    build_api(context, {}, {})
    _record_members(context, shim)
    library.summary = (
        f"{len(library.records)} classes, {len(library.enums)} enums, {len(shim.thunks)} calls; "
        f"{len(library.skipped)} skipped."
    )
