"""headers -> front end -> IR -> passes + spec -> API model -> templates -> black -> files."""

from collections.abc import Callable, Sequence

from . import cfront, ir, model, passes, render
from .errors import InputError
from .shim_sources import locate
from .targets import Target

Progress = Callable[[str], None]


def _read(target: Target, progress: Progress) -> ir.Header:
    progress(f"reading {target.name}")
    try:
        if target.spec.cxx:
            from . import cxxfront

            return cxxfront.read(target.request, target.spec.cxx)
        return cfront.read(target.request)
    except InputError as error:
        if target.spec.wheel and ("No such file" in str(error) or "not found" in str(error)):
            advice = f"install {target.spec.wheel} and the wheels that it needs, or give -I"
            raise InputError(f"{error}; {advice}") from None
        raise


def build(
    targets: Sequence[Target], formatted: bool, progress: Progress
) -> tuple[dict[str, str], list[model.Library]]:
    """The text of each file of the package, by its path there, and the model behind it."""
    contexts = []
    for target in targets:
        header = _read(target, progress)
        strict = target.is_strict(header.files)
        contexts.append(passes.Context(target.name, header, target.spec, target.file, strict))
    passes.prepare(contexts)
    files = render.render_package([target.name for target in targets if not target.is_root])
    libraries = []
    for target, context in zip(targets, contexts, strict=True):
        progress(f"binding {target.name}")
        if target.spec.cxx:
            library = passes.finish_cxx(context, target.spec.cxx, locate(target, context.header))
        else:
            library = passes.finish(context, target.library_file)
        rendered = render.render_library(library, target.is_root, target.file.path.parent)
        folder = "" if target.is_root else f"{target.name}/"
        files |= {folder + path: text for path, text in rendered.items()}
        libraries.append(library)
    if formatted:
        from .formatting import format_files

        progress("formatting")
        files = format_files(files)
    return files | render.support_files(), libraries
