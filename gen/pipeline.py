"""headers -> parse -> IR -> resolve and bind, with the spec -> model -> render -> files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from . import bind, ir
from .bind.report import messages, own_misfits, refuse
from .errors import InputError, for_each
from .formats import abi
from .inputs.targets import Target
from .model.library import ORIGINS, Library
from .parse import c
from .parse.c.comments import read_comments
from .parse.c.linking import check_shim, missing_symbols
from .render import render
from .resolve.dispatch import with_dispatched
from .resolve.shared_types import Installed
from .shim import prebuild
from .shim.sources import locate

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Settings:
    package: Path  # where it is to go
    formatted: bool
    strict: bool
    uses_cubind: bool
    names_shim: bool  # as built ahead
    builds_shim: bool

    def locate(self, file: str) -> Path:
        """A shared library, as this machine has it."""
        return self.package / file.partition("/")[2] if file.startswith(ORIGINS) else Path(file)


def read(target: Target, progress: Progress) -> ir.Header:
    progress(f"reading {target.name}")
    try:
        if target.spec.cxx:
            from .parse import cxx
            from .shim.trial_build import without_refused_calls

            header = without_refused_calls(target, cxx.read(target.request, target.spec.cxx))
            if not (header.has_c or header.cxx_keys or header.kernels or header.overloads):
                advice = "name a template's instances with --type or --kernel"
                raise InputError(
                    f"{target.request.headers[0]}: nothing in it can be bound; {advice}"
                )
        else:
            header = c.read(target.request)
        return replace(header, comments=read_comments(header)) if target.spec.comments else header
    except InputError as error:
        if target.spec.wheel and ("No such file" in str(error) or "not found" in str(error)):
            advice = f"install {target.spec.wheel} and the wheels that it needs, or give -I"
            raise InputError(f"{error}; {advice}") from None
        raise


def _older(target: Target) -> abi.Versions:
    if (path := target.older_record) is None:
        return {}
    if not path.is_file():
        raise target.file.error(f"{path} does not exist; `cubindgen record` writes it", "older")
    return abi.load(path)


def record(target: Target, progress: Progress) -> str:
    """Adds the headers' ABI to the spec's record of older versions. Returns what to tell."""
    if (path := target.older_record) is None:
        raise target.file.error("it needs older.record, the file to write")
    header, versions = read(target, progress), abi.load(path) if path.exists() else {}
    if not (version := header.version[:2]):
        raise target.file.error("it needs library.header_version, to tell versions apart")
    abi.save(path, {**versions, version: abi.facts_of(header)})
    return f"recorded {target.name} {abi.dotted(version)} in {path}"


def _with_missing(library: Library, target: Target, settings: Settings) -> Library:
    """Not for a wheel's library, whose bindings must be the same on every machine."""
    if not library.calls or (target.spec.wheel and not target.library_file):
        return library
    symbols = library.calls.raw.symbols
    absent = missing_symbols(str(settings.locate(library.calls.loader.file)), symbols.values())
    missing = tuple(name for name, symbol in symbols.items() if symbol in absent)
    return replace(library, report=replace(library.report, missing=missing))


def _name(target: Target, installed: Installed | None, progress: Progress) -> bind.Named:
    header = read(target, progress)
    pinned = target.is_pinned(header.sources or header.files)
    for glob in (each for each in header.unmatched_globs if each in target.chosen):
        progress(f"warning: no declaration of {target.name} is called {glob}")
    header = with_dispatched(header, target.spec, target.file)
    source = bind.Source(target.name, header, target.spec, target.file, pinned)
    return bind.name(replace(source, older=_older(target)), installed)


def _bind_one(
    target: Target, named: Mapping[str, bind.Named], settings: Settings, progress: Progress
) -> Library:
    progress(f"binding {target.name}")
    ours, every = named[target.name], list(named.values())
    sources_of = partial(locate, target, ours.source.header)
    if target.spec.cxx and not ours.source.header.has_c:
        if target.library_file:
            progress(f'warning: {target.name} has no `extern "C"` function, so no library is used')
        library = bind.bind_cxx(ours, every, target.spec.cxx, sources_of())
    else:
        library = bind.bind_c(ours, every, target.library_file, sources_of)
        library = _with_missing(library, target, settings)
    if settings.strict:
        refuse(messages([*own_misfits(library.report.misfits), *library.report.faults]))
    for warning in messages(library.report.faults, "warning: "):
        progress(warning)
    return library


def _bind(targets: Sequence[Target], settings: Settings, progress: Progress) -> list[Library]:
    installed = None
    if settings.uses_cubind:
        from .resolve.installed_types import installed_types

        installed = installed_types()
    named = dict(for_each(lambda each: (each.name, _name(each, installed, progress)), targets))
    return for_each(lambda each: _bind_one(each, named, settings, progress), targets)


def _render(
    target: Target, library: Library, settings: Settings, progress: Progress
) -> dict[str, str]:
    folders = [each.path.parent for each in (target.file, *reversed(target.file.included))]
    write = partial(render.render_library, library, target.is_root, folders, settings.uses_cubind)
    files = write()
    if library.calls and library.calls.shim and library.calls.shim.sources:
        check_shim(target.request, files["_shim.c"], str(target.file.path))
    if settings.names_shim and (built := prebuild.file_name(library, files)):
        files = write(built)
        if settings.builds_shim:
            progress(f"compiling the shim of {target.name}")
            here = settings.locate(library.calls.loader.file if library.calls else "")
            data = prebuild.build(library, files, here, target.is_root)
            files[built] = data.decode(errors="surrogateescape")
    return files


def build(
    targets: Sequence[Target], settings: Settings, progress: Progress
) -> tuple[dict[str, str], list[Library]]:
    """The text of each file of the package, by its path there, and the model behind it."""
    libraries = _bind(targets, settings, progress)
    modules = [target.name for target in targets if not target.is_root]
    files, with_cuda = dict[str, str](), False
    for target, library in zip(targets, libraries, strict=True):
        rendered = _render(target, library, settings, progress)
        folder = "" if target.is_root else f"{target.name}/"
        files |= {folder + path: text for path, text in rendered.items()}
        with_cuda |= render.uses_cuda(library, rendered)
    files = render.render_package(modules, settings.uses_cubind, with_cuda) | files
    if settings.formatted:
        from .render.formatting import format_files

        progress("formatting")
        files = format_files(files)
    if not settings.uses_cubind:
        files |= render.support_files(any(each.shim for each in libraries), with_cuda)
    return files, libraries
