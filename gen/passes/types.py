"""The tables of enums and records, which both layers share."""

from collections.abc import Sequence

from .. import ir, model
from . import byvalue
from .codes import code
from .context import Context
from .words import escaped

# Class attributes that ctypes gives a meaning to.
_CTYPES_OWN = frozenset(
    "_abstract_ _align_ _anonymous_ _as_parameter_ _b_base_ _fields_ _layout_ _pack_ "
    "_swappedbytes_ _type_ _check_retval_".split()
)


def _shape(context: Context, key: str) -> object:
    if enum := context.enums.get(key):
        return enum.members
    record = context.header.records[key]
    return record.size, record.alignment, [(f.name, f.offset, f.bits) for f in record.fields]


def _is_declared(context: Context, key: str) -> bool:
    declared = context.enums.get(key) or context.header.records[key]
    return declared.location.path in context.header.files


def share_types(contexts: Sequence[Context]) -> None:
    """A type in several libraries is the class of the first one whose own headers declare it."""
    for context in contexts:
        for key in context.type_names:
            alike = [
                other
                for other in contexts
                if key in other.type_names and _shape(other, key) == _shape(context, key)
            ]
            home = next((other for other in alike if _is_declared(other, key)), alike[0])
            if home is not context:
                context.foreign[key] = home
                name = context.type_names[key]
                context.library.imported[name] = f"{home.name}._types", home.type_names[key]
                context.members |= {k: v for k, v in home.members.items() if v[0] == key}
        for handle in context.handles.values():
            for other in contexts if not handle.declared_here else ():
                if (there := other.handles.get(handle.c_name)) and there.declared_here:
                    handle.foreign = True
                    context.library.imported[handle.name] = other.name, there.name
                    break


def build_types(context: Context) -> None:
    library = context.library
    for key, name in context.type_names.items():
        if key in context.foreign:
            continue
        if enum := context.enums.get(key):
            named = [(context.members[c][1], v) for c, v in enum.members if c in context.members]
            library.enums.append(model.Enum(name, key, code(context, enum.underlying), dict(named)))
        else:
            library.records.append(build_record(context, context.header.records[key]))
    library.lazy = [n for n in {*context.type_names.values(), *library.imported} if n[0] != "_"]
    library.lazy.sort()


def field_name(name: str, declared: set[str]) -> str:
    special = name in _CTYPES_OWN or (name.startswith("__") and name.endswith("__"))
    if special or name.startswith("_cubind") or escaped(name, ()) != name:
        return escaped(f"{name}_", declared)
    return name


def build_record(context: Context, record: ir.Record) -> model.Record:
    declared = {field.name for field in record.fields}
    fields = []
    for field in record.fields:
        name, kind = field_name(field.name, declared), code(context, field.type)
        if name.isidentifier():
            entry = (name, field.offset, kind, *(field.bits or ()))
            fields.append(model.Field(name, entry, *_annotations(context, field.type, kind)))
        else:
            reason = "not a name in Python"
            context.library.skipped.append(ir.Skipped(f"{record.key}.{field.name}", reason))
    return model.Record(
        context.type_names[record.key],
        record.key,
        record.size or 0,
        record.alignment,
        byvalue.pieces(context, record),
        context.type_names[record.base] if record.base else "",
        tuple(fields),
    )


_SIMPLE = {
    "bool": ("_b.bool", "int"),
    "char": ("int", "int | _b.bytes"),
    "i64": ("int", "_h.Address | _h.DeviceArray"),
    "u64": ("int", "_h.Address | _h.DeviceArray"),
    "ptr": ("int | None", "_h.Address | _h.DeviceArray"),
    "str": ("_b.bytes | None", "_b.str | _h.Address"),
    "i": ("int", "int"),
    "u": ("int", "int"),
    "f": ("float", "float"),
    "c": ("_b.complex", "_b.complex"),
}


def _annotations(context: Context, type_: ir.Type, kind: str) -> tuple[str, str]:
    """What a field reads as, and what it takes."""
    resolved = ir.resolve(type_)
    if isinstance(resolved, ir.Array):
        inner = kind.partition("]")[2]
        reads, takes = _annotations(context, resolved.element, inner)
        if inner == "char":
            return "_h.CharArray", "_b.str | _h.Iterable[int]"
        return f"_h.Array[{reads}]", f"_h.Iterable[{takes}]"
    if kind[0] == "@":
        other = "_h.PlainInt" if isinstance(resolved, ir.EnumType) else "_h.Fields"
        return kind[1:], f"{kind[1:]} | {other}"
    return _SIMPLE.get(kind) or _SIMPLE.get(kind[0]) or ("_h.Any", "_h.Any")
