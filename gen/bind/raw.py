"""The first layer: every declaration under its C name."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from .. import ir
from ..identifiers import escaped, is_name
from ..model import types as model
from ..model.cxx import Sources
from ..model.functions import RawFunction, Route, Symbol
from ..model.library import CShim, Image, Raw, Variable
from ..resolve.by_value import needs_shim
from ..resolve.findings import Finding, Skipped, Unbindable
from ..resolve.types import Types


def _route(types: Types, function: ir.Function) -> Route:
    match function.home:
        case "library":
            return "wrapped" if needs_shim(types.source, function.signature) else ""
        case "variable" | "process" | "field" as home:
            return home
    return "shim"


def symbol(types: Types, function: ir.Function) -> Symbol:
    """As the Pythonic layer calls it, which takes any pointer but to text as an address."""
    name = escaped(function.name, ())
    if name != function.name:
        name = escaped(name, types.source.header.functions)
    match result := model.stored(types.stored(function.signature.result)):
        case model.Pointer() | model.Signature():
            result = model.Address()
        case model.Integer(bits=32) if types.source.returns_status(function):
            result = model.Integer(32, signed=True)
    route = _route(types, function)
    return Symbol(
        function.name,
        name,
        function.name if route == "shim" else function.symbol,
        result,
        function.prototype,
        function.deprecated,
        route,
        comment=types.source.header.comments.get(function.name, ""),
    )


def _check_route(types: Types, function: ir.Function) -> None:
    route, signature = _route(types, function), function.signature
    if route == "shim" and signature.variadic and signature.parameters:
        raise Unbindable("the shim cannot pass on `...`")
    if route == "field" and needs_shim(types.source, signature):
        raise Unbindable("ctypes cannot pass a vector of 16 bytes through a field")
    has_record = any(isinstance(ir.resolve(each), ir.RecordType) for each in ir.children(signature))
    if route == "wrapped" and (has_record or not is_name(function.symbol)):
        raise Unbindable(
            "ctypes cannot pass a vector of 16 bytes, nor the shim a record beside one"
        )


def _typedefs(types: Types, declared: set[str]) -> Iterator[tuple[str, ir.Type]]:
    header = types.source.header
    yield from ((name, typedef.type) for name, typedef in header.typedefs.items())
    for name, target in header.renames.items():
        if target in header.typedefs:
            yield name, header.typedefs[target].type
    for key in types.classes:
        if " " in key and "." not in key and key not in header.cxx_keys:
            tagged = ir.EnumType(key) if key in types.source.enums else ir.RecordType(key)
            yield escaped(key.replace(" ", "_"), declared), tagged


def _function(types: Types, name: str, function: ir.Function) -> RawFunction:
    _check_route(types, function)
    names: list[str] = []
    for position, parameter in enumerate(function.signature.parameters):
        bare = parameter.name.lstrip("_")
        names.append(escaped(bare if is_name(bare) else f"arg{position}", names))
    signature = types.signature(function.signature)
    rest = escaped("rest", names) if signature.variadic else ""
    return RawFunction(name, symbol(types, function), signature, tuple(names), rest)


def _variable(types: Types, variable: ir.Variable) -> Variable:
    type_ = model.stored(types.stored(variable.type))
    if isinstance(type_, model.Void):  # of an opaque type, so only its address means something
        type_ = model.Array(model.Integer(8, signed=False), None)
    return Variable(variable.symbol, type_, variable.const)


def build_raw(types: Types) -> tuple[Raw, list[Finding]]:
    source, header = types.source, types.source.header
    declared = {*header.functions, *header.typedefs, *header.constants, *header.renames}
    declared.update(source.values, header.variables, header.images)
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
        if c_name not in header.renames and "::" not in c_name and (name := python_name(c_name))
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
    variables = {
        name: _variable(types, each)
        for c_name in (*header.variables, *header.renames)
        if (each := header.variables.get(header.renames.get(c_name, c_name)))
        and (c_name not in constants and (name := python_name(c_name)))
    }
    images = {
        name: image(types, c_name) for c_name in header.images if (name := python_name(c_name))
    }
    return Raw(constants, typedefs, tuple(functions.values()), renames, variables, images), findings


def image(types: Types, c_name: str) -> Image:
    found = types.source.header.images[c_name]
    return Image(types.stored(found.type), found.data)


def _bare(types: Types, type_: ir.Type) -> ir.Type:
    """A type that is passed in the same way, and can be spelled with no header."""
    match found := ir.resolve(type_):
        case ir.Pointer() | ir.Blob():
            return ir.Pointer(ir.Void())
        case ir.EnumType(key=key):
            return _bare(types, types.source.enums[key].underlying)
        case ir.Scalar(kind="int" | "uint", size=size):
            name = {1: "char", 2: "short", 4: "int", 8: "long long"}[size]
            return replace(
                found, spelling=f"{'signed' if found.kind == 'int' else 'unsigned'} {name}"
            )
    return found


def build_c_shim(types: Types, raw: Raw, sources_of: Callable[[], Sources]) -> CShim | None:
    functions: dict[str, ir.Function] = {}
    for reached in (each.symbol for each in raw.functions if each.symbol.route):
        function = types.source.header.functions[reached.c_name]
        if reached.route == "wrapped":
            result, *parameters = (_bare(types, each) for each in ir.children(function.signature))
            bare = ir.Signature(result, tuple(ir.Parameter("", each) for each in parameters))
            function = replace(function, name=function.symbol, signature=bare)
        functions[function.name] = function
    needs_headers = any(each.home not in ("library", "field") for each in functions.values())
    sources = sources_of() if needs_headers else None
    return CShim(tuple(functions.values()), sources) if functions else None
