"""The C side of the API record, which `cubindgen diff` and `explain` read."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .. import ir
from ..resolve.findings import Finding, RawOnly, Uncovered
from ..resolve.naming import Owners
from ..resolve.types import Types
from .functions.function import Bound


def _abi(types: Types, type_: ir.Type) -> str:
    """The type's spelling with its typedefs resolved."""
    match ir.resolve(type_):
        case ir.Pointer(target=target):
            return f"{_abi(types, target)}*"
        case ir.Array(element=element, length=length):
            return f"{_abi(types, element)}[{length or ''}]"
        case ir.Signature() as signature:
            result, *parameters = (_abi(types, part) for part in ir.children(signature))
            if signature.variadic:
                parameters.append("...")
            return f"{result}({', '.join(parameters)})"
        case ir.RecordType(key=key) | ir.EnumType(key=key):
            return types.classes.get(key, key)
        case ir.Scalar(kind=kind, size=size):
            return f"{kind}{8 * size}"
        case other:
            return ir.spell(other)


def _function(types: Types, function: ir.Function, bound: Bound | None, why: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"prototype": function.prototype}
    entry["abi"] = _abi(types, function.signature)
    if function.deprecated:
        entry["deprecated"] = True
    if bound is None:
        return entry | {"raw_only": why}
    return entry | {"python": bound.function.name, "roles": bound.roles}


def _typedef(types: Types, typedef: ir.Typedef) -> dict[str, str]:
    alias = ir.Alias(typedef.name, ir.resolve(typedef.type))
    handle = types.handles.of(alias)
    if isinstance(alias.target, ir.Void):
        handle = types.handles.by_name.get(typedef.name)
    name = handle.name if handle else types.classes.get(getattr(alias.target, "key", ""))
    return {"abi": _abi(types, alias)} | ({"python": name} if name else {})


def _layout(types: Types, record: ir.Record) -> dict[str, Any]:
    fields = {
        f.name: [f.offset, _abi(types, f.type), *(f.bits or ())]
        for f in (*record.fields, *record.aliases)
    }
    name = types.classes[record.key]
    return {"python": name, "size": record.size, "alignment": record.alignment, "fields": fields}


def declarations(
    types: Types,
    owners: Owners,
    callable_: Iterable[str] = (),
    bound: Mapping[str, Bound] = {},
    findings: Collection[Finding] = (),
) -> dict[str, Any]:
    """A constant's value is as yet the value itself."""
    source, header = types.source, types.source.header
    enumerators: dict[str, Any] = {name: {"value": v} for name, v in source.values.items()}
    for name, (key, member) in types.members.items():
        enumerators[name]["python"] = f"{types.classes[key]}.{member}"
    for each in (each for each in findings if isinstance(each, Uncovered)):
        enumerators[each.name].setdefault("uncovered", []).append(each.reason)
    public = {c_name: name for name, c_name in owners.items()}
    why = {each.name: each.reason for each in findings if isinstance(each, RawOnly)}
    variables = {name: {"abi": _abi(types, each.type)} for name, each in header.variables.items()}
    values: dict[str, object] = {name: each.value for name, each in header.constants.items()}
    values |= {name: each.data for name, each in header.images.items()}
    return {
        "version": list(header.version),
        "functions": {
            name: _function(types, header.functions[name], bound.get(name), why.get(name, ""))
            for name in callable_
        },
        "macros": {name: {"is": target} for name, target in header.renames.items()},
        "types": {name: _typedef(types, typedef) for name, typedef in header.typedefs.items()},
        "enumerators": enumerators,
        "constants": {
            name: {"value": value} | ({"python": public[name]} if name in public else {})
            for name, value in values.items()
        },
        "records": {
            (source.c_names[key] or [types.classes[key]])[0]: _layout(types, record)
            for key, record in header.records.items()
            if key in types.classes
        },
        **({"variables": variables} if variables else {}),
    }
