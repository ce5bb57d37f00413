"""Reads a spec's file, and says where in it something is."""

import dataclasses
import re
import tomllib
import typing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import Any

from ..errors import InputError, suggest
from .lines import Keys, key_lines
from .schema import FORMAT, Spec

MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class SpecFile:
    path: Path
    text: str = ""

    @cached_property
    def _lines(self) -> dict[Keys, int]:
        return key_lines(self.text)

    def line(self, keys: Keys) -> int:
        """Of the entry at `keys`, or of the nearest one around it."""
        while keys and keys not in self._lines:
            keys = keys[:-1]
        return self._lines.get(keys, 1)

    def error(self, message: str, *keys: str | int) -> InputError:
        return InputError(f"{self.path}:{self.line(keys)}: {message}")


def dotted(keys: Keys) -> str:
    return ".".join(key for key in keys if isinstance(key, str))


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


def _build(wanted: Any, value: Any, keys: Keys, file: SpecFile) -> Any:
    if isinstance(wanted, UnionType):
        wanted = typing.get_args(wanted)[0]
    shape = dict if dataclasses.is_dataclass(wanted) else typing.get_origin(wanted) or wanted
    if type(value) is not shape:
        raise file.error(f"{dotted(keys)} must be {_NOUNS[shape]}", *keys)
    if dataclasses.is_dataclass(wanted):
        return _build_table(wanted, value, keys, file)
    if shape is list:
        return [
            _build(typing.get_args(wanted)[0], item, (*keys, i), file)
            for i, item in enumerate(value)
        ]
    if shape is dict:
        inner = typing.get_args(wanted)[1]
        return {key: _build(inner, item, (*keys, key), file) for key, item in value.items()}
    return value


def _build_table(cls: Any, table: dict[str, Any], keys: Keys, file: SpecFile) -> Any:
    known = {each.name: each for each in dataclasses.fields(cls)}
    for key in table:
        if key not in known:
            raise file.error(f"unknown key {key!r}{suggest(key, known)}", *keys, key)
    for key, each in known.items():
        if key not in table and each.default is each.default_factory:
            raise file.error(f"{dotted(keys)} needs the key {key!r}", *keys)
    return cls(**{k: _build(known[k].type, v, (*keys, k), file) for k, v in table.items()})
