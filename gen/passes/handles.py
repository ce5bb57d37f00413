"""Finds the opaque types, and the functions that create and destroy them."""

from .. import ir
from ..spec import Handle
from .context import Context, HandleType


def pointee(type_: ir.Type) -> ir.Type | None:
    resolved = ir.resolve(type_)
    return resolved.target if isinstance(resolved, ir.Pointer) else None


def _record_behind(type_: ir.Type) -> str:
    target = pointee(type_)
    record = ir.resolve(target) if target else None
    return record.key if isinstance(record, ir.RecordType) else ""


def find_handles(context: Context) -> None:
    header = context.header
    for name in context.spec.handles:
        if name in header.typedefs:
            typedef = header.typedefs[name]
            _add(context, name, _record_behind(typedef.type), typedef.location)
        elif f"struct {name}" in header.records:
            _add(context, name, f"struct {name}", header.records[f"struct {name}"].location)
        else:
            context.unmatched(name, list(header.typedefs), "handles")
    for function in header.functions.values():
        for part in ir.walk(function.signature):
            key = _record_behind(part)
            if key and key not in context.handles and not context.is_complete(ir.RecordType(key)):
                named = part if isinstance(part, ir.Alias) else pointee(part)
                if isinstance(named, ir.Alias):
                    _add(context, named.name, key, header.typedefs[named.name].location)
                else:
                    _add(context, key.rpartition(" ")[2], key, header.records[key].location)
    _find_lifetimes(context)


def _add(context: Context, c_name: str, key: str, where: ir.Location) -> None:
    spec = context.spec.handles.get(c_name, Handle())
    handle = HandleType(c_name, key or c_name, spec, where.path in context.header.files)
    handle.name = context.renamed(context.words.capitalized(c_name), c_name)
    if context.claim(handle.name, c_name):
        typedef = context.header.typedefs.get(c_name)
        if typedef and not isinstance(ir.resolve(typedef.type), ir.RecordType):
            context.handles[c_name] = handle
        if key:
            context.handles[key] = handle


def unique(context: Context) -> list[HandleType]:
    return list({id(handle): handle for handle in context.handles.values()}.values())


def made_by(context: Context, function: ir.Function) -> list[HandleType]:
    """The handles that a function has a pointer to write to."""
    found = []
    for parameter in function.signature.parameters:
        pointer = ir.resolve(parameter.type)
        if isinstance(pointer, ir.Pointer) and not pointer.const and not parameter.array:
            found.append(context.handle_of(pointer.target))
    return [handle for handle in found if handle]


def _words(context: Context, name: str) -> list[str]:
    return context.words.lower(context.plain.get(name, name))


def _find_lifetimes(context: Context) -> None:
    creators: dict[int, list[str]] = {}
    destroyers: dict[int, list[str]] = {}
    for name, function in context.header.functions.items():
        words, parameters = context.words.lower(name), function.signature.parameters
        made = made_by(context, function)
        first = made[0] if made else context.handle_of(function.signature.result)
        if "create" in words and len(made) < 2:
            creators.setdefault(id(first), []).append(name)
        if "destroy" in words and len(parameters) == 1:
            target = context.handle_of(parameters[0].type) or first
            destroyers.setdefault(id(target), []).append(name)
    for handle in (each for each in unique(context) if not each.spec.borrowed):
        keys = "handles", handle.c_name
        # `box_destroy_children` is not the end of a box.
        named = (handle.c_name, *creators.get(id(handle), ()))
        known = {"destroy", *(w for each in named for w in _words(context, each))}
        found = [f for f in destroyers.get(id(handle), []) if known.issuperset(_words(context, f))]
        handle.destroy = context.find_function(handle.spec.destroy, *keys)
        handle.destroy = handle.destroy or (found[0] if len(found) == 1 else "")
        handle.create = context.find_function(handle.spec.create, *keys)
        if handle.destroy and not handle.create:
            candidates = creators.get(id(handle), [""])
            handle.create = min(candidates, key=lambda name: len(context.plain.get(name) or name))
