"""Compares the API records of two generated packages."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..formats.api import SECTIONS, Api, signature
from ..identifiers import SENTINEL

# The value of these is meant to move with each release.
_MOVING = re.compile(r"(?:^|_)(?:VERSION|MAJOR|MINOR|PATCH|PATCHLEVEL|BUILD)(?:_|$)")
_NOUNS = dict(
    zip(
        SECTIONS,
        "function macro type enumerator constant layout python variable".split(),
        strict=True,
    )
)

_WITH_CLASSES = {"abi", "fields", "parameters", "python", "returns"}

Entry = dict[str, Any]
Findings = Iterator[tuple[str, str, bool]]  # change, detail, whether it breaks callers


@dataclass(frozen=True)
class Change:
    library: str
    kind: str
    name: str
    change: str  # added, removed, deprecated or changed
    detail: str
    breaks: bool

    def __str__(self) -> str:
        place = f"{self.library}: " if self.library else ""
        detail = f": {self.detail}" if self.detail else ""
        mark = "BREAKS" if self.breaks else ""
        return f"{mark:6} {place}{self.change} {self.kind} {self.name}{detail}"


def compare(old: dict[str, Api], new: dict[str, Api]) -> list[Change]:
    changes = []
    for library in sorted(old.keys() | new.keys()):
        if library not in old or library not in new:
            gone = library in old
            changes.append(Change("", "library", library, "removed" if gone else "added", "", gone))
            continue
        before = _in_new_terms(old[library], new[library])
        for section in SECTIONS:
            for name in before[section] | new[library][section]:
                for finding in _findings(section, name, before, new[library]):
                    changes.append(Change(library, _NOUNS[section], name, *finding))
    return changes


def _in_new_terms(old: Api, new: Api) -> Api:
    """A class whose old name is an alias now is the same class, wherever it is mentioned."""
    aliases = (
        (name, entry.get("is")) for name, entry in new["python"].items() if name[0].isupper()
    )
    renamed = {name: target for name, target in aliases if target and old["python"].get(name) == {}}

    def updated(entry: Entry) -> Entry:
        said = {key: entry[key] for key in entry.keys() & _WITH_CLASSES}
        text = re.sub(r"\w+", lambda word: renamed.get(word[0], word[0]), json.dumps(said))
        return entry | dict(json.loads(text))

    if not renamed:
        return old
    return {title: {name: updated(e) for name, e in each.items()} for title, each in old.items()}


def _target(api: Api, section: str, name: str) -> Entry | None:
    """What a name leads to, since callers cannot tell an alias from the thing itself."""
    entry = api[section].get(name)
    if section == "python":
        owner, dot, member = name.partition(".")
        if entry is None and dot and "is" in api[section].get(owner, {}):
            entry = api[section].get(f"{api[section][owner]['is']}.{member}")
        return api[section].get(entry["is"]) if entry and "is" in entry else entry
    if section not in ("functions", "macros", "types"):
        return entry
    name = api["macros"].get(name, {}).get("is", name)
    return api["functions"].get(name) or api["types"].get(name) or api["variables"].get(name)


def _to_check(entry: Entry) -> str:
    """What to look at in a new declaration, since the spec was not written for it."""
    if "raw_only" in entry:
        return f"in raw only, since {entry['raw_only']}"
    if "roles" not in entry:
        return "; ".join(entry.get("uncovered", ()))
    by_pattern = ", ".join(
        f"{name} = {role}"
        for name, role, rule in entry["roles"]
        if "pattern" in rule and "exception for" not in rule
    )
    return f"Pythonic, as {entry['python']}" + (by_pattern and f"; by patterns alone: {by_pattern}")


def _findings(section: str, name: str, old: Api, new: Api) -> Findings:
    before, after = _target(old, section, name), _target(new, section, name)
    if before is None or after is None:
        # A Python name that comes with a new C declaration is not news of its own.
        if after is None:
            yield "removed", "", True
        elif section != "python":
            yield "added", _to_check(after) if section != "macros" else "", False
    elif section == "records":
        yield from _layout(before, after)
    elif section == "python":
        yield from _python(before, after)
    elif "abi" in before and "abi" in after:
        if after.get("deprecated") and not before.get("deprecated") and section == "functions":
            yield "deprecated", "", False
        if before["abi"] != after["abi"]:
            was, now = (each.get("prototype", each["abi"]) for each in (before, after))
            yield "changed", f"{was} -> {now}", True
    else:
        if before.get("value") != after.get("value"):
            expected = _MOVING.search(name) or (section == "enumerators" and SENTINEL.search(name))
            yield "changed", f"{before.get('value')} -> {after.get('value')}", not expected
        if section == "enumerators" and before.get("python") not in (None, after.get("python")):
            yield "changed", f"{before['python']} -> {after.get('python', 'raw only')}", True


def _layout(before: Entry, after: Entry) -> Findings:
    for fact in ("size", "alignment"):
        if before[fact] != after[fact]:
            yield "changed", f"{fact} {before[fact]} -> {after[fact]}", True
    # The members of a union share one position.
    places = [[*dict.fromkeys(f[0] for f in each["fields"].values())] for each in (before, after)]
    for name in before["fields"] | after["fields"]:
        was, now = before["fields"].get(name), after["fields"].get(name)
        # Room that is set aside for new fields is no caller's to use.
        matters = not re.match(r"_*(reserved|pad)", name)
        if was and now and was[0] == now[0] and places[0].index(was[0]) != places[1].index(now[0]):
            yield "changed", f"position of {name} among the fields", matters
        if was is None or now is None:
            yield "changed", f"field {name} {'added' if now else 'removed'}", matters and not now
        elif was[0] != now[0]:
            yield "changed", f"offset of {name} {was[0]} -> {now[0]}", matters
        elif was != now:
            types = (" ".join(map(str, each[1:])) for each in (was, now))
            yield "changed", f"type of {name} {' -> '.join(types)}", matters


def _python(before: Entry, after: Entry) -> Findings:
    if before == after or "parameters" not in before:
        return
    if "parameters" not in after:
        yield "changed", "no longer a function", True
        return
    was, now = (_split(each["parameters"]) for each in (before, after))
    narrower = set(after["returns"].split(" | ")) <= set(before["returns"].split(" | "))
    fits = narrower and len(now[0]) >= len(was[0])
    fits = fits and all(map(_accepts, now[0], was[0]))
    fits = fits and all(name in now[1] and _accepts(now[1][name], p) for name, p in was[1].items())
    added = now[0][len(was[0]) :] + [p for name, p in now[1].items() if name not in was[1]]
    fits = fits and all(default for _, _, default in added)
    yield "changed", f"{signature(before)} => {signature(after)}", not fits


def _split(parameters: list[list[str]]) -> tuple[list[list[str]], dict[str, list[str]]]:
    """The positional parameters, and those after `*` by name."""
    star = next((i for i, each in enumerate(parameters) if each[0] == "*"), len(parameters))
    return parameters[:star], {each[0]: each for each in parameters[star + 1 :]}


def _accepts(now: list[str], was: list[str]) -> bool:
    wider = set(was[1].split(" | ")) <= set(now[1].split(" | "))
    return now[0] == was[0] and wider and was[2] in ("", now[2])
