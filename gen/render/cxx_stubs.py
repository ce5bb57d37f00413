"""What type checkers are told of C++ classes, whose members are attached at run time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..formats.api import signature
from ..model import types
from ..model.cxx import Class, Group, Launcher, Pointer, Shim
from ..model.library import Layouts, Record
from ..syntax.aliases import Names

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SELF = ("self", "")
_IN_PLACE = frozenset(
    f"__i{name}__" for name in "add sub mul truediv mod and or xor lshift rshift".split()
)


@dataclass(frozen=True)
class Stub:
    name: str
    parameters: tuple[tuple[str, str], ...]
    returns: str
    decorator: str = ""
    is_setter: bool = False
    is_overload: bool = False
    keywords: tuple[tuple[str, str, str], ...] = ()  # each with its default

    @property
    def signature(self) -> str:
        rows = [[name, annotation, ""] for name, annotation in self.parameters]
        rows += [["*", "", ""], *map(list, self.keywords)] if self.keywords else []
        return signature({"parameters": rows, "returns": self.returns})


def annotation(type_: types.Type, names: Names, takes: bool = False) -> str:
    hint = names.hints.member
    match types.referent(type_):
        case types.Array(element=element):
            return f"{hint('Sequence')}[{annotation(element, names, takes)}]"
        case types.Enum(name=name) | types.Record(name=name):
            return f"{name} | {hint('Convertible')}" if takes else name
        case types.ArrayPointer() | types.Pointer() if takes:
            return f"{hint('DeviceArray')} | {hint('HostBuffer')} | None"
        case types.OutputStream() if takes:
            return hint("Writer")
        case types.Void() | types.OutputStream():
            return "None"
        case types.Text():
            return names.builtins.member("str")
        case types.Bool():
            return "bool"
        case types.Real():
            return "float"
    return "int"


def _stubs(group: Group, names: Names) -> Iterator[Stub]:
    name, first = group.name, () if group.kind in ("static", "function") else (_SELF,)
    decorator = {"static": "staticmethod", "property": "property"}.get(group.kind)
    for overload in group.overloads:
        taken = ((n, annotation(t, names, takes=True)) for n, t in overload.parameters.items())
        parameters, returns = (*first, *taken), annotation(overload.result, names)
        if group.kind == "init":
            returns = "None"
        elif name == "__int__":
            returns = "int"
        elif name in _IN_PLACE:
            returns = names.hints.member("Self")
        yield Stub(name, parameters, returns, names.builtins.member(decorator) if decorator else "")
        if types.is_writable(overload.result):
            value = "value", annotation(overload.result, names, takes=True)
            if group.kind == "property":
                yield Stub(name, (*first, value), "None", f"{name}.setter", is_setter=True)
            elif name == "__getitem__":
                yield Stub("__setitem__", (*parameters, value), "None")


def _overloaded(stubs: Iterable[Stub]) -> Iterator[Stub]:
    by_name: dict[str, dict[str, Stub]] = {}
    for stub in stubs:
        by_name.setdefault(stub.name, {}).setdefault(stub.signature, stub)
    for same in by_name.values():
        marked = len(same) > 1 and not any(stub.is_setter for stub in same.values())
        yield from (replace(stub, is_overload=marked) for stub in same.values())


def _operators(cls: Class, family: set[types.Type], shim: Shim, names: Names) -> Iterator[Stub]:
    """Those outside the class that have it, or a base in its `family`, on either side."""
    for name, group in shim.functions.items():
        methods = [name] if name[2:-2] in _COMPARISONS else [name, f"__r{name[2:]}"]
        for position, method in enumerate(methods if name[:2] == "__" else ()):
            for overload in group.overloads:
                taken = list(overload.parameters.values())
                if len(taken) != 2 or types.referent(taken[position]) not in family:
                    continue
                parameters = _SELF, ("other", annotation(taken[1 - position], names, takes=True))
                yield Stub(method, parameters, annotation(overload.result, names))
                changing = f"__i{name[2:]}"
                if not position and changing in cls.groups:
                    if types.referent(overload.result) in family:
                        yield Stub(changing, parameters, names.hints.member("Self"))


def methods(cls: Class, shim: Shim, records: Iterable[Record], names: Names) -> list[Stub]:
    hint = names.hints.member
    stubs = [stub for group in cls.groups.values() for stub in _stubs(group, names)]
    made = cls.groups.get("__init__")
    if cls.by_keyword or (made and any(overload.parameters for overload in made.overloads)):
        rest = [("other", f"{cls.name} | {hint('Convertible')}")]
        if cls.by_keyword:
            stubs.append(Stub("__init__", (_SELF, ("**named", hint("Any"))), "None"))
    else:  # made from its fields
        rest = [("*values", hint("Any")), ("**named", hint("Any"))]
    stubs.append(Stub("__init__", (_SELF, *rest), "None"))
    if cls.length:
        element = next(stub.returns for stub in stubs if stub.name == "__getitem__")
        stubs.append(Stub("__len__", (_SELF,), "int"))
        stubs.append(Stub("__iter__", (_SELF,), f"{hint('Iterator')}[{element}]"))
    family: set[types.Type] = set()
    name, bases = cls.name, {record.name: record.base for record in records}
    while name:
        family.add(types.Record(name))
        name = bases.get(name, "")
    return list(_overloaded([*stubs, *_operators(cls, family, shim, names)]))


def functions(shim: Shim, names: Names) -> list[Stub]:
    groups = (shim.functions[name] for name in shim.exported)
    return list(_overloaded(stub for group in groups for stub in _stubs(group, names)))


def classes_of(launchers: Iterable[Launcher]) -> list[str]:
    taken = (each for launcher in launchers for each in launcher.parameters.values())
    return sorted({each.name for each in taken if isinstance(each, types.Enum | types.Record)})


def launcher(made: Launcher, layouts: Layouts, names: Names, prefix: str = "") -> Stub:
    """`prefix` is what the file has before the name of each class."""
    hint, builtin = names.hints.member, names.builtins.member

    def taken(type_: types.Type | Pointer) -> str:
        match type_:
            case Pointer(element=element, is_loose=False):
                return hint(f"{element.capitalize()}Array" if element else "AnyArray")
            case types.Record(name=name):
                number = f" | {builtin(layouts.numbers[name])}" if name in layouts.numbers else ""
                return f"{prefix}{name} | {hint('Fields')}{number}"
            case types.Enum(name=name):
                return f"{prefix}{name} | {hint('PlainInt')}"
            case types.Real() | types.Complex():
                return builtin("float" if isinstance(type_, types.Real) else "complex")
            case types.Integer() | types.Char() | types.Bool():
                return builtin("int")
        return hint("AnyArray")

    keywords = (
        *(("grid", hint("Dims"), ""), ("block", hint("Dims"), "")),
        *(("cluster", f"{hint('Dims')} | None", "None"), ("shared_memory", builtin("int"), "0")),
        ("stream", hint("StreamLike"), "None"),
        *((each, builtin("bool"), "False") for each in ("cooperative", "programmatic")),
    )
    parameters = _SELF, *((name, taken(each)) for name, each in made.parameters.items())
    return Stub(made.name, parameters, "None", keywords=keywords)
