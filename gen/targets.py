"""Works out what the command line asks for: which headers, with which spec."""

import importlib.metadata
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from .errors import InputError, suggest
from .front.c import Request
from .resources import HEADERS
from .spec.file import SpecFile, load
from .spec.schema import FORMAT, Cxx, Names, Spec
from .words import escaped, is_name

_PINS = "wheels.txt"


@dataclass(frozen=True)
class Options:
    name: str
    library: str = ""
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    types: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    name: str
    spec: Spec
    file: SpecFile
    request: Request
    is_root: bool = False  # the package is this library, and holds no other
    library_file: str = ""

    def is_pinned(self, bound_files: tuple[str, ...]) -> bool:
        """Whether these are the headers that the spec was written for."""
        if self.is_root or not self.spec.wheel:
            return not self.is_root
        pins = self.file.path.with_name(_PINS)
        try:
            wheel = importlib.metadata.distribution(self.spec.wheel)
        except importlib.metadata.PackageNotFoundError:
            return False
        pinned = (
            pins.is_file() and f"{self.spec.wheel}=={wheel.version}" in pins.read_text().split()
        )
        inside = os.path.abspath(str(wheel.locate_file("")))
        theirs = [path for path in bound_files if path not in self.request.headers]
        return pinned and all(path.startswith(inside + os.sep) for path in theirs)


def check_name(name: str, what: str) -> str:
    if not is_name(name) or escaped(name, ()) != name:
        raise InputError(f"{what} {name!r} cannot be the name of a Python package")
    return name


def resolve(inputs: list[str], options: Options) -> list[Target]:
    for folder in options.includes:
        if not os.path.isdir(folder):
            raise InputError(f"-I {folder}: no such folder")
    if not inputs:
        if not (found := sorted(Path("headers").glob("*.toml"))):
            raise InputError("no headers/*.toml here; name a header or a spec")
        inputs = list(map(str, found))
    paths = [_spec_path(each) for each in inputs]
    if not any(paths):
        return [_from_headers(inputs, options)]
    if not all(paths) or options.types:
        raise InputError("give specs, or headers with their options, but not both")
    targets = [_from_spec(path, options) for path in dict.fromkeys(paths) if path]
    if len({target.name for target in targets}) < len(targets):
        raise InputError("two specs have the same name")
    if options.library and len(targets) > 1:
        raise InputError("--library suits one library, but several specs are named")
    return sorted(targets, key=lambda target: target.name)


def _spec_path(given: str) -> Path | None:
    shipped = {path.stem: path for path in HEADERS.glob("*.toml")}
    if given.lower().endswith(".toml"):
        return Path(given)
    if given.isidentifier() and given not in shipped and not os.path.isfile(given):
        raise InputError(f"{given}: no such header or shipped spec{suggest(given, shipped)}")
    return shipped.get(given)


def _library_file(options: Options) -> str:
    return os.path.abspath(options.library) if os.sep in options.library else options.library


def _from_spec(path: Path, options: Options) -> Target:
    spec, file = load(path)
    header = path.parent / (spec.header or f"{path.stem}.{'hpp' if spec.cxx else 'h'}")
    if not header.is_file():
        raise file.error(f"its header, {header}, does not exist", "header")
    installed = [
        os.path.join(site, each) for each in spec.site_includes for site in sys.path if site
    ]
    versions = {f"CUBINDGEN_VERSION_{i}": x for i, x in enumerate(spec.library.header_version)}
    request = Request(
        (os.path.abspath(header),),
        (*options.includes, *filter(os.path.isdir, installed)),
        (*spec.defines, *options.defines, *(f"{name}=({x})" for name, x in versions.items())),
        options.only or tuple(spec.only),
        tuple(versions),
        tuple(spec.types),
    )
    name = check_name(path.stem, f"{path}: the file's name,")
    return Target(name, spec, file, request, library_file=_library_file(options))


def _from_headers(inputs: list[str], options: Options) -> Target:
    headers = []
    for given in inputs:
        if os.path.exists(given) and not os.path.isfile(given):
            raise InputError(f"{given}: not a file")
        if not os.path.exists(given) and os.path.isabs(given):
            raise InputError(f"{given}: no such file")
        # One that is not here is left to the compiler's search, as `zlib.h` would be.
        headers.append(os.path.abspath(given) if os.path.exists(given) else given)
    name = options.name
    prefixes = [f"{name}_", f"{name.upper()}_", name, name.upper(), name.capitalize()]
    spec = Spec(FORMAT, names=Names(prefixes=prefixes, counts="*"))
    if options.types:
        pairs = [each.partition("=") for each in options.types]
        if not all(key.strip() and value.strip() for key, _, value in pairs):
            raise InputError("--type takes NAME=C++TYPE")
        spec = replace(spec, cxx=Cxx({key.strip(): value.strip() for key, _, value in pairs}))
    elif inputs[0].endswith((".hpp", ".hh", ".hxx", ".cuh")):
        raise InputError(f"{inputs[0]}: name the C++ types to bind, with --type NAME=C++TYPE")
    request = Request(tuple(headers), options.includes, options.defines, options.only)
    return Target(name, spec, SpecFile(Path(inputs[0])), request, True, _library_file(options))
