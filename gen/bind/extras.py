"""The hand-written classes and functions that a spec names."""

from .. import ir
from ..model.classes import Extra
from ..resolve.findings import Fault, Finding, Misfit, Unbindable
from ..resolve.source import Source
from ..resolve.types import Types


def extra(source: Source, dotted: str, *keys: str) -> Extra:
    module, _, name = dotted.partition(".")
    return Extra(source.identifier(module, *keys), source.identifier(name, *keys))


def record_constructors(types: Types) -> tuple[dict[str, tuple[Extra, ...]], list[Finding]]:
    """By the record's key."""
    source, found, findings = types.source, dict[str, tuple[Extra, ...]](), list[Finding]()
    for c_name, listed in source.spec.constructors.items():
        keys = "constructors", c_name
        try:
            record = ir.resolve(types.named(c_name))
        except Unbindable as reason:
            findings.append(Misfit(str(reason), keys))
            continue
        if not isinstance(record, ir.RecordType) or record.key not in types.classes:
            findings.append(Fault(f"{c_name} is no record of this library", keys))
            continue
        made = tuple(extra(source, each, *keys) for each in listed)
        if {e.name for e in made} & {e.name for e in source.header.records[record.key].fields}:
            findings.append(Fault(f"a constructor would hide a field of {c_name}", keys))
        else:
            found[record.key] = made
    return found, findings
