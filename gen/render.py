"""Turns the API model into the text of a package's files."""

import functools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from . import cache, model
from .errors import InputError
from .resources import TEMPLATES

# What a package offers beside its libraries, by the module that has it.
_TOOLKIT = {
    "_support.allocations": ("DeviceMemory", "DeviceView", "HostMemory", "ManagedMemory"),
    "_support.arrays": ("Array",),
    "_support.errors": ("Error", "LibraryError"),
    "_support.records": ("Record",),
    "_support.toolkit": (
        *("alignof", "array", "array_at", "array_from_buffer", "calloc", "free", "from_address"),
        *("from_address_or_none", "from_buffer", "from_buffer_copy", "malloc", "set", "sizeof"),
    ),
    "_support.stack": ("MemoryStack",),
}


class _CompiledTemplates(jinja2.BytecodeCache):
    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        if stored := cache.load(cache.key(bucket.key, bucket.checksum, jinja2.__version__)):
            bucket.bytecode_from_string(stored)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        name = cache.key(bucket.key, bucket.checksum, jinja2.__version__)
        cache.store(name, bucket.bytecode_to_string())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        optimized=False,  # folding constants costs more than it saves
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = ascii
    return environment


def _render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


def _json(api: dict[str, Any]) -> str:
    """One line to a declaration, so that a diff of the file is readable too."""
    sections = []
    for title, section in api.items():
        if section and isinstance(section, dict):
            lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in section.items())
            text = "{\n" + ",\n".join(lines) + "\n}"
        else:
            text = json.dumps(section)
        sections.append(f'"{title}": {text}')
    return "{\n" + ",\n".join(sections) + "\n}\n"


def render_library(library: model.Library, is_root: bool, spec_folder: Path) -> dict[str, str]:
    """The files of one library, by their paths in its folder."""
    taken = {*library.public, *library.lazy}
    offered = _TOOLKIT.items() if is_root else ()
    exports = {home: tuple(n for n in names if n not in taken) for home, names in offered}
    values = {
        "library": library,
        "support": "._support" if is_root else ".._support",
        "exports": exports,
        "homes": ({"_objects": library.objects.names} if library.objects else {}) | exports,
        "modules": ["raw", *([library.submodule.name] if library.submodule else [])],
    }
    templates = {"REPORT.md": "report.md", "_types.py": "types.py"}
    if library.shim:
        templates |= {"__init__.py": "cxx.py", "__init__.pyi": "cxx.pyi", "_shim.cpp": "shim.cpp"}
    else:
        templates |= {"__init__.py": "library.py", "_types.pyi": "types.pyi", "raw.py": "raw.py"}
        templates |= {f"_functions/__init__.{end}": f"functions.{end}" for end in ("py", "pyi")}
    if library.objects:
        templates["_objects.py"] = "objects.py"
    if library.submodule:
        templates[f"{library.submodule.name}.py"] = "kinds.py"
    files = {path: _render(template, **values) for path, template in templates.items()}
    for part in library.parts:
        files[f"_functions/{part.name}.py"] = _render("part.py", file=part, **values)
    for name, classes in library.extras.items():
        places = [folder / f"{name}.py" for folder in (spec_folder, TEMPLATES / "extras")]
        if (source := next((path for path in places if path.is_file()), None)) is None:
            raise InputError(f"{places[0]}: no such file, but the spec takes a base class from it")
        if name in ("functions", "objects", "support", "types"):
            raise InputError(f"{source}:1: its copy would hide the generated _{name}; rename it")
        files[f"_{name}.py"] = text = source.read_text("utf-8-sig")
        if missing := set(classes).difference(re.findall(r"^class (\w+)", text, re.MULTILINE)):
            raise InputError(f"{source}:1: it has no class {min(missing)}, which the spec names")
    return files | (library.shim.copied if library.shim else {}) | {"api.json": _json(library.api)}


def render_package(libraries: Sequence[str]) -> dict[str, str]:
    """The files around the libraries. With none named, the package is itself the library."""
    files = {"py.typed": "", "__main__.py": _render("main.py", modules=list(libraries))}
    if libraries:
        files["__init__.py"] = _render("package.py", libraries=list(libraries), exports=_TOOLKIT)
    return files


def support_files() -> dict[str, str]:
    paths = sorted((TEMPLATES / "support").glob("*.py"))
    return {f"_support/{path.name}": path.read_text("utf-8") for path in paths}
