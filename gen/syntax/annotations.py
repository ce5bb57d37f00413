"""The annotations of parameters, results and fields."""

from collections.abc import Mapping

from ..model import arguments, results, types
from ..model.classes import KindAttribute
from ..model.expressions import Node
from ..model.functions import Parameter
from .aliases import Names
from .type_codes import ctypes_name

MEMORY_CLASSES = {"device": "DeviceMemory", "host": "HostMemory", "memory": "ManagedMemory"}


def union(alternatives: list[str]) -> str:
    return " | ".join(dict.fromkeys(alternatives))


def class_of(of: types.Handle | arguments.Place, names: Names) -> str:
    if isinstance(of, types.Handle):
        return names.library.member(of.name)
    return names.gpu.member(MEMORY_CLASSES[of])


def gives(type_: types.Type, names: Names) -> str:
    match type_:
        case types.Enum(name=name) | types.Record(name=name) | types.Handle(name=name):
            return names.library.member(name)
        case types.Pointer(target=target) | types.Reference(target=target):
            return f"{gives(target, names)} | None"
        case types.Array(element=element):
            return sequence_of([gives(element, names)], names)
        case types.Complex():
            return "complex"
        case types.Opaque():
            return names.hints.member("Any")
        case types.Text(optional=optional):
            return "str | None" if optional else "str"
        case types.Bool():
            return "bool"
        case types.Real():
            return "float"
    return "int"


def in_place(place: arguments.Place, names: Names) -> list[str]:
    found = [] if place == "host" else [names.gpu.member("DeviceArray")]
    return found if place == "device" else [*found, names.hints.member("HostBuffer")]


def accepted(type_: types.Type, names: Names, any_int: bool = True) -> list[str]:
    hint = names.hints.member
    match type_:
        case types.Enum(has_cxx_class=has_cxx_class):
            found = [gives(type_, names), hint("PlainInt")] if any_int else [gives(type_, names)]
            return [*found, hint("StandsForEnum")] if has_cxx_class else found
        case types.Record(is_transparent=is_transparent):
            found = [gives(type_, names), hint("Fields")]
            return [*found, hint("Address")] if is_transparent else found
        case types.Handle(is_stream=True):
            return [names.gpu.member("StreamLike")]
        case types.Address():
            return [hint("Address")]
        case types.DevicePointer():
            return in_place("device", names)
        case types.AnyPointer():
            return in_place("memory", names)
        case types.Void():
            return ["object"]
    return [gives(type_, names)]


def sequence_of(alternatives: list[str], names: Names) -> str:
    return f"{names.hints.member('Sequence')}[{union(alternatives)}]"


def takes(parameter: Parameter, names: Names) -> str:
    found = parameter.kind.annotation(names)
    adds_none = parameter.optional and not parameter.kind.includes_none
    return union([*found, "None"] if adds_none else found)


def result(value: Node, names: Names) -> str:
    match value:
        case results.Read(type_) | results.Content(type_) | results.Holding(type_):
            return gives(type_, names)
        case results.Flag() | results.Ready():
            return "bool"
        case results.Wrapped(of=of):
            return class_of(of, names)
        case results.Nullable(value=inner):
            return f"{result(inner, names)} | None"
        case results.Freed(value=inner):
            return result(inner, names)
        case results.Copied(element=types.Type() as element, count=None):
            return gives(element, names)
        case results.CopiedText() | results.Characters(text=True):
            return "str"
        case results.Characters() | results.Copied(element=None):
            return "bytes"
        case results.Items(element=element, is_list=False):
            return f"tuple[{gives(element, names)}, ...]"
        case results.Items(element=element) | results.Copied(element=types.Type() as element):
            return f"list[{gives(element, names)}]"
        case results.AttributeValue(several=True):
            return f"list[{names.hints.member('Any')}]"
    return names.hints.member("Any")


def attribute(type_: types.Type, names: Names) -> tuple[str, str]:
    """What a handle's attribute takes and what it gives."""
    may_be_null = isinstance(type_, types.Handle | types.DevicePointer | types.AnyPointer)
    null = ["None"] if may_be_null else []
    return union([*accepted(type_, names), *null]), union([gives(type_, names), *null])


def kind_attribute(attribute: KindAttribute, names: Names) -> tuple[str, str]:
    """What it takes and what it gives."""
    taken, given = [], []
    for type_ in attribute.types:
        is_kind = isinstance(type_, types.Handle) and attribute.kind
        taken += [attribute.kind] if is_kind else accepted(type_, names)
        given += [attribute.kind if is_kind else gives(type_, names)]
    if isinstance(attribute.types[0], types.Char):
        return "str | bytes", "bytes" if attribute.depth else "bytes | None"
    if attribute.depth == 2:
        row = sequence_of(["int"], names)
        return sequence_of([row], names), f"tuple[{row}, ...]"
    if attribute.depth:
        return sequence_of(taken, names), f"tuple[{union(given)}, ...]"
    return union(taken), f"{union(given)} | None"


def field(type_: types.Type, names: Names, numbers: Mapping[str, str] = {}) -> tuple[str, str]:
    """What a field reads as, and what it takes."""
    hint, builtin = names.hints.member, names.builtins.member
    pointer = f"{hint('Address')} | {hint('DeviceArray')}"
    match type_:
        case types.Array(is_text=True):
            return hint("WideCharArray"), f"{builtin('str')} | {hint('Iterable')}[int]"
        case types.Array(element=types.Char()):
            return hint("CharArray"), f"{builtin('str')} | {hint('Iterable')}[int]"
        case types.Array(element=element):
            reads, taken = field(element, names, numbers)
            return f"{hint('Array')}[{reads}]", f"{hint('Iterable')}[{taken}]"
        case types.Enum(name=name):
            return name, f"{name} | {hint('PlainInt')}"
        case types.Record(name=name) if name in numbers:
            return name, f"{name} | {hint('Fields')} | {builtin(numbers[name])}"
        case types.Record(name=name):
            return name, f"{name} | {hint('Fields')}"
        case types.Bool():
            return builtin("bool"), "int"
        case types.Char():
            return "int", f"int | {builtin('bytes')}"
        case types.Integer(bits=bits):
            return "int", pointer if bits == 64 else "int"
        case types.Address():
            return "int | None", pointer
        case types.String():
            return f"{builtin('bytes')} | None", f"{builtin('str')} | {hint('Address')}"
        case types.Real():
            return "float", "float"
        case types.Complex():
            return builtin("complex"), builtin("complex")
    return hint("Any"), hint("Any")


def raw_class(type_: types.Type) -> str:
    """What type checkers are told that a typedef is; empty if ctypes has no fixed class for it."""
    if isinstance(type_, types.Record):
        return f"_cubind_types.{type_.name}"
    return f"_cubind_ctypes.{name}" if (name := ctypes_name(type_)) else ""


def raw_argument(type_: types.Type, names: Names) -> str:
    match types.stored(type_):
        case types.Integer():
            return names.hints.member("RawInt")
        case types.Real():
            return names.hints.member("RawFloat")
    return names.hints.member("Any")


def raw_result(type_: types.Type, names: Names) -> str:
    match type_ := types.stored(type_):
        case types.Record():
            return raw_class(type_)
        case types.Integer() | types.Bool() | types.Char():
            return "int"
        case types.Real():
            return "float"
        case types.Complex():
            return "complex"
        case types.Void():
            return "None"
        case types.Address():
            return "int | None"
    return names.hints.member("Any")
