"""Reads the API records (`api.json`) of a generated package."""

import importlib.util
import json
import re
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError

FORMAT = 1
MAX_BYTES = 256 << 20
SECTIONS: tuple[str, ...] = (
    "functions",
    "macros",
    "types",
    "enumerators",
    "constants",
    "records",
    "python",
)
SECTIONS += ("variables",)
# The first release wrote defaults as its generated code did, through private names.
_PRIVATE_PREFIX = re.compile(r"(?<![\w.])_[afot]\.")
_INFINITY = "1e309", "float('inf')"  # as it wrote that, and as it is written now

Api: TypeAlias = dict[str, dict[str, dict[str, Any]]]  # section -> name -> facts


def installed() -> Path:
    found = importlib.util.find_spec("cubind")
    if found is None or found.origin is None:
        raise InputError("cubind is not installed; give --package")
    return Path(found.origin).parent


def load(package: Path) -> dict[str, Api]:
    """By library. A package that is itself a library has one, whose name is empty."""
    paths = {path.parent.name: path for path in sorted(package.glob("*/api.json"))}
    paths = {"": package / "api.json"} if (package / "api.json").is_file() else paths
    if not paths:
        raise InputError(f"{package}: not a package that cubindgen generated (no api.json)")
    return {name: _read(path) for name, path in paths.items()}


def _read(path: Path) -> Api:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}:{getattr(error, 'lineno', 1)}: not JSON") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{path}:1: this cubindgen reads API records of format {FORMAT}")
    data.setdefault("variables", {})  # which a record has only if the library has any
    for title in SECTIONS:
        section = data.get(title)
        if not isinstance(section, dict) or not all(isinstance(e, dict) for e in section.values()):
            raise InputError(f"{path}:1: its section {title!r} is missing or damaged")
    try:
        for entry in data["python"].values():
            for parameter in entry.get("parameters", ()):
                parameter[2] = _PRIVATE_PREFIX.sub("", parameter[2]).replace(*_INFINITY)
    except (TypeError, LookupError):
        raise InputError(f"{path}:1: its section 'python' is damaged") from None
    return {title: data[title] for title in SECTIONS}


def signature(entry: dict[str, Any]) -> str:
    parts = []
    for name, annotation, default in entry["parameters"]:
        declared = f"{name}: {annotation}" if annotation else name
        parts.append(f"{declared} = {default}" if default else declared)
    return f"({', '.join(parts)}) -> {entry['returns']}"
