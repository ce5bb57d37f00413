"""Works out what the command line asks for: which headers, with which spec."""

import importlib.metadata
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .. import ir
from ..errors import InputError, for_each, suggest
from ..identifiers import escaped, is_name
from ..model.library import ORIGINS
from ..parse import cuda
from ..parse.c import MACRO_MARK, Prototype, Request
from ..resources import HEADERS
from ..spec.expression_parser import MAX_CHARACTERS
from ..spec.file import SpecFile, load
from ..spec.schema import FORMAT, Cxx, Names, Spec
from . import pkg_config

_PINS = "wheels.txt"
_CXX = (".hpp", ".hh", ".hxx", *cuda.SUFFIXES)


@dataclass(frozen=True)
class Options:
    name: str
    library: str = ""
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    shim: tuple[str, ...] = ()
    pkg_config: str = ""
    comments: bool = False
    kernels: tuple[str, ...] = ()
    is_cxx: bool = False

    @property
    def globs(self) -> tuple[str, ...]:
        return tuple(" ".join((*self.allow, *self.deny, *self.shim)).split())


@dataclass(frozen=True)
class Target:
    name: str
    spec: Spec
    file: SpecFile
    request: Request
    is_root: bool = False  # the package is this library, and holds no other
    library_file: str = ""
    chosen: tuple[str, ...] = ()  # the command line's globs of symbols
    is_narrowed: bool = False  # the command line leaves out some of what the spec is about

    @property
    def older_record(self) -> Path | None:
        name = self.spec.older.record
        return self.file.place(("older", "record"))[0].parent / name if name else None

    def is_pinned(self, bound_files: tuple[str, ...]) -> bool:
        """Whether these are the headers that the spec was written for."""
        if self.is_root or self.is_narrowed:
            return False
        if not self.spec.wheel:
            return True
        pins = self.file.place(("wheel",))[0].with_name(_PINS)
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


def library_name(package: str) -> str:
    """Of a package that is itself a library: `foo` for `foo`, `acme.foo` and `foo._ffi`."""
    parts = package.split(".")
    for part in parts:
        if not is_name(part) or escaped(part, ()) != part:
            raise InputError(f"--name: {package!r} cannot be the name of a Python package")
    return next((part for part in reversed(parts) if part[0] != "_"), parts[-1])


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
        return [from_headers(inputs, options)]
    if not all(paths) or options.types or options.kernels or options.is_cxx:
        raise InputError("give specs, or headers with their options, but not both")
    specs = dict.fromkeys(filter(None, paths))
    targets = for_each(lambda path: from_spec(*load(path), options), specs)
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


def library_file(options: Options) -> str:
    is_path = os.sep in options.library and not options.library.startswith(ORIGINS)
    return os.path.abspath(options.library) if is_path else options.library


def _header(spec: Spec, file: SpecFile) -> str:
    """The spec's own, before one that comes with a spec that it includes."""
    said_in = file.place(("header",))[0] if spec.header else None
    usual = ".hpp" if spec.cxx else ".h"
    if spec.cxx:
        usual = next((s for s in (*_CXX, ".h") if file.path.with_suffix(s).is_file()), usual)
    for each in (file, *reversed(file.included)):
        path = (
            each.path.parent / spec.header if each.path == said_in else each.path.with_suffix(usual)
        )
        if os.path.isfile(path):
            return os.path.abspath(path)
        if found := each.path == said_in and re.fullmatch(r"<(.+)>", spec.header):
            return found[1]  # for the compiler to search for
        if each.path == said_in:
            break
    wanted = said_in.parent / spec.header if said_in else file.path.with_suffix(usual)
    raise file.error(f"its header, {wanted}, does not exist", "header")


def _further_headers(spec: Spec, file: SpecFile) -> Iterator[str]:
    for position, name in enumerate(spec.headers):
        path = file.place(("headers", position))[0].parent / name
        if os.path.isfile(path):
            yield os.path.abspath(path)
        elif found := re.fullmatch(r"<(.+)>", name):
            yield found[1]
        else:
            raise file.error(f"its header, {path}, does not exist", "headers", position)


