"""What type checkers are told of C++ classes, whose members are attached at run time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import ir, model
from .context import Context
from .words import escaped, is_name

_SELF = model.Parameter("self")
_IN_PLACE = frozenset(
    f"__i{n}__" for n in "add sub mul truediv mod and or xor lshift rshift".split()
)


@dataclass
class Group:
    """The overloads behind one Python name."""

    kind: str  # init, method, static, property or function
    members: dict[tuple[str, ...], tuple[ir.Member, list[str], str]] = field(default_factory=dict)


def annotation(code: str, takes: bool) -> str:
    code = code.lstrip("&=")
    if code[0] == "[":
        return f"_h.Sequence[{annotation(code.partition(']')[2], takes)}]"
    if code[0] == "@":
        return code[1:] + " | _h.Convertible" * takes
    if code[0] == "*":
        return "_h.DeviceArray | _h.HostBuffer | None" if takes else "int"
    simple = {
        "text": "_b.str",
        "void": "None",
        "bool": "bool",
        "stream": "_h.Writer" if takes else "None",
    }
    return simple.get(code, "float" if code[0] == "f" else "int")


def parameter_names(member: ir.Member) -> list[str]:
    names: list[str] = []
    for position, parameter in enumerate(member.signature.parameters):
        name = parameter.name.strip("_")
        names.append(escaped(name if is_name(name) else f"arg{position}", [*names, "self"]))
    return names


def stubs(name: str, group: Group) -> list[model.Function]:
    functions = []
    first = [model.Parameter("self")] * (group.kind not in ("static", "function"))
    for member, taken, result in group.members.values():
        pairs = zip(parameter_names(member), taken, strict=True)
        parameters = (*first, *(model.Parameter(n, annotation(code, True)) for n, code in pairs))
        returns = "None" if group.kind == "init" else annotation(result, False)
        returns = "int" if name == "__int__" else "_h.Self" if name in _IN_PLACE else returns
        decorators = {"static": ("_b.staticmethod",), "property": ("_b.property",)}.get(
            group.kind, ()
        )
        functions.append(model.Function(name, parameters, returns, decorators=decorators))
        value = model.Parameter("value", annotation(result, True))
        if result[0] == "&" and group.kind == "property":
            functions.append(
                model.Function(name, (*first, value), "None", decorators=(f"{name}.setter",))
            )
        elif result[0] == "&" and name == "__getitem__":
            functions.append(model.Function("__setitem__", (*parameters, value), "None"))
    return functions


def overloaded(functions: list[model.Function]) -> list[model.Function]:
    by_name: dict[str, dict[str, model.Function]] = {}
    for function in functions:
        by_name.setdefault(function.name, {}).setdefault(function.signature, function)
    result = []
    for same in by_name.values():
        marked = len(same) > 1 and not any("_b.property" in f.decorators for f in same.values())
        for function in same.values():
            decorators = ("overload",) * marked + function.decorators
            result.append(
                model.Function(
                    function.name, function.parameters, function.returns, (), ("...",), decorators
                )
            )
    return result


def _is_a(context: Context, key: str | None, code: str) -> bool:
    while key and code.lstrip("&=") != f"@{context.type_names[key]}":
        key = context.header.records[key].base
    return bool(key)


def _free_operators(
    context: Context, key: str, groups: dict[str, Group], operators: dict[str, Group]
) -> Iterator[model.Function]:
    for name, group in operators.items():
        for position, method in enumerate((name, f"__r{name[2:]}")):
            for _, taken, result in group.members.values():
                if len(taken) == 2 and _is_a(context, key, taken[position]):
                    parameters = _SELF, model.Parameter(
                        "other", annotation(taken[1 - position], True)
                    )
                    yield model.Function(method, parameters, annotation(result, False))
                    changing = f"__i{name[2:]}"
                    if not position and changing in groups and _is_a(context, key, result):
                        yield model.Function(changing, parameters, "_h.Self")


def class_stub(
    context: Context,
    record: model.Record,
    groups: dict[str, Group],
    operators: dict[str, Group],
    facts: dict[str, Any],
) -> model.Class:
    stub = model.Class(record.name, record.base or "_h.Record", f"C++'s `{record.c_name}`.")
    stub.attributes = [
        *(
            f"{f.name}: _h.FieldOf[{f.reads}, {f.takes}]"
            for f in record.fields
            if f.name not in groups
        ),
        *(f"{name}: _h.ClassVar[_b.type[{target}]]" for name, target in facts["types"].items()),
        *(
            f"{n}: _h.ClassVar[{annotation(code, False)}]"
            for n, (code, _) in facts["constants"].items()
        ),
        *["_stands_for_: _b.tuple[_b.str, ...]"] * bool(facts["stands_for"]),
    ]
    functions = [function for name, group in groups.items() for function in stubs(name, group)]
    if "__init__" in groups and any(groups["__init__"].members):
        rest = [model.Parameter("other", f"{record.name} | _h.Convertible")]
    else:  # made from its fields
        rest = [model.Parameter("*values", "_h.Any"), model.Parameter("**named", "_h.Any")]
    functions.append(model.Function("__init__", (_SELF, *rest), "None"))
    if facts["length"]:
        element = next(each.returns for each in functions if each.name == "__getitem__")
        functions.append(model.Function("__len__", (_SELF,), "int"))
        functions.append(model.Function("__iter__", (_SELF,), f"_h.Iterator[{element}]"))
    stub.methods = overloaded(
        [*functions, *_free_operators(context, record.c_name, groups, operators)]
    )
    return stub
