"""The types of the installed cubind, for a package that is to share them."""

import importlib
from dataclasses import replace

from ..formats import api as records
from ..model.library import Imported
from ..resources import HEADERS
from ..spec.file import load
from ..spec.schema import Handle
from .shared_types import Installed, InstalledEnum, InstalledHandle, InstalledRecord

PACKAGE = "cubind"
# Of two libraries that have one type, CUDA's own is asked first.
_FIRST = ("runtime", "driver")


def installed_types() -> Installed:
    apis, found = records.load(records.installed()), Installed({}, {}, [])
    for library in sorted(apis, key=lambda name: name not in _FIRST):
        spec, api = load(HEADERS / f"{library}.toml")[0], apis[library]
        if spec.cxx:
            continue
        module = importlib.import_module(f"{PACKAGE}.{library}")
        tables, home = module._types._tables, Imported(library, "", False, PACKAGE)
        named = {e["python"]: name for name, e in api["enumerators"].items() if "python" in e}
        for name, row in tables.enums.items():
            members = {
                named[f"{name}.{member}"]: (member, value)
                for member, value in row["members"].items()
                if f"{name}.{member}" in named
            }
            found.enums.setdefault(row["c_name"], InstalledEnum(replace(home, name=name), members))
        for layout in api["records"].values():
            if row := tables.records.get(name := layout["python"]):
                found.records.setdefault(
                    row["c_name"], InstalledRecord(replace(home, name=name), layout)
                )
        for c_name, entry in api["types"].items():
            if (name := entry.get("python")) and name not in tables.names:
                if tag := getattr(getattr(module, name), "_tag", ""):
                    there = replace(home, name=name, is_handle=True)
                    said = spec.handles.get(c_name, Handle())
                    found.handles.append(InstalledHandle(there, c_name, tag, said))
    return found
