"""The tables of enums and records, which both layers share."""

from collections.abc import Mapping

from .. import ir
from ..model.library import Enum, Field, Layouts, Record
from ..words import escaped
from . import byvalue
from .findings import Finding, Skipped
from .types import Types

# Class attributes that ctypes gives a meaning to.
_CTYPES_OWN = frozenset(
    "_abstract_ _align_ _anonymous_ _as_parameter_ _b_base_ _fields_ _layout_ _pack_ "
    "_swappedbytes_ _type_ _check_retval_".split()
)


def field_name(name: str, declared: set[str]) -> str:
    special = name in _CTYPES_OWN or (name.startswith("__") and name.endswith("__"))
    if special or name.startswith("_cubind") or escaped(name, ()) != name:
        return escaped(f"{name}_", declared)
    return name


def _record(types: Types, record: ir.Record, counts: Mapping[str, str]) -> Record:
    declared = {field.name for field in record.fields}
    fields = tuple(
        Field(
            field_name(field.name, declared),
            field.offset,
            types.stored(field.type),
            field.bits,
            field_name(counts[field.name], declared) if field.name in counts else "",
        )
        for field in record.fields
        if field.name.isidentifier()
    )
    return Record(
        types.classes[record.key],
        record.key,
        record.size or 0,
        record.alignment,
        byvalue.pieces(types.source, record),
        types.classes[record.base] if record.base else "",
        fields,
    )


def build_layouts(
    types: Types, counts: Mapping[str, Mapping[str, str]] = {}
) -> tuple[Layouts, list[Finding]]:
    enums, records = [], []
    findings: list[Finding] = []
    for key, name in types.classes.items():
        if name in types.imported:
            continue
        if enum := types.source.enums.get(key):
            members = {
                types.members[c][1]: value for c, value in enum.members if c in types.members
            }
            enums.append(Enum(name, key, types.stored(enum.underlying), members))
            continue
        record = types.source.header.records[key]
        records.append(_record(types, record, counts.get(name, {})))
        odd = (field.name for field in record.fields if not field.name.isidentifier())
        findings += [Skipped(f"{key}.{field}", "not a name in Python") for field in odd]
    return Layouts(tuple(enums), tuple(records), types.imported), findings
