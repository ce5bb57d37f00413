"""headers -> front end -> IR -> passes + spec -> API model -> templates -> black -> files."""

from collections.abc import Callable, Sequence

from . import ir, passes
from .emit import render
from .errors import InputError
from .front import c
from .model.library import Library
from .passes.report import messages, refuse
from .shim_sources import locate
from .targets import Target

Progress = Callable[[str], None]


def _read(target: Target, progress: Progress) -> ir.Header:
    progress(f"reading {target.name}")
    try:
        if target.spec.cxx:
            from .front import cxx

            return cxx.read(target.request, target.spec.cxx)
        return c.read(target.request)
    except InputError as error:
        if target.spec.wheel and ("No such file" in str(error) or "not found" in str(error)):
            advice = f"install {target.spec.wheel} and the wheels that it needs, or give -I"
            raise InputError(f"{error}; {advice}") from None
        raise


def _bind(targets: Sequence[Target], strict: bool, progress: Progress) -> list[Library]:
    named = []
    for target in targets:
        header = _read(target, progress)
        pinned = target.is_pinned(header.files)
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
            library = passes.bind_c(ours, named, target.library_file)
        libraries.append(library)
        if strict:
            refused += messages(ours.source, library.report.misfits + library.report.faults)
        else:
            for warning in messages(ours.source, library.report.faults, "warning: "):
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
        rendered = render.render_library(library, target.is_root, target.file.path.parent)
        folder = "" if target.is_root else f"{target.name}/"
        files |= {folder + path: text for path, text in rendered.items()}
    if formatted:
        from .emit.formatting import format_files

        progress("formatting")
        files = format_files(files)
    return files | render.support_files(any(each.shim for each in libraries)), libraries
