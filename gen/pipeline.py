"""headers -> front end -> IR -> passes + spec -> API model -> templates -> black -> files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from . import ir, passes
from .emit import render
from .errors import InputError
from .front import c
from .front.c.comments import read_comments
from .front.c.linking import check_shim, missing_symbols
from .model.library import Library
from .passes.report import messages, own_misfits, refuse
from .shim_sources import locate
from .targets import Target

Progress = Callable[[str], None]


def read(target: Target, progress: Progress) -> ir.Header:
    progress(f"reading {target.name}")
    try:
        if target.spec.cxx:
            from .front import cxx

            return cxx.read(target.request, target.spec.cxx)
        header = c.read(target.request)
        return replace(header, comments=read_comments(header)) if target.spec.comments else header
    except InputError as error:
        if target.spec.wheel and ("No such file" in str(error) or "not found" in str(error)):
            advice = f"install {target.spec.wheel} and the wheels that it needs, or give -I"
            raise InputError(f"{error}; {advice}") from None
        raise


def _with_missing(library: Library, target: Target) -> Library:
    """Not for a wheel's library, whose bindings must be the same on every machine."""
    if not library.calls or (target.spec.wheel and not target.library_file):
        return library
    symbols = library.calls.raw.symbols
    absent = missing_symbols(library.calls.loader.file, symbols.values())
    missing = tuple(name for name, symbol in symbols.items() if symbol in absent)
    return replace(library, report=replace(library.report, missing=missing))


def _bind(targets: Sequence[Target], strict: bool, progress: Progress) -> list[Library]:
    named = []
    for target in targets:
        header = read(target, progress)
        pinned = target.is_pinned(header.files)
        for glob in (each for each in header.idle_globs if each in target.chosen):
            progress(f"warning: no declaration of {target.name} is called {glob}")
        named.append(
            passes.name(passes.Source(target.name, header, target.spec, target.file, pinned))
        )
    libraries, refused = [], []
    for target, ours in zip(targets, named, strict=True):
        progress(f"binding {target.name}")
        if target.spec.cxx:
            sources = locate(target, ours.source.header)
            library = passes.bind_cxx(ours, named, target.spec.cxx, sources)
        else:
            sources_of = partial(locate, target, ours.source.header)
            library = passes.bind_c(ours, named, target.library_file, sources_of)
            library = _with_missing(library, target)
        libraries.append(library)
        if strict:
            refused += messages([*own_misfits(library.report.misfits), *library.report.faults])
        else:
            for warning in messages(library.report.faults, "warning: "):
                progress(warning)
    refuse(refused)
    return libraries


def build(
    targets: Sequence[Target], formatted: bool, strict: bool, progress: Progress
) -> tuple[dict[str, str], list[Library]]:
    """The text of each file of the package, by its path there, and the model behind it."""
    libraries = _bind(targets, strict, progress)
    files = render.render_package([target.name for target in targets if not target.is_root])
    for target, library in zip(targets, libraries, strict=True):
        specs = (target.file, *reversed(target.file.included))
        rendered = render.render_library(library, target.is_root, [s.path.parent for s in specs])
        if library.calls and library.calls.shim and library.calls.shim.sources:
            check_shim(target.request, rendered["_shim.c"], str(target.file.path))
        folder = "" if target.is_root else f"{target.name}/"
        files |= {folder + path: text for path, text in rendered.items()}
    if formatted:
        from .emit.formatting import format_files

        progress("formatting")
        files = format_files(files)
    return files | render.support_files(any(each.shim for each in libraries)), libraries
