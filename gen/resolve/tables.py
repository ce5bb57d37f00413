"""The spec's tables that are keyed by enumerators."""

import re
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
    attributes: Mapping[str, str]  # an enum's key, a typedef or `function.parameter` -> that name
    titles: Mapping[str, str]  # its heading in the spec -> that name
    findings: tuple[Finding, ...]


def matching(globs: str, values: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    found = set(Globs(globs).among(values))
    return ((name, value) for name, value in values.items() if name in found)


def unmatched(source: Source, text: str, known: Mapping[str, object], keys: Keys) -> list[Finding]:
    globs = Globs(text)
    used = set(map(globs.find, globs.among(known)))
    return [source.unmatched(glob, known, keys) for glob in globs.besides(used)]


def successes(source: Source) -> tuple[int, ...]:
    """The statuses that are no failure."""
    if not (said := source.spec.status.success):
        return (0,)
    numbers = [int(each) for each in said if re.fullmatch(r"-?[0-9]{1,20}", each)]
    numbers += [value for globs in said for _, value in matching(globs, source.numbers)]
    return tuple(dict.fromkeys(numbers)) or (0,)


def _keys(types: Types, name: str) -> tuple[str, str, Mapping[str, int]] | None:
    """What a table of attributes goes by, what to call it, and the keys that it may have."""
    source, header = types.source, types.source.header
    for key, enum in source.enums.items():
        if name in source.c_names[key]:
            return key, types.classes[key], dict(enum.members)
    c_name, _, parameter = name.partition(".")
    function = source.function(c_name)
    if function and parameter in function.signature.names:
        name = f"{function.name}.{parameter}"
    elif name not in header.typedefs:
        return None
    return name, re.sub(r"\W", "_", name, flags=re.ASCII), source.numbers


def build_tables(types: Types) -> Tables:
    """In each, a later entry wins."""
    source, rows, lookups, attributes = types.source, {}, {}, {}
    findings: list[Finding] = []
    titles: dict[str, str] = {}
    for name, entries in source.spec.tables.items():
        lookups[name] = source.identifier(name, "tables", name).upper()
        table: dict[int, Row] = {}
        for globs, text in entries.items():
            table |= {v: Row(c_name, v, text) for c_name, v in matching(globs, source.values)}
            findings += unmatched(source, globs, source.values, ("tables", name, globs))
        rows[lookups[name]], titles[f"tables.{name}"] = tuple(table.values()), lookups[name]
    for name, entries in source.spec.attributes.items():
        if (found := _keys(types, name)) is None:
            enums = (each for key in source.enums for each in source.c_names[key])
            findings.append(source.unmatched(name, enums, ("attributes", name)))
            continue
        (key, title, members), table = found, {}
        for globs, text in entries.items():
            keys = "attributes", name, globs
            findings += unmatched(source, globs, members, keys)
            try:
                for c_name, value in matching(globs, members):
                    table[value] = Row(c_name, value, types.attribute(text))
            except Unbindable as reason:
                findings.append(Misfit(f"attributes of {name}: {reason}", keys))
        attributes[key] = "_".join([*source.words.upper(title), "TYPES"])
        rows[attributes[key]], titles[f"attributes.{name}"] = tuple(table.values()), attributes[key]
    return Tables(rows, lookups, attributes, titles, tuple(findings))
