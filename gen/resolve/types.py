"""From C's types to the model's, once the libraries have agreed on those that they share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .. import ir
from ..model import types
from ..model.library import AttributeType, Imported
from . import by_value
from .findings import Mismatch, Unbindable
from .handles import Handles
from .likely_lengths import text_lengths
from .naming import TypeNames
from .shared_types import Borrowed
from .source import Source

_BUILT_IN: dict[str, ir.Type] = {
    "bool": ir.Scalar("bool", 1, "bool"),
    "char": ir.Scalar("char", 1, "char"),
    "int": ir.Scalar("int", 4, "int"),
    "unsigned": ir.Scalar("uint", 4, "unsigned"),
    "short": ir.Scalar("int", 2, "short"),
    "long": ir.Scalar("int", 8, "long"),
    "long long": ir.Scalar("int", 8, "long long"),
    "unsigned char": ir.Scalar("uint", 1, "unsigned char"),
    "unsigned short": ir.Scalar("uint", 2, "unsigned short"),
    "unsigned int": ir.Scalar("uint", 4, "unsigned int"),
    "unsigned long": ir.Scalar("uint", 8, "unsigned long"),
    "unsigned long long": ir.Scalar("uint", 8, "unsigned long long"),
    "size_t": ir.Scalar("uint", 8, "size_t"),
    "float": ir.Scalar("float", 4, "float"),
    "double": ir.Scalar("float", 8, "double"),
    "address": ir.Pointer(ir.Void()),
    **{f"int{8 * n}_t": ir.Scalar("int", n, f"int{8 * n}_t") for n in (1, 2, 4, 8)},
    **{f"uint{8 * n}_t": ir.Scalar("uint", n, f"uint{8 * n}_t") for n in (1, 2, 4, 8)},
}
_WIDE_CHARACTERS = ("wchar_t", "char16_t", "char32_t")
_POINTERS = {"device": types.DevicePointer(), "pointer": types.AnyPointer(), "text": types.Text()}


def _number(scalar: ir.Scalar, char_signed: bool | None = None) -> types.Type:
    match scalar.kind:
        case "int" | "uint":
            return types.Integer(8 * scalar.size, signed=scalar.kind == "int")
        case "float":
            return types.Real(8 * scalar.size)
        case "complex":
            return types.Complex(8 * scalar.size)
    return types.Bool() if scalar.kind == "bool" else types.Char(char_signed)


def is_wide_character(source: Source, type_: ir.Type) -> bool:
    while isinstance(type_, ir.Alias) and type_.name not in _WIDE_CHARACTERS:
        type_ = source.header.typedefs[type_.name].type
    return isinstance(type_, ir.Alias) and isinstance(type_.target, ir.Scalar)


@dataclass(frozen=True)
class Types:
    source: Source
    classes: Mapping[str, str]  # by the IR's key
    members: Mapping[str, tuple[str, str]]  # enumerator -> its enum's key, its name
    handles: Handles
    imported: Mapping[str, Imported]  # the classes that are another library's
    with_cxx_class: frozenset[str]  # the keys of enums that some C++ class converts to

    @cached_property
    def _enums(self) -> dict[str, types.Enum]:
        found = {}
        for key, enum in self.source.enums.items():
            if key in self.classes:
                members = tuple(self.members[c][1] for c, _ in enum.members if c in self.members)
                said = _number(enum.underlying), key in self.with_cxx_class, members
                found[key] = types.Enum(self.classes[key], *said)
        return found

    def stored(self, type_: ir.Type) -> types.Type:
        """As a record holds it, and as `raw` passes it."""
        match ir.resolve(type_):
            case ir.Scalar() as scalar:
                return _number(scalar, self.source.header.char_signed)
            case ir.Blob(size=size):
                return types.Array(types.Integer(8, signed=False), size)
            case ir.Array(element=element, length=length):
                return types.Array(
                    self.stored(element), length, is_wide_character(self.source, element)
                )
            case ir.EnumType(key=key) if key in self.classes:
                return self._enums[key]
            case ir.EnumType():
                return types.Integer(32, signed=False)
            case ir.RecordType(key=key) if key in self.classes:
                return types.Record(self.classes[key], self.source.header.records[key].transparent)
            case ir.Pointer() as pointer:
                return types.Address() if self.handles.of(type_) else self._pointer(pointer)
            case ir.Signature() as signature:
                return self._function_pointer(signature)
        return types.Void()

    def _pointer(self, pointer: ir.Pointer) -> types.Type:
        target = self.stored(pointer.target)
        if isinstance(ir.resolve(pointer.target), ir.Signature):
            return target
        if isinstance(target, types.Char) and pointer.const:
            return types.String()
        if isinstance(target, types.Void):
            return types.Address()
        return types.Pointer(target, is_text=is_wide_character(self.source, pointer.target))

    def text_width(self, type_: ir.Type) -> int:
        """Of the characters that a pointer may be to. Zero if it cannot be to any."""
        match ir.pointee(type_) and self.stored(ir.pointee(type_) or type_):
            case types.Char() | types.Void() | types.Integer(bits=8):
                return 1
            case types.Integer(bits=16 | 32 as bits):
                return bits // 8 if getattr(self.stored(type_), "is_text", False) else 0
        return 0

    def _function_pointer(self, signature: ir.Signature) -> types.Type:
        """A plain pointer where ctypes could not call a Python function correctly."""
        is_plain = not isinstance(
            self.stored(signature.result), types.Record | types.Complex | types.Array
        )
        if signature.variadic or not is_plain or by_value.needs_shim(self.source, signature):
            return types.Address()
        try:
            found = self.signature(signature)
        except Unbindable:
            return types.Address()
        counted = dict(text_lengths(signature))  # which may have no NUL at their end
        parameters = (
            types.Pointer(types.Char()) if each == types.String() and name in counted else each
            for name, each in zip(signature.names, found.parameters, strict=True)
        )
        return types.Signature(found.result, tuple(parameters))

    def signature(self, signature: ir.Signature) -> types.Signature:
        by_value.check_call(self.source, signature)
        parameters = tuple(
            (
                types.Address()
                if by_value.is_va_list(ir.resolve(each.type))
                else self.stored(each.type)
            )
            for each in signature.parameters
        )
        return types.Signature(self.stored(signature.result), parameters, signature.variadic)

    def value(self, type_: ir.Type) -> types.Type:
        """As the Pythonic layer takes and gives it."""
        if handle := self.handles.of(type_):
            return handle.type
        match found := self.stored(type_):
            case types.String():
                return types.Text()
            case types.Record() | types.Enum() | types.Bool() | types.Char():
                return found
            case types.Integer(bits=8 | 16 | 32 | 64) | types.Real(bits=32 | 64 | 128):
                return found
            case types.Complex(bits=64 | 128):
                return found
            case types.Array() if by_value.vector_size(self.source, type_):
                return found
        if ir.pointee(type_):
            return types.Address()
        raise Unbindable(f"{ir.spell(type_)} has no Python type")

    def callback(self, signature: ir.Signature) -> types.Signature:
        """As a Python function sees its parameters and gives its result."""
        if not isinstance(self.stored(signature), types.Signature):
            raise Unbindable("ctypes cannot make a callback of this type")
        counted = dict(text_lengths(signature))
        parameters = tuple(
            (
                types.Opaque(may_be_data=False)
                if name in counted
                else self.callback_parameter(each.type)
            )
            for name, each in zip(signature.names, signature.parameters, strict=True)
        )
        is_void = isinstance(ir.resolve(signature.result), ir.Void)
        return types.Signature(
            types.Void() if is_void else self.value(signature.result), parameters
        )

    def callback_parameter(self, type_: ir.Type) -> types.Type:
        match found := self.stored(type_):
            case types.Pointer(target=types.Record() as record):
                return (
                    found
                    if getattr(ir.resolve(type_), "const", False)
                    else types.Reference(record, False)
                )
            case types.Pointer(target=types.Enum()):
                return found
            case types.Pointer() | types.Signature():
                return types.Opaque(may_be_data=False)
            case types.Address() if not self.handles.of(type_):
                return types.Opaque(may_be_data=True)
        return self.value(type_)

    def named(self, text: str) -> ir.Type:
        """The type that a spec names: a number, a typedef, a tag, or `record.member`."""
        header = self.source.header
        name, *members = text.split(".")
        type_ = _BUILT_IN.get(name)
        if type_ is None and name in header.typedefs:
            type_ = ir.Alias(name, ir.resolve(header.typedefs[name].type))
        elif f"enum {name}" in self.source.enums:
            type_ = ir.EnumType(f"enum {name}")
        elif f"struct {name}" in header.records:
            type_ = ir.RecordType(f"struct {name}")
        for member in members:
            record = ir.resolve(type_) if type_ else None
            fields = header.records[record.key].fields if isinstance(record, ir.RecordType) else ()
            type_ = next((field.type for field in fields if field.name == member), None)
        if type_ is None:
            raise Mismatch(f"no type is called {text}")
        return type_

    def handle_or_value(self, type_: ir.Type) -> types.Type:
        """The name of an opaque record or of a function's type stands for a pointer to one."""
        is_opaque = not self.source.is_complete(type_) or isinstance(
            ir.resolve(type_), ir.Signature
        )
        return self.value(ir.Pointer(type_) if is_opaque else type_)

    def attribute(self, text: str) -> AttributeType:
        """An entry of an attribute table."""
        if not (found := re.fullmatch(r"(=?)(\w[\w. ]*)(?:\[(\d{0,4})\])?", text, re.ASCII)):
            raise Mismatch(f"{text!r} is not a type")
        itself, name, length = found.groups()
        declared = ir.Void() if name in _POINTERS else self.named(name)
        type_ = _POINTERS.get(name) or self.handle_or_value(declared)
        if length is not None:
            type_ = types.Array(type_, int(length) if length else None)
        return AttributeType(type_, bool(itself), declared)


