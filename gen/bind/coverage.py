"""Finds the enumerators that the spec's tables lack, as those of a newer header are."""

from collections.abc import Collection, Iterator

from ..identifiers import SENTINEL
from ..model.classes import Submodule
from ..resolve.findings import Finding, Uncovered
from ..resolve.source import Source
from ..resolve.tables import Tables


def _others(source: Source, covered: Collection[str], reason: str) -> Iterator[Finding]:
    """The rest of the enums that those belong to. Another name for a covered value is covered."""
    for enum in source.enums.values():
        values = {value for name, value in enum.members if name in covered}
        for name, value in enum.members if values else ():
            is_end = SENTINEL.search(name) and value == max(each for _, each in enum.members)
            if value not in values and not is_end:
                yield Uncovered(name, reason)


def uncovered(source: Source, tables: Tables, kinds: Submodule | None) -> Iterator[Finding]:
    for title, name in tables.titles.items():
        covered = {row.enumerator for row in tables.rows[name]}
        yield from _others(source, covered, f"not in `[{title}]`")
    if kinds:
        classes = {each.c_name for each in kinds.classes}
        attributes = {each.c_name for cls in kinds.classes for each in cls.attributes}
        yield from _others(source, classes, "no class in `[kinds]`")
        yield from _others(source, attributes, "an attribute of no class in `[kinds]`")
