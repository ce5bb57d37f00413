"""Reads a spec: what C cannot say about a library. docs/specs.md describes every key."""

import dataclasses
import re
import tomllib
import typing
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType
from typing import Any

from .errors import InputError, suggest

FORMAT = 1
MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Library:
    file: str = ""
    pathfinder: str = ""
    install: str = ""
    header_version: list[str] = field(default_factory=list)
    loaded_version: str = ""
    backward_compatible: bool = False


@dataclass(frozen=True)
class Status:
    type: str = ""
    explain: list[str] = field(default_factory=list)
    no_driver: list[str] = field(default_factory=list)
    clear: str = ""


@dataclass(frozen=True)
class Names:
    prefixes: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    counts: str = "n* *len *length *count *size"


@dataclass(frozen=True)
class Pattern:
    role: str
    function: str = "*"
    parameter: str = "*"
    type: str = ""


@dataclass(frozen=True)
class Handle:
    create: str = ""
    destroy: str = ""
    setters: dict[str, str] = field(default_factory=dict)
    constructors: dict[str, str] = field(default_factory=dict)
    aliases: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    base: str = ""
    borrowed: bool = False
    describes: bool = False
    stream: bool = False
    kernel: bool = False
    in_context: bool = False


@dataclass(frozen=True)
class Kind:
    name: str
    prefix: str
    base: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Kinds:
    module: str
    base: str
    types: str
    type_prefix: str
    classes: dict[str, Kind]
    exports: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cxx:
    types: dict[str, str]
    functions: dict[str, list[str]] = field(default_factory=dict)
    stands_for: dict[str, str] = field(default_factory=dict)
    skip: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Spec:
    format: int
    header: str = ""
    only: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    wheel: str = ""
    site_includes: list[str] = field(default_factory=list)
    library: Library = field(default_factory=Library)
    status: Status = field(default_factory=Status)
    names: Names = field(default_factory=Names)
    patterns: list[Pattern] = field(default_factory=list)
    functions: dict[str, dict[str, str]] = field(default_factory=dict)
    handles: dict[str, Handle] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    enums: dict[str, str] = field(default_factory=dict)
    elements: dict[str, str] = field(default_factory=dict)
    expressions: dict[str, str] = field(default_factory=dict)
    tables: dict[str, dict[str, str]] = field(default_factory=dict)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    kinds: Kinds | None = None
    cxx: Cxx | None = None


@dataclass(frozen=True)
class SpecFile:
    path: Path
    text: str = ""

    def error(self, message: str, *keys: str) -> InputError:
        """An error at the line where the last of `keys` follows the others."""
        position = 0
        for key in keys:
            finder = re.compile(rf"^[^#\n]*?(?<!\w)({re.escape(key)})(?!\w)", re.MULTILINE)
            start = self.text.rfind("\n", 0, position) + 1
            if found := finder.search(self.text, start):
                position = found.start(1)
        line = self.text.count("\n", 0, position) + 1
        return InputError(f"{self.path}:{line}: {message}")


def load(path: Path) -> tuple[Spec, SpecFile]:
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
    return _build(Spec, data, (), file), file


_NOUNS = {str: "a string", bool: "true or false", int: "a number", list: "a list", dict: "a table"}


def _build(wanted: Any, value: Any, keys: tuple[str, ...], file: SpecFile) -> Any:
    if isinstance(wanted, UnionType):
        wanted = typing.get_args(wanted)[0]
    shape = dict if dataclasses.is_dataclass(wanted) else typing.get_origin(wanted) or wanted
    if type(value) is not shape:
        raise file.error(f"{'.'.join(keys)} must be {_NOUNS[shape]}", *keys)
    if dataclasses.is_dataclass(wanted):
        return _build_table(wanted, value, keys, file)
    if shape is list:
        return [_build(typing.get_args(wanted)[0], item, keys, file) for item in value]
    if shape is dict:
        inner = typing.get_args(wanted)[1]
        return {key: _build(inner, item, (*keys, key), file) for key, item in value.items()}
    return value


def _build_table(cls: Any, table: dict[str, Any], keys: tuple[str, ...], file: SpecFile) -> Any:
    known = {each.name: each for each in dataclasses.fields(cls)}
    for key in table:
        if key not in known:
            raise file.error(f"unknown key {key!r}{suggest(key, known)}", *keys, key)
    for key, each in known.items():
        if key not in table and each.default is each.default_factory:
            raise file.error(f"{'.'.join(keys)} needs the key {key!r}", *keys)
    return cls(**{k: _build(known[k].type, v, (*keys, k), file) for k, v in table.items()})
