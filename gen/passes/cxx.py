"""The Python face of C++ classes: properties, operators and ranked overloads over one shim."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from .. import ir, model
from ..spec import Cxx
from . import codes
from .api import build_api
from .context import Context, Unbindable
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
        is_number = isinstance(target.target, ir.Scalar) and target.target.kind != "char"
        return f"*{'=' * target.const}{codes.code(context, target.target) if is_number else 'void'}"
    return codes.code(context, target)


def _annotation(code: str, takes: bool) -> str:
    code = code.lstrip("&=")
    if code[0] == "[":
        return f"_h.Sequence[{_annotation(code.partition(']')[2], takes)}]"
    if code[0] == "@":
        return code[1:] + " | _h.Convertible" * takes
    if code[0] == "*":
        return "_h.DeviceArray | _h.HostBuffer | None" if takes else "int"
    simple = {
        "text": "str",
        "void": "None",
        "bool": "bool",
        "stream": "_h.Writer" if takes else "None",
    }
    return simple.get(code, "float" if code[0] == "f" else "int")


@dataclass
class _Group:
    """The overloads behind one Python name."""

    kind: str  # init, method, static, property or function
    members: dict[tuple[str, ...], tuple[ir.Member, list[str], str]] = field(default_factory=dict)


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
            returned = _annotation(result, False)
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

    def groups(self, members: list[ir.Member], owner: str) -> dict[str, _Group]:
        groups: dict[str, _Group] = {}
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
                name, kind = self.place(member, result, owner)
            except Unbindable as reason:
                self.skip(member, str(reason))
                continue
            group = groups.setdefault(name, _Group(kind))
            group.kind = "property" if kind == "property" else group.kind
            key = tuple(code.lstrip("=") for code in taken)
            # Of a const and a non-const twin, the one whose result can be written to.
            if key not in group.members or result[0] == "&":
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

    def table(self, group: _Group) -> tuple[str, list[tuple[object, ...]]]:
        rows: list[tuple[object, ...]] = []
        for member, taken, result in group.members.values():
            parameters = tuple(zip(_parameter_names(member), taken, strict=True))
            rows.append(
                (len(self.shim.thunks), member.display, parameters, result, member.explicit)
            )
            self.shim.thunks.append(member.statement)
        return group.kind, rows


def _parameter_names(member: ir.Member) -> list[str]:
    names: list[str] = []
    for position, parameter in enumerate(member.signature.parameters):
        name = parameter.name.strip("_")
        names.append(escaped(name if is_name(name) else f"arg{position}", [*names, "self"]))
    return names


def _stubs(name: str, group: _Group) -> list[model.Function]:
    functions = []
    first = [model.Parameter("self")] * (group.kind not in ("static", "function"))
    for member, taken, result in group.members.values():
        pairs = zip(_parameter_names(member), taken, strict=True)
        parameters = (*first, *(model.Parameter(n, _annotation(code, True)) for n, code in pairs))
        returns = "None" if group.kind == "init" else _annotation(result, False)
        returns = "int" if name == "__int__" else returns
        decorators = {"static": ("staticmethod",), "property": ("property",)}.get(group.kind, ())
        functions.append(model.Function(name, parameters, returns, decorators=decorators))
        value = model.Parameter("value", _annotation(result, True))
        if result[0] == "&" and group.kind == "property":
            functions.append(
                model.Function(name, (*first, value), "None", decorators=(f"{name}.setter",))
            )
        elif result[0] == "&" and name == "__getitem__":
            functions.append(model.Function("__setitem__", (*parameters, value), "None"))
    return functions


def _overloaded(functions: list[model.Function]) -> list[model.Function]:
    by_name: dict[str, dict[str, model.Function]] = {}
    for function in functions:
        by_name.setdefault(function.name, {}).setdefault(function.signature, function)
    result = []
    for same in by_name.values():
        marked = len(same) > 1 and not any("property" in f.decorators for f in same.values())
        for function in same.values():
            decorators = ("overload",) * marked + function.decorators
            result.append(
                model.Function(
                    function.name, function.parameters, function.returns, (), ("...",), decorators
                )
            )
    return result


def _length(context: Context, key: str) -> int | None:
    """A class that is one array with `operator[]` over it can be iterated."""
    match context.header.records[key].fields:
        case [ir.Field(type=ir.Array(length=length))]:
            return length
    return None


def _class(builder: _Builder, key: str, record: model.Record, operators: dict[str, _Group]) -> None:
    context, cls, shim = builder.context, builder.context.header.classes[key], builder.shim
    groups = builder.groups(cls.members, key)
    stub = model.Class(record.name, record.base or "_h.Record", f"C++'s `{key}`.")
    fields = [each for each in record.fields if each.name not in groups]
    stub.attributes = [f"{each.name}: _h.FieldOf[{each.reads}, {each.takes}]" for each in fields]
    types = {
        escaped(n, ()): context.type_names[k]
        for n, t in cls.types.items()
        if (k := getattr(t, "key", "")) in context.type_names
    }
    constants = {escaped(n, ()): (codes.code(context, t), v) for n, (t, v) in cls.constants.items()}
    stub.attributes += [f"{name}: _h.ClassVar[type[{target}]]" for name, target in types.items()]
    stub.attributes += [
        f"{n}: _h.ClassVar[{_annotation(code, False)}]" for n, (code, _) in constants.items()
    ]
    functions = [function for name, group in groups.items() for function in _stubs(name, group)]
    this, anything = model.Parameter("self"), (
        model.Parameter("*values", "_h.Any"),
        model.Parameter("**named", "_h.Any"),
    )
    declared = "__init__" in groups and any(groups["__init__"].members)
    copy = model.Parameter("other", f"{record.name} | _h.Convertible")
    functions.append(
        model.Function("__init__", (this, copy) if declared else (this, *anything), "None")
    )
    row: dict[str, object] = {"members": {name: builder.table(g) for name, g in groups.items()}}
    if (length := _length(context, key)) and "__getitem__" in groups:
        element = next(f.returns for f in functions if f.name == "__getitem__")
        functions += [
            model.Function("__len__", (this,), "int"),
            model.Function("__iter__", (this,), f"_h.Iterator[{element}]"),
        ]
        row["length"] = length
    for name, group in operators.items():
        for position, method in enumerate((name, f"__r{name[2:]}")):
            for _, taken, result in group.members.values():
                if len(taken) == 2 and _is_a(context, key, taken[position]):
                    other = model.Parameter("other", _annotation(taken[1 - position], True))
                    functions.append(
                        model.Function(method, (this, other), _annotation(result, False))
                    )
    if stands_for := builder.wanted.stands_for.get(record.name):
        row["stands_for"] = stands_for
        stub.attributes.append("_stands_for_: tuple[str, ...]")
    extras = {"types": types, "constants": constants, "vtables": cls.vtables}
    shim.classes[record.name] = row | {name: value for name, value in extras.items() if value}
    stub.methods = _overloaded(functions)
    context.library.classes.append(stub)


def _is_a(context: Context, key: str | None, code: str) -> bool:
    while key and code.lstrip("&=") != f"@{context.type_names[key]}":
        key = context.header.records[key].base
    return bool(key)


def build(context: Context, wanted: Cxx, shim: model.Shim) -> None:
    library, header = context.library, context.header
    library.shim, builder = shim, _Builder(context, wanted, shim)
    build_types(context)
    free = builder.groups(list(header.overloads), "")
    operators = {name: group for name, group in free.items() if name.startswith("__")}
    shim.functions = {name: builder.table(group)[1] for name, group in free.items()}
    for name, group in free.items():
        if name not in operators and context.claim(context.identifier(name, "cxx", name), name):
            library.functions += _overloaded(_stubs(name, group))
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
    # Each overload under a name of its own, so that a diff shows the loss of one.
    python = library.api["python"]
    python |= {f"{c.name}.{m.name}{m.signature}": {} for c in library.classes for m in c.methods}
    python |= {function.name + function.signature: {} for function in library.functions}
    library.summary = (
        f"{len(library.records)} classes, {len(library.enums)} enums, {len(shim.thunks)} calls; "
        f"{len(library.skipped)} skipped."
    )
