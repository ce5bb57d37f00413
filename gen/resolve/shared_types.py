"""Finds the types of a header that another package has classes for, with the same ABI."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..formats import abi
from ..model.library import Imported
from ..spec.schema import Handle
from .findings import Caution, Finding
from .handles import Handles
from .naming import TypeNames
from .source import Source

# In an API record's spelling of a type, the name of a record or an enum.
_NAME = re.compile(r"\b(?!(?:u?int|float|char|bool|complex)\d|void\b)[A-Za-z_][\w. ]*")


@dataclass(frozen=True)
class InstalledEnum:
    home: Imported
    members: Mapping[str, tuple[str, int]]  # enumerator -> its name there, its value


@dataclass(frozen=True)
class InstalledRecord:
    home: Imported
    layout: Mapping[str, Any]  # as an API record has it


@dataclass(frozen=True)
class InstalledHandle:
    home: Imported
    c_name: str
    tag: str
    spec: Handle


@dataclass(frozen=True)
class Installed:
    enums: dict[str, InstalledEnum]  # by the IR's key
    records: dict[str, InstalledRecord]
    handles: list[InstalledHandle]


@dataclass(frozen=True)
class Borrowed:
    imported: Mapping[str, Imported]  # by our name for the class
    members: Mapping[str, tuple[str, str]]
    handles: Handles
    findings: tuple[Finding, ...] = ()


def _same_layout(ours: list[Any], theirs: Mapping[str, Any]) -> bool:
    size, alignment, fields = ours
    here = {name: (abi.KEY.sub("@", type_), place) for name, type_, place in fields}
    there = {
        name: (_NAME.sub("@", type_), [offset, *bits])
        for name, (offset, type_, *bits) in theirs["fields"].items()
    }
    return (size, alignment, here) == (theirs["size"], theirs["alignment"], there)


def _alike(source: Source, installed: Installed) -> set[str]:
    layouts = abi.facts_of(source.header)["records"]
    alike = {
        key
        for key, enum in source.enums.items()
        if key in installed.enums
        and all(
            installed.enums[key].members.get(c, ("", None))[1] == value for c, value in enum.members
        )
    }
    records = (key for key in layouts if key in installed.records)
    alike |= {key for key in records if _same_layout(layouts[key], installed.records[key].layout)}
    within = {
        key: {name for field in layouts[key][2] for name in abi.KEY.findall(field[1])}
        & (layouts.keys() | source.enums.keys())
        for key in alike & layouts.keys()
    }
    while unlike := {key for key in alike & within.keys() if not within[key] <= alike}:
        alike -= unlike
    return alike


def borrow(source: Source, names: TypeNames, handles: Handles, installed: Installed) -> Borrowed:
    imported, members, findings = {}, dict[str, tuple[str, str]](), list[Finding]()
    alike = _alike(source, installed)
    for key, name in names.classes.items():
        if (there := installed.enums.get(key) or installed.records.get(key)) is None:
            continue
        if key not in alike:
            theirs = f"{there.home.package}.{there.home.library}.{there.home.name}"
            findings.append(Caution(key, f"it differs from {theirs}, so it has a class of its own"))
            continue
        imported[name] = there.home
        if isinstance(there, InstalledEnum):
            members |= {c: (key, there.members[c][0]) for c, _ in source.enums[key].members}
    by_name = dict(handles.by_name)
    for c_name, handle in handles.by_name.items():
        if same := [each for each in installed.handles if each.tag == handle.tag]:
            best = min(same, key=lambda each: each.c_name != c_name)
            abilities = {key: getattr(best.spec, key) for key in ("stream", "event", "describes")}
            spec = replace(handle.spec, queues=best.spec.queues, **abilities)
            imported[handle.name], by_name[c_name] = best.home, replace(handle, spec=spec)
    return Borrowed(imported, members, replace(handles, by_name=by_name), tuple(findings))
