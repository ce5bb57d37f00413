"""Writes a library's API record, `api.json`, which `cubindgen diff` and `explain` read."""

import json
from collections.abc import Iterator
from typing import Any

from ..formats.api import FORMAT
from ..model.cxx import Shim
from ..model.library import Calls, Library
from ..syntax.aliases import bare
from ..syntax.unparse import literal
from . import cxx_stubs, signatures

Entries = Iterator[tuple[str, dict[str, Any]]]


def _members(calls: Calls) -> Entries:
    names = bare()
    for cls in calls.classes:
        yield cls.name, {}
        for member in (*cls.constructors, *cls.properties, *cls.forwards):
            yield f"{cls.name}.{member.name}", signatures.of(member, names)
        for alias in cls.aliases:
            yield f"{cls.name}.{alias.name}", {"is": alias.function.name}
    yield from ((each.name, {}) for each in calls.exports)
    for kind in calls.submodule.classes if calls.submodule else ():
        path = f"{calls.submodule and calls.submodule.name}.{kind.name}"
        yield path, {}
        yield f"{path}.__init__", signatures.of(kind, names)
        for attribute in kind.attributes:
            yield f"{path}.{attribute.name}", signatures.of(attribute, names)


def _cxx_members(library: Library, shim: Shim) -> Entries:
    """Each overload under a name of its own, so that a diff shows just the loss of one."""
    records, names = library.layouts.records, bare()
    stubs = [("", stub) for stub in cxx_stubs.functions(shim, names)]
    for cls in shim.classes.values():
        stubs += [(f"{cls.name}.", stub) for stub in cxx_stubs.methods(cls, shim, records, names)]
    for each in shim.launchers:
        stubs.append((f"{shim.launchers_class}.", cxx_stubs.launcher(each, library.layouts, names)))
    yield from ((owner + stub.name, {}) for owner, stub in stubs)
    yield from (
        (owner + stub.name + stub.signature, {}) for owner, stub in stubs if not stub.is_setter
    )
    yield from ((f"{cls.name}.{name}", {}) for cls in shim.classes.values() for name in cls.types)


def _python(library: Library) -> Entries:
    if calls := library.calls:
        names, functions = bare(), {each.symbol.c_name: each for each in calls.functions}
        for c_name in (name for name in library.declarations["functions"] if name in functions):
            yield functions[c_name].name, signatures.of(functions[c_name], names)
        yield from ((name, {}) for name in (*calls.constants, *calls.images))
    yield from ((name, {}) for name in library.layouts.names if name[0] != "_")
    yield from ((name, {"is": target}) for name, target in library.aliases.items())
    if calls:
        yield from _members(calls)
    if library.shim:
        yield from _cxx_members(library, library.shim)


def _constants(library: Library) -> Entries:
    for name, entry in library.declarations["constants"].items():
        yield name, entry | {"value": literal(entry["value"])}
    for cls in library.shim.classes.values() if library.shim else ():
        for name, (_, value) in cls.constants.items():
            yield f"{cls.name}.{name}", {"value": repr(value), "python": f"{cls.name}.{name}"}


def api_json(library: Library) -> str:
    """One line to a declaration, so that a diff of the file is readable too."""
    api = {"format": FORMAT, **library.declarations}
    api |= {"constants": dict(_constants(library)), "python": dict(_python(library))}
    sections = []
    for title, section in api.items():
        if section and isinstance(section, dict):
            lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in section.items())
            text = "{\n" + ",\n".join(lines) + "\n}"
        else:
            text = json.dumps(section)
        sections.append(f'"{title}": {text}')
    return "{\n" + ",\n".join(sections) + "\n}\n"
