"""Reads a spec's file, and says where in it something is."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..resources import HEADERS
from .lines import Keys, key_lines
from .schema import FORMAT, Spec
from .validation import Invalid, dotted, structured

MAX_BYTES = 16 << 20
MAX_FILES = 32

# Tables whose keys are globs. One that two files have stays two entries, so that the later can add.
_OF_RULES = ("functions", "callbacks", "fields")


@dataclass(frozen=True)
class SpecFile:
    path: Path
    text: str = ""
    included: tuple["SpecFile", ...] = ()  # directly or not, in the order in which they count
    # If it includes any: the file that has each entry, and the entry's keys there.
    origins: Mapping[Keys, tuple["SpecFile", Keys]] = field(default_factory=dict)

    @cached_property
    def _lines(self) -> dict[Keys, int]:
        return key_lines(self.text)

    def place(self, keys: Keys) -> tuple[Path, int]:
        """The file and line of the entry at `keys`, or of the nearest one around it."""
        for length in range(len(keys), 0, -1):
            if origin := self.origins.get(keys[:length]):
                return origin[0].place(origin[1] + keys[length:])
        while keys and keys not in self._lines:
            keys = keys[:-1]
        return self.path, self._lines.get(keys, 1)

    def error(self, message: str, *keys: str | int) -> InputError:
        return InputError("{}:{}: {}".format(*self.place(keys), message))


def load(path: Path) -> tuple[Spec, SpecFile]:
    found: dict[Path, tuple[dict[str, Any], SpecFile] | None] = {}
    _gather(path, found)
    *included, (data, file) = filter(None, found.values())
    if included:
        origins: dict[Keys, tuple[SpecFile, Keys]] = {}
        merged: dict[str, Any] = {}
        for each in (*included, (data, file)):
            _merge(merged, *each, (), (), origins)
        data = merged
        file = replace(file, included=tuple(each for _, each in included), origins=origins)
    return _build(Spec, data, (), file), file


def from_text(path: Path, text: str) -> tuple[Spec, SpecFile]:
    """For a spec that is not yet at its path, and includes none."""
    file = SpecFile(path, text)
    return _build(Spec, tomllib.loads(text), (), file), file


def _gather(path: Path, found: dict[Path, tuple[dict[str, Any], SpecFile] | None]) -> None:
    """Adds a file after those that it includes. Until then, None stands for it."""
    data, file = _read(path)
    found[path.resolve()] = None
    for position, name in enumerate(_build(list[str], data.get("include", []), ("include",), file)):
        other = path.parent / name if name.lower().endswith(".toml") else HEADERS / f"{name}.toml"
        if not os.path.isfile(other):
            raise file.error(f"no file or shipped spec is called {name!r}", "include", position)
        if found.get(other.resolve(), True) is None:
            raise file.error(f"{name} includes this spec in turn", "include", position)
        if other.resolve() not in found:
            if len(found) == MAX_FILES:
                raise file.error(f"more than the limit of {MAX_FILES} specs", "include", position)
            _gather(other, found)
    del found[path.resolve()]
    found[path.resolve()] = data, file


def _merge(
    into: dict[str, Any],
    table: dict[str, Any],
    file: SpecFile,
    at: Keys,
    there: Keys,
    origins: dict[Keys, tuple[SpecFile, Keys]],
) -> None:
    """Tables are joined and lists extended. Any other value replaces the earlier one."""
    for name, value in table.items():
        key = name
        while key in into and dotted(at) in _OF_RULES:
            key += " "
        earlier, keys = into.pop(key, None), (*at, key)
        if type(earlier) is not type(value) or keys == ("library", "header_version"):
            earlier = type(value)() if isinstance(value, dict | list) else None
        origins[keys] = file, (*there, name)
        if isinstance(value, dict):
            _merge(into.setdefault(key, earlier), value, file, keys, (*there, name), origins)
        elif isinstance(value, list):
            items = into[key] = earlier
            for position, item in enumerate(value):
                origins[*keys, len(items)] = file, (*there, name, position)
                items.append(item)
        else:
            into[key] = value


def _read(path: Path) -> tuple[dict[str, Any], SpecFile]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        file = SpecFile(path, path.read_text("utf-8-sig"))
        data = tomllib.loads(file.text)
    except (UnicodeDecodeError, ValueError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(f"{path}:{line[1] if line else 1}: not UTF-8 TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}:1: nested deeper than any key of a spec") from None
    if data.get("format") != FORMAT:
        raise file.error(f"this cubindgen reads specs that say `format = {FORMAT}`", "format")
    return data, file


def _build(wanted: Any, value: object, keys: Keys, file: SpecFile) -> Any:
    try:
        return structured(wanted, value, keys)
    except Invalid as error:
        raise file.error(str(error), *error.keys) from None