def _prototype(text: str, position: int, file: SpecFile) -> Prototype:
    text, (path, line) = " ".join(text.split()).removesuffix(";"), file.place(("macros", position))
    name = re.search(r"(?<=[ *(])([A-Za-z_]\w*) ?\((?! ?\*)", text)
    is_plain = len(text) <= MAX_CHARACTERS and re.fullmatch(r"[\w *(),\[\]]+", text, re.ASCII)
    if not name or not is_plain or text.count("(") != text.count(")"):
        raise file.error(
            "a macro needs a prototype, such as `int MAX(int a, int b)`", "macros", position
        )
    marked = text[: name.start()] + MACRO_MARK + text[name.start() :]
    return Prototype(name[1], marked, ir.Location(str(path), line))


def _with_options(spec: Spec, options: Options) -> Spec:
    return replace(
        spec,
        allow=[*spec.allow, *options.allow],
        deny=[*spec.deny, *options.deny],
        shim=[*spec.shim, *options.shim],
        comments=spec.comments or options.comments,
    )


def _request(
    headers: list[str], spec: Spec, options: Options, package: pkg_config.Package
) -> Request:
    return Request(
        tuple(headers),
        (*options.includes, *package.includes),
        (*package.defines, *spec.defines, *options.defines),
        options.only or tuple(spec.only),
        types=tuple(spec.types),
        allow=tuple(spec.allow),
        deny=tuple(spec.deny),
        shim=tuple(spec.shim),
    )


def from_spec(spec: Spec, file: SpecFile, options: Options) -> Target:
    spec, path = _with_options(spec, options), file.path
    try:
        package = pkg_config.find(options.pkg_config or spec.pkg_config)
    except InputError as error:
        raise error if options.pkg_config else file.error(str(error), "pkg_config") from None
    installed = [
        os.path.join(site, each) for each in spec.site_includes for site in sys.path if site
    ]
    if spec.cxx and spec.macros:
        raise file.error("`macros` is for C; beside [cxx], `cxx.functions` binds a call", "macros")
    versions = {f"CUBINDGEN_VERSION_{i}": x for i, x in enumerate(spec.library.header_version)}
    request = _request([_header(spec, file), *_further_headers(spec, file)], spec, options, package)
    request = replace(
        request,
        includes=(*request.includes, *filter(os.path.isdir, installed)),
        defines=(*request.defines, *(f"{name}=({x})" for name, x in versions.items())),
        version_macros=tuple(versions),
        prototypes=tuple(_prototype(text, i, file) for i, text in enumerate(spec.macros)),
    )
    name = check_name(path.stem, f"{path}: the file's name,")
    library = library_file(options) or ("" if spec.library.file else package.library)
    return Target(
        name,
        spec,
        file,
        request,
        False,
        library,
        options.globs,
        bool(options.allow or options.deny),
    )


def _named(given: tuple[str, ...], form: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    if not all(key.strip() and value.strip() for key, _, value in pairs):
        raise InputError(form)
    return {key.strip(): value.strip() for key, _, value in pairs}


def from_headers(inputs: list[str], options: Options) -> Target:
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
    spec = _with_options(Spec(FORMAT, names=Names(prefixes=prefixes, counts="*")), options)
    if options.types or options.kernels or options.is_cxx or inputs[0].endswith(_CXX):
        types = _named(options.types, "--type takes NAME=C++TYPE")
        spec = replace(
            spec,
            cxx=Cxx(types=types, kernels=_named(options.kernels, "--kernel takes NAME=INSTANCE")),
        )
    package = pkg_config.find(options.pkg_config)
    request, library = _request(headers, spec, options, package), library_file(options)
    return Target(
        name,
        spec,
        SpecFile(Path(inputs[0])),
        request,
        True,
        library or package.library,
        options.globs,
    )
