"""The annotations of parameters, results and fields."""

from collections.abc import Mapping
from dataclasses import replace

from ..model import kinds, results, types
from ..model.classes import KindAttribute
from ..model.expressions import Node
from ..model.functions import Parameter
from .codes import ctypes_name
from .names import Names

MEMORY_CLASSES = {"device": "DeviceMemory", "host": "HostMemory", "memory": "ManagedMemory"}


def _union(alternatives: list[str]) -> str:
    return " | ".join(dict.fromkeys(alternatives))


def class_of(of: types.Handle | kinds.Place, names: Names) -> str:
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
            return _sequence([gives(element, names)], names)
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


def _in_place(place: kinds.Place, names: Names) -> list[str]:
    found = [] if place == "host" else [names.gpu.member("DeviceArray")]
    return found if place == "device" else [*found, names.hints.member("HostBuffer")]


def _value(type_: types.Type, names: Names, any_int: bool = True) -> list[str]:
    hint = names.hints.member
    match type_:
        case types.Enum(has_stand_in=has_stand_in):
            found = [gives(type_, names), hint("PlainInt")] if any_int else [gives(type_, names)]
            return [*found, hint("StandsForEnum")] if has_stand_in else found
        case types.Record(is_transparent=is_transparent):
            found = [gives(type_, names), hint("Fields")]
            return [*found, hint("Address")] if is_transparent else found
        case types.Handle(is_stream=True):
            return [names.gpu.member("StreamLike")]
        case types.Address():
            return [hint("Address")]
        case types.DevicePointer():
            return _in_place("device", names)
        case types.AnyPointer():
            return _in_place("memory", names)
        case types.Void():
            return ["object"]
    return [gives(type_, names)]


def _sequence(alternatives: list[str], names: Names) -> str:
    return f"{names.hints.member('Sequence')}[{_union(alternatives)}]"


def _callback_array(array: kinds.CallbackArray, names: Names) -> str:
    if array.element is None:
        found = "memoryview" if array.written else "str" if array.text_width else "bytes"
    else:
        cls = names.hints.member("MutableSequence") if array.written else "list"
        found = f"{cls}[{gives(array.element, names)}]"
    return f"{found} | None" if array.optional else found


def _callable(kind: kinds.Callback, names: Names) -> str:
    given = {position: gives(each, names) for position, each in enumerate(kind.type.parameters)}
    given |= {each.position: _callback_array(each, names) for each in kind.arrays}
    parameters = ", ".join(each for position, each in given.items() if position not in kind.hidden)
    returned = _union(_value(kind.type.result, names))
    return f"{names.hints.member('Callable')}[[{parameters}], {returned}]"


def _kind(kind: kinds.Kind, names: Names) -> list[str]:
    hint = names.hints.member
    match kind:
        case kinds.Record(type=type_, changes=True):
            return [gives(type_, names)]
        case kinds.Record(type=type_, pad=Node()):
            return [*_value(type_, names), "int"]
        case kinds.Handle(type=type_, also=types.Handle() as also):
            return [*_value(type_, names), gives(also, names)]
        case kinds.Handle(type=type_, is_event=True):
            return [gives(type_, names), names.gpu.member("EventLike")]
        case kinds.Number() | kinds.Enum() | kinds.Handle() | kinds.Record() | kinds.Cell():
            return _value(kind.type, names)
        case kinds.Stream():
            return [names.gpu.member("StreamLike")]
        case kinds.Text():
            return ["str"]
        case kinds.CountedText():
            return ["str", "bytes"]
        case kinds.Path():
            return [hint("PathLike")]
        case kinds.Address():
            return [hint("Address")]
        case kinds.Switch():
            return ["bool"]
        case kinds.Sequence(element=element) | kinds.BufferList(kinds.Sequence(element=element)):
            return [_sequence(_value(element, names), names)]
        case kinds.Options(key=key):
            return [f"{hint('Mapping')}[{gives(key, names)}, {hint('Any')}]", "None"]
        case kinds.Attribute(many=False) | kinds.Variadic():
            return [hint("Any")]
        case kinds.Attribute() | kinds.KernelArguments():
            return [_sequence([hint("Any")], names)]
        case kinds.Callback(constants=constants):
            return [_callable(kind, names), "int"] if constants else [_callable(kind, names)]
        case kinds.UserData():
            return ["object"]
        case kinds.Buffer(place=place, text=text):
            return [*_in_place(place, names), "str"] if text else _in_place(place, names)
        case kinds.PointerTable():
            return [*_in_place("device", names), _sequence(_in_place("device", names), names)]
        case kinds.Operand():
            return _in_place("device", names)
        case kinds.SizedBuffer(text=True):
            return ["str", *_kind(replace(kind, text=False), names)]
        case kinds.SizedBuffer(place="host"):
            return [hint("HostBuffer"), "tuple[int, int]", "None"]
        case kinds.SizedBuffer(place="memory"):
            return [hint("HostBuffer"), names.gpu.member("Workspace")]
        case kinds.SizedBuffer():
            return [names.gpu.member("Workspace")]
        case kinds.Extent():
            return ["int", "None"]
        case kinds.Scale():
            return ["float"]
        case kinds.Scalar(number=number, length=length, on_device=on_device):
            on_host = _sequence([number.__name__], names) if length else number.__name__
            return [on_host, *_in_place("device", names)] if on_device else [on_host]
        case kinds.ScalarResult(scalar=scalar, read=read):
            return _kind(scalar, names) if read else [*_in_place("device", names), "None"]
    raise TypeError(f"{kind} has no annotation")


def _includes_none(kind: kinds.Kind) -> bool:
    match kind:
        case kinds.Cell(type=types.Address() | types.Handle(is_stream=True)):
            return True
    return isinstance(kind, kinds.Stream | kinds.Address)


def takes(parameter: Parameter, names: Names) -> str:
    found = _kind(parameter.kind, names)
    adds_none = parameter.optional and not _includes_none(parameter.kind)
    return _union([*found, "None"] if adds_none else found)


def recalled(parameter: Parameter, names: Names) -> str:
    """Of the property that tells what a parameter was given."""
    match parameter.kind:
        case kinds.Sequence(element=element):
            found = [f"tuple[{_union(_value(element, names, any_int=False))}, ...]"]
        case kinds.Enum(type=type_):
            found = _value(type_, names, any_int=False)
        case _:
            return takes(parameter, names)
    return _union([*found, "None"] if parameter.optional else found)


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
    return _union([*_value(type_, names), *null]), _union([gives(type_, names), *null])


def kind_attribute(attribute: KindAttribute, names: Names) -> tuple[str, str]:
    """What it takes and what it gives."""
    taken, given = [], []
    for type_ in attribute.types:
        is_kind = isinstance(type_, types.Handle) and attribute.kind
        taken += [attribute.kind] if is_kind else _value(type_, names)
        given += [attribute.kind if is_kind else gives(type_, names)]
    if isinstance(attribute.types[0], types.Char):
        return "str | bytes", "bytes" if attribute.depth else "bytes | None"
    if attribute.depth == 2:
        row = _sequence(["int"], names)
        return _sequence([row], names), f"tuple[{row}, ...]"
    if attribute.depth:
        return _sequence(taken, names), f"tuple[{_union(given)}, ...]"
    return _union(taken), f"{_union(given)} | None"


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
