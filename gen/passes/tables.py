"""The spec's tables that are keyed by enumerators."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..model.library import Row
from ..spec.globs import Globs
from ..spec.lines import Keys
from .findings import Finding, Misfit, Unbindable
from .source import Source
from .types import Types


@dataclass(frozen=True)
class Tables:
    rows: Mapping[str, tuple[Row, ...]]  # by the name of the table in the model
    lookups: Mapping[str, str]  # the spec's name for one of [tables] -> that name
    attributes: Mapping[str, str]  # an enum's key -> that name
    findings: tuple[Finding, ...]


def matching(globs: str, values: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    found = set(Globs(globs).among(values))
    return ((name, value) for name, value in values.items() if name in found)


def unmatched(source: Source, text: str, known: Mapping[str, object], keys: Keys) -> list[Finding]:
    globs = Globs(text)
    used = set(map(globs.find, globs.among(known)))
    return [source.unmatched(glob, known, keys) for glob in globs.besides(used)]


def build_tables(types: Types) -> Tables:
    """In each, a later entry wins."""
    source, rows, lookups, attributes = types.source, {}, {}, {}
    findings: list[Finding] = []
    for name, entries in source.spec.tables.items():
        lookups[name] = source.identifier(name, "tables", name).upper()
        table: dict[int, Row] = {}
        for globs, text in entries.items():
            table |= {v: Row(c_name, v, text) for c_name, v in matching(globs, source.values)}
            findings += unmatched(source, globs, source.values, ("tables", name, globs))
        rows[lookups[name]] = tuple(table.values())
    enums = {name: key for key in source.enums for name in source.c_names[key]}
    for name, entries in source.spec.attributes.items():
        if name not in enums:
            findings.append(source.unmatched(name, enums, ("attributes", name)))
            continue
        members, table = dict(source.enums[enums[name]].members), {}
        for globs, text in entries.items():
            keys = "attributes", name, globs
            findings += unmatched(source, globs, members, keys)
            try:
                for c_name, value in matching(globs, members):
                    table[value] = Row(c_name, value, types.attribute(text))
            except Unbindable as reason:
                findings.append(Misfit(f"attributes of {name}: {reason}", keys))
        words = source.words.upper(types.classes[enums[name]])
        attributes[enums[name]] = "_".join([*words, "TYPES"])
        rows[attributes[enums[name]]] = tuple(table.values())
    return Tables(rows, lookups, attributes, tuple(findings))
