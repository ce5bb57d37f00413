"""Proves which functions can be called on each older version of the library that is recorded."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from ..formats import abi
from ..model.library import Form, Growth, Older, Raw
from ..resolve.findings import Fault, Finding
from ..resolve.source import Source
from ..resolve.tables import Tables
from ..spec.globs import Globs
from .abi_comparison import Comparison


def _check(source: Source, older: Older) -> Iterator[Finding]:
    spec = source.spec.older
    used = {form.symbol for forms in older.forms.values() for form in forms.values()}
    for name, others in spec.forms.items():
        keys = "older", "forms", name
        if not source.function(name):
            yield source.unmatched(name, source.header.functions, keys)
        for other in (each for each in others.split() if not Globs(each).among(used)):
            yield Fault(f"{other} can stand for {name} in no recorded version", keys, True)
    known = {name for key in source.header.records for name in source.c_names[key]}
    for position, name in enumerate(spec.single):
        if name not in known:
            yield source.unmatched(name, known, ("older", "single", position))
    every = [abi.facts_of(source.header), *source.older.values()]
    names = {name for facts in every for name in facts["enumerators"]}
    names |= {f[0] for facts in every for record in facts["records"].values() for f in record[2]}
    for position, globs in enumerate(spec.unused):
        for glob in (each for each in globs.split() if not Globs(each).among(names)):
            yield source.unmatched(glob, names, ("older", "unused", position))


def _growth(
    comparisons: Mapping[tuple[int, ...], Comparison], newest: tuple[int, ...]
) -> dict[str, Growth]:
    since: dict[str, dict[str, tuple[int, ...]]] = {}
    sizes: dict[str, set[int]] = {}
    for comparison, following in zip(comparisons.values(), [*comparisons, newest][1:], strict=True):
        for key, (size, added) in comparison.earlier.items():
            since.setdefault(key, {}).update(dict.fromkeys(added, following))
            sizes.setdefault(key, set()).update({size} - {comparison.ours["records"][key][0]})
    return {key: Growth(since[key], tuple(sorted(sizes[key]))) for key in since}


def _later(
    source: Source, recorded: list[tuple[int, ...]]
) -> dict[str, dict[int, tuple[int, ...]]]:
    """Within this major version."""
    found: dict[str, dict[int, tuple[int, ...]]] = {}
    versions = [each for each in recorded if each[0] == source.header.version[0]]
    for version, following in pairwise([*versions, source.header.version[:2]]):
        there = source.older[version]["enumerators"]
        for key, enum in source.enums.items():
            had = {value for name, value in enum.members if name in there}
            for value in (value for _, value in enum.members if value not in had):
                found.setdefault(key, {})[value] = following
    return found


def build_older(
    source: Source, raw: Raw, tables: Tables, library_file: str
) -> tuple[Older | None, list[Finding]]:
    spec, header = source.spec.older, source.header
    for key, needed, has in (
        ("record", "library.loaded_version", source.spec.library.loaded_version),
        ("forms", "older.record", spec.record),
        ("single", "older.record", spec.record),
        ("unused", "older.record", spec.record),
    ):
        if getattr(spec, key) and not has:
            return None, [Fault(f"older.{key} needs {needed}", ("older", key))]
    newest = header.version[:2]
    recorded = [each for each in sorted(source.older) if each < newest]
    if not recorded:
        return None, []
    ours, functions = abi.facts_of(header), {
        each.symbol: each for each in header.functions.values()
    }
    others = {f.symbol: text.split() for n, text in spec.forms.items() if (f := source.function(n))}
    compiled = [each.symbol.symbol for each in raw.functions if each.symbol.route == "shim"]
    forms: dict[tuple[int, ...], Mapping[str, Form]] = {}
    comparisons = {each: Comparison(source, ours, each, tables) for each in recorded}
    for version, comparison in comparisons.items():
        found = {
            symbol: comparison.form(symbol, functions.get(symbol), others.get(symbol, []))
            for symbol in raw.symbols.values()
            if symbol in ours["symbols"]
        }
        if not comparison.is_minor:
            found |= dict.fromkeys(compiled, Form("it is compiled from the newer headers"))
        forms[version] = {symbol: form for symbol, form in found.items() if form}
    file = library_file or source.spec.library.file
    majors = sorted({v[0] for v in recorded if "{major}" in file} - {newest[0]}, reverse=True)
    files = tuple(file.replace("{major}", str(major)) for major in majors)
    total = len(raw.symbols) + len(compiled)
    older = Older(forms, files, total, _growth(comparisons, newest), _later(source, recorded))
    return older, list(_check(source, older))
