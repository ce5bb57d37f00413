"""The tables of enums and records, which both layers share."""

from collections.abc import Mapping
from dataclasses import replace

from .. import ir
from ..identifiers import escaped
from ..model.library import Enum, Field, Growth, Layouts, Record
from ..parse import cuda
from ..resolve import by_value
from ..resolve.fields import Fields
from ..resolve.findings import Finding, Skipped
from ..resolve.types import Types
from .extras import record_constructors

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


def _record(types: Types, record: ir.Record, said: Fields | None, growth: Growth) -> Record:
    name, declared = types.classes[record.key], {field.name for field in record.fields}
    counts, defaults = (
        (said.counts.get(name, {}), said.defaults.get(name, {})) if said else ({}, {})
    )

    def bound(fields: tuple[ir.Field, ...]) -> tuple[Field, ...]:
        return tuple(
            Field(
                field_name(field.name, declared),
                field.offset,
                types.stored(field.type),
                field.bits,
                field_name(counts[field.name], declared) if field.name in counts else "",
                defaults.get(field.name),
                growth.since.get(field.name, ()),
            )
            for field in fields
            if field.name.isidentifier()
        )

    return Record(
        name,
        record.key,
        record.size or 0,
        record.alignment,
        by_value.pieces(types.source, record),
        types.classes[record.base] if record.base else "",
        bound(record.fields),
        bound(record.aliases),
        record.transparent,
        record.data_size if record.data_size != record.size else None,
        types.source.header.comments.get(record.key, ""),
        cuda.number_of(record),
        cuda.padding_of(record),
        former_sizes=growth.sizes,
    )


def build_layouts(
    types: Types, said: Fields | None = None, growth: Mapping[str, Growth] = {}
) -> tuple[Layouts, list[Finding]]:
    enums, records = [], []
    constructors, findings = record_constructors(types) if said else ({}, [])
    for key, name in types.classes.items():
        if name in types.imported:
            continue
        if enum := types.source.enums.get(key):
            members = {
                types.members[c][1]: value for c, value in enum.members if c in types.members
            }
            comment = types.source.header.comments.get(key, "")
            enums.append(Enum(name, key, types.stored(enum.underlying), members, comment))
            continue
        record = types.source.header.records[key]
        made = _record(types, record, said, growth.get(key, Growth()))
        records.append(replace(made, constructors=constructors.get(key, ())))
        odd = (field.name for field in record.fields if not field.name.isidentifier())
        findings += [Skipped(f"{key}.{field}", "not a name in Python") for field in odd]
    return Layouts(tuple(enums), tuple(records), types.imported), findings
