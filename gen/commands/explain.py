"""Tells what became of a C name, or where a Python name came from."""

from collections.abc import Iterator
from typing import Any

from ..errors import InputError, suggest
from ..formats.api import Api, signature


def _index(library: str, api: Api) -> dict[str, list[tuple[str, str]]]:
    """Each name that a user may type, with the sections and entries that it leads to."""
    found: dict[str, list[tuple[str, str]]] = {}
    for section in ("functions", "records", "types", "enumerators", "constants", "variables"):
        for name, entry in api[section].items():
            for known in dict.fromkeys((name, entry.get("python", name))):
                found.setdefault(known, []).append((section, name))
    for name, entry in (api["macros"] | api["python"]).items():
        if name not in found:
            found[name] = found.get(entry.get("is", ""), [("python", name)])
    for name in list(found) if library else ():
        found[f"{library}.{name}"] = found[f"{library}.raw.{name}"] = found[name]
    return found


def explain(name: str, libraries: dict[str, Api]) -> str:
    indexes = {library: _index(library, api) for library, api in libraries.items()}
    wanted = [name, name.partition(".")[2]]  # with the package's name in front, or without
    for key in wanted:
        parts = [
            "\n".join(_describe(f"{library}." if library else "", libraries[library], *place))
            for library, index in indexes.items()
            for place in index.get(key, ())
        ]
        if parts:
            return "\n\n".join(dict.fromkeys(parts))
    known = {
        key for index in indexes.values() for key in index if ".raw." not in key and "(" not in key
    }
    raise InputError(f"nothing is called {name}{suggest(name, sorted(known))}")


def _describe(prefix: str, api: Api, section: str, name: str) -> Iterator[str]:
    entry = api[section].get(name) or api["python"].get(name, {})
    python = entry.get("python", name if section == "python" else "")
    if section == "functions":
        yield f"C:      {entry['prototype']}{' (deprecated)' if 'deprecated' in entry else ''}"
    elif section == "records":
        yield f"C:      {name}, {entry['size']} bytes, aligned to {entry['alignment']}"
    elif section == "variables":
        yield f"C:      {name}, a variable of the type {entry['abi']}"
    elif section != "python":
        yield f"C:      {name} = {entry.get('value', entry.get('abi'))}"
    if python:
        facts = api["python"].get(python, {})
        yield f"Python: {prefix}{python}{signature(facts) if 'parameters' in facts else ''}"
        for other, alias in api["python"].items():
            if alias.get("is") == python:
                yield f"        also {prefix}{other}"
            elif other.startswith((f"{python}(", f"{python}.__init__(")):  # C++ overloads
                yield f"        {prefix}{other.replace('.__init__', '')}"
            elif other == f"{python}.__init__" and alias:
                yield f"        {prefix}{python}{signature(alias).replace('self, ', '', 1)}"
    elif "raw_only" in entry:
        yield f"Python: only {prefix}raw.{name}: {entry['raw_only']}"
    else:
        yield f"Python: only {prefix}raw.{name}"
    yield from _table(entry.get("roles", []))
    fields = entry.get("fields", {}).items()
    yield from _table([[field, f"offset {facts[0]}", facts[1]] for field, facts in fields])


def _table(rows: list[list[Any]]) -> Iterator[str]:
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)] if rows else []
    for first, second, third in rows:
        yield f"  {first:{widths[0]}}  {second:{widths[1] if widths[1] < 50 else 0}}  {third}"
