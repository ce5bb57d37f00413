"""The record of a library's interface, which `cubindgen diff` and `explain` read."""

from typing import Any

from .. import ir, model
from ..records import FORMAT
from .context import Context
from .functions import Bound
from .naming import c_names, literal
from .roles import RESULT


def python_signature(function: model.Function) -> dict[str, Any]:
    parameters = [[p.name, p.annotation, p.default] for p in function.parameters]
    if star := sum(parameter.keyword_only for parameter in function.parameters):
        parameters.insert(-star, ["*", "", ""])
    return {"parameters": parameters, "returns": function.returns}


def _abi(context: Context, type_: ir.Type) -> str:
    """The type's spelling with its typedefs resolved."""
    match ir.resolve(type_):
        case ir.Pointer(target=target):
            return f"{_abi(context, target)}*"
        case ir.Array(element=element, length=length):
            return f"{_abi(context, element)}[{length or ''}]"
        case ir.Signature() as signature:
            result, *parameters = (_abi(context, part) for part in ir.children(signature))
            return f"{result}({', '.join(parameters + ['...'] * signature.variadic)})"
        case ir.RecordType(key=key) | ir.EnumType(key=key):
            return context.type_names.get(key, key)
        case ir.Scalar(kind=kind, size=size):
            return f"{kind}{8 * size}"
        case other:
            return ir.spell(other)


def _function(context: Context, function: ir.Function, bound: Bound | None) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "prototype": function.prototype,
        "abi": _abi(context, function.signature),
    }
    entry |= {"deprecated": True} if function.deprecated else {}
    if bound is None:
        reasons = (each.reason for each in context.library.raw_only if each.name == function.name)
        return entry | {"raw_only": next(reasons, "")}
    roles = []
    for slot in bound.call.slots.values():
        source = slot.claimed_by or slot
        role = f"supplied by {source.c_name}" if slot.claimed_by else str(slot.role) or "value"
        roles.append([slot.c_name, role, source.role.rule])
    if (result := bound.call.roles[RESULT]).words:
        roles.append([RESULT, str(result), result.rule])
    return entry | {"python": bound.function.name, "roles": roles}


def _class_of(context: Context, alias: ir.Alias) -> dict[str, str]:
    if handle := context.handle_of(alias):
        return {"python": handle.name}
    name = context.type_names.get(getattr(alias.target, "key", ""))
    return {"python": name} if name else {}


def record_layout(context: Context, record: ir.Record) -> dict[str, Any]:
    fields = {f.name: [f.offset, _abi(context, f.type), *(f.bits or ())] for f in record.fields}
    name = context.type_names[record.key]
    return {"python": name, "size": record.size, "alignment": record.alignment, "fields": fields}


def class_members(classes: list[model.Class], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for cls in classes:
        found[f"{prefix}{cls.name}"] = {}
        for method in (each for each in cls.methods if each.name != "_create"):
            found[f"{prefix}{cls.name}.{method.name}"] = python_signature(method)
        for name, reference in cls.aliases.items():
            found[f"{prefix}{cls.name}.{name}"] = {"is": reference.rpartition(".")[2]}
    return found


def build_api(context: Context, built: dict[str, Bound], callable_: dict[str, str]) -> None:
    header, library, names = context.header, context.library, c_names(context)
    python = {function.name: python_signature(function) for function in library.functions}
    python |= {name: {} for name in (*library.constants, *library.lazy)}
    python |= {name: {"is": target} for name, target in library.aliases.items()}
    python |= class_members(library.classes)
    if library.submodule:
        python |= class_members(library.submodule.classes, f"{library.submodule.name}.")
    enumerators: dict[str, Any] = {name: {"value": v} for name, v in context.values.items()}
    for name, (key, member) in context.members.items():
        enumerators[name]["python"] = f"{context.type_names[key]}.{member}"
    public = {c_name: name for name, c_name in context.owners.items()}
    library.api = {
        "format": FORMAT,
        "version": list(header.version),
        "functions": {n: _function(context, header.functions[n], built.get(n)) for n in callable_},
        "macros": {name: {"is": target} for name, target in header.renames.items()},
        "types": {
            name: {"abi": _abi(context, ir.Alias(name, ir.resolve(typedef.type)))}
            | _class_of(context, ir.Alias(name, ir.resolve(typedef.type)))
            for name, typedef in header.typedefs.items()
        },
        "enumerators": enumerators,
        "constants": {
            name: {"value": literal(each.value)}
            | ({"python": public[name]} if name in public else {})
            for name, each in header.constants.items()
        },
        "records": {
            (names[key] or [context.type_names[key]])[0]: record_layout(context, record)
            for key, record in header.records.items()
            if key in context.type_names
        },
        "python": python,
    }