@dataclass(frozen=True)
class Named:
    """One library's types, before it has been compared with the others."""

    source: Source
    names: TypeNames
    handles: Handles
    borrowed: Borrowed | None = None

    def shape(self, key: str) -> object:
        if enum := self.source.enums.get(key):
            return enum.members
        record = self.source.header.records[key]
        return record.size, record.alignment, [(f.name, f.offset, f.bits) for f in record.fields]

    def declares(self, key: str) -> bool:
        declared = self.source.enums.get(key) or self.source.header.records[key]
        return declared.location.path in self.source.header.files


def share_types(ours: Named, libraries: Sequence[Named]) -> Types:
    """A type in several libraries is the class of the first one whose own headers declare it."""
    imported, members = {}, dict(ours.names.members)
    for key, name in ours.names.classes.items():
        having = [other for other in libraries if key in other.names.classes]
        alike = [other for other in having if other is ours or other.shape(key) == ours.shape(key)]
        home = next((other for other in alike if other.declares(key)), alike[0])
        if home is not ours:
            imported[name] = Imported(home.source.name, home.names.classes[key], is_handle=False)
            members |= {k: v for k, v in home.names.members.items() if v[0] == key}
    for handle in (each for each in ours.handles.by_name.values() if not each.declared_here):
        for other in libraries:
            if (there := other.handles.by_name.get(handle.c_name)) and there.declared_here:
                imported[handle.name] = Imported(other.source.name, there.name, is_handle=True)
                break
    if ours.borrowed:
        imported |= ours.borrowed.imported
        members |= ours.borrowed.members
    specs = (other.source.spec.cxx for other in libraries)
    with_cxx_class = frozenset(name for cxx in specs if cxx for name in cxx.stands_for.values())
    return Types(ours.source, ours.names.classes, members, ours.handles, imported, with_cxx_class)
