"""How one C value crosses into and out of the Pythonic layer."""

import re
from dataclasses import dataclass

from .. import ir
from . import codes
from .context import Context, HandleType, Unbindable
from .expressions import Mismatch
from .handles import pointee


@dataclass(frozen=True)
class Value:
    """The fragments are formats: `{0}` is the Python value or the cell, `{1}` its quoted name."""

    code: str
    takes: str
    gives: str
    convert: str  # Python to argument
    cell: str  # storage for C to write to
    read: str  # that storage to Python
    returned: str = "{0}"  # a ctypes call's result to Python
    handle: HandleType | None = None

    def pointer_to(self, cell: str) -> str:
        return cell if self.cell.endswith("_cell()") else f"_a.byref({cell})"

    @property
    def codec(self) -> str:
        return f'_t._tables.codec("{self.code}")'

    @property
    def is_record(self) -> bool:
        return self.cell.startswith("_t.")


TEXT = Value(
    "text",
    "str",
    "str",
    "_a.text({0}, {1})",
    "_a.c_char_p()",
    "_a.decode({0}.value)",
    "_a.decode({0})",
)
ADDRESS = Value(
    "ptr", "Address", "int", "_a.address({0}, {1})", "_a.c_void_p()", "{0}.value or 0", "{0} or 0"
)
DEVICE = Value("device", "DeviceArray", "int", "_a.device({0}, {1})", ADDRESS.cell, ADDRESS.read)
ANYWHERE = Value(
    "ptr", "DeviceArray | HostBuffer", "int", ADDRESS.convert, ADDRESS.cell, ADDRESS.read
)


def describe(context: Context, type_: ir.Type) -> Value:
    if handle := context.handle_of(type_):
        return _handle(handle)
    resolved, kind = ir.resolve(type_), codes.code(context, type_)
    number = codes.number(context, type_)
    cell = f"_a.{'i8' if number == 'char' else number}_cell()"
    if isinstance(resolved, ir.RecordType) and kind[0] == "@":
        cls = f"_t.{kind[1:]}"
        takes = f"{kind[1:]} | Fields"
        return Value(kind, takes, kind[1:], f"_a.record({{0}}, {{1}}, {cls})", f"{cls}()", "{0}")
    if kind[0] == "@":
        name, convert = kind[1:], f"_a.enum({{0}}, {{1}}, _t.{kind[1:]})"
        convert = f"_a.as_pointer({convert})" if number.endswith("64") else convert
        takes = f"{name} | PlainInt" + " | StandsForEnum" * _has_stand_in(context, resolved)
        return Value(kind, takes, name, convert, cell, f"_t.{name}({{0}}[0])", f"_t.{name}({{0}})")
    if kind == "str":
        return TEXT
    if isinstance(resolved, ir.Pointer):
        return ADDRESS
    if not codes.ctypes_name(number):
        raise Unbindable(f"{ir.spell(type_)} has no Python type")
    annotation = "float" if kind[0] == "f" else "bool" if kind == "bool" else "int"
    wide = kind[1:] in ("32", "64", "128")
    convert = f"_a.{kind}({{0}}, {{1}})" if wide else f'_a.small({{0}}, {{1}}, "{kind}")'
    return Value(kind, annotation, annotation, convert, cell, "{0}[0]")


def _has_stand_in(context: Context, type_: ir.Type) -> bool:
    return isinstance(type_, ir.EnumType) and type_.key in context.stand_ins


def _handle(handle: HandleType) -> Value:
    cls, takes = handle.reference, handle.name
    convert = f"_a.handle({{0}}, {{1}}, {cls})"
    if handle.spec.stream:
        convert, takes = "_a.stream({0}, {1})", "StreamLike"
    read = f"{cls}._borrowed({{0}}.value)"
    return Value(f"^{handle.name}", takes, handle.name, convert, "_a.c_void_p()", read, "", handle)


def callback(context: Context, signature: ir.Signature) -> tuple[str, list[str], str]:
    """The code of a callback's type, and the annotations of its parameters and result."""
    if codes.code(context, signature) == "ptr":
        raise Unbindable("ctypes cannot make a callback of this type")
    parts = []
    for type_ in (parameter.type for parameter in signature.parameters):
        kind, target = codes.code(context, type_), pointee(type_)
        if kind == "*char":
            parts.append(("text", "str"))
        elif kind.startswith("*@") and target:
            parts.append((kind, f"{kind[2:]} | None"))
        elif kind[0] in "*(" or (kind == "ptr" and not context.handle_of(type_)):
            parts.append(("ptr" if kind == "ptr" else "u64", "Any"))
        else:
            value = describe(context, type_)
            parts.append((value.code, value.gives))
    result = codes.number(context, signature.result)
    gives = "object" if result == "void" else describe(context, signature.result).takes
    result = "ptr" if result[0] in "*(s" else result
    return f"({','.join(kind for kind, _ in parts)}){result}", [hint for _, hint in parts], gives


_BUILT_IN: dict[str, ir.Type] = {
    "bool": ir.Scalar("bool", 1, "bool"),
    "char": ir.Scalar("char", 1, "char"),
    "int": ir.Scalar("int", 4, "int"),
    "unsigned": ir.Scalar("uint", 4, "unsigned"),
    "size_t": ir.Scalar("uint", 8, "size_t"),
    "float": ir.Scalar("float", 4, "float"),
    "double": ir.Scalar("float", 8, "double"),
    "address": ir.Pointer(ir.Void()),
    **{f"int{8 * n}_t": ir.Scalar("int", n, f"int{8 * n}_t") for n in (1, 2, 4, 8)},
    **{f"uint{8 * n}_t": ir.Scalar("uint", n, f"uint{8 * n}_t") for n in (1, 2, 4, 8)},
}


def named_type(context: Context, text: str) -> ir.Type:
    """The type that a spec names: a number, a typedef, a tag, or `record.member`."""
    header = context.header
    name, *members = text.split(".")
    type_ = _BUILT_IN.get(name)
    if type_ is None and name in header.typedefs:
        type_ = ir.Alias(name, ir.resolve(header.typedefs[name].type))
    elif f"enum {name}" in context.enums:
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


def attribute_type(context: Context, text: str) -> tuple[str, Value]:
    """The code for an entry of an attribute table, and the value of one element."""
    if not (found := re.fullmatch(r"(=?)([\w.]+)(\[\d{0,4}\])?", text, re.ASCII)):
        raise Mismatch(f"{text!r} is not a type")
    itself, name, brackets = found.groups("")
    value = {"device": DEVICE, "pointer": ANYWHERE, "text": TEXT}.get(name)
    value = value or describe(context, named_type(context, name))
    return f"{itself}{brackets}{value.code}", value
