"""The first layer: every declaration under its C name."""

from collections.abc import Iterator

from .. import ir
from ..model import types as model
from ..model.functions import RawFunction, Symbol
from ..model.library import Raw
from ..words import escaped, is_name
from .findings import Finding, Skipped, Unbindable
from .types import Types


def symbol(types: Types, function: ir.Function) -> Symbol:
    """As the Pythonic layer calls it, which takes any pointer but to text as an address."""
    name = escaped(function.name, ())
    if name != function.name:
        name = escaped(name, types.source.header.functions)
    match result := model.stored(types.stored(function.signature.result)):
        case model.Char():
            result = model.Integer(8, signed=True)
        case model.Pointer() | model.Signature():
            result = model.Address()
        case model.Integer(bits=32) if types.source.returns_status(function):
            result = model.Integer(32, signed=True)
    prototype = function.prototype
    return Symbol(function.name, name, function.symbol, result, prototype, function.deprecated)


def _typedefs(types: Types, declared: set[str]) -> Iterator[tuple[str, ir.Type]]:
    header = types.source.header
    yield from ((name, typedef.type) for name, typedef in header.typedefs.items())
    for name, target in header.renames.items():
        if target in header.typedefs:
            yield name, header.typedefs[target].type
    for key in types.classes:
        if " " in key and "." not in key:
            tagged = ir.EnumType(key) if key in types.source.enums else ir.RecordType(key)
            yield escaped(key.replace(" ", "_"), declared), tagged


def _function(types: Types, name: str, function: ir.Function) -> RawFunction:
    names: list[str] = []
    for position, parameter in enumerate(function.signature.parameters):
        bare = parameter.name.lstrip("_")
        names.append(escaped(bare if is_name(bare) else f"arg{position}", names))
    signature = types.signature(function.signature)
    rest = escaped("rest", names) if signature.variadic else ""
    return RawFunction(name, symbol(types, function), signature, tuple(names), rest)


def build_raw(types: Types) -> tuple[Raw, list[Finding]]:
    source, header = types.source, types.source.header
    declared = {*header.functions, *header.typedefs, *header.constants, *header.renames}
    declared.update(source.values)
    findings: list[Finding] = []

    def python_name(c_name: str) -> str:
        """Empty, and reported, for a name that Python cannot have."""
        if not is_name(c_name):
            findings.append(Skipped(c_name, "not a name in Python"))
            return ""
        return c_name if escaped(c_name, ()) == c_name else escaped(c_name, declared)

    values = {**source.values, **{name: each.value for name, each in header.constants.items()}}
    constants = {
        name: value
        for c_name, value in values.items()
        if c_name not in header.renames and (name := python_name(c_name))
    }
    typedefs = {
        name: model.stored(types.stored(ir.Alias(c_name, ir.resolve(type_))))
        for c_name, type_ in _typedefs(types, declared)
        if c_name not in values and (name := python_name(c_name))
    }
    functions = {}
    for c_name, function in header.functions.items():
        try:
            if name := python_name(c_name):
                functions[c_name] = _function(types, name, function)
        except Unbindable as reason:
            findings.append(Skipped(c_name, str(reason)))
    renames = {
        name: functions[target].name
        for macro, target in header.renames.items()
        if target in functions and (name := python_name(macro))
    }
    return Raw(constants, typedefs, tuple(functions.values()), renames), findings
