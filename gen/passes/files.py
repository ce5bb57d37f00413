"""Divides a library into files, so that a program loads little more than it uses."""

import re
import zlib
from collections.abc import Iterable, Sequence

from .. import model
from .context import Context
from .module import annotation_names, hints
from .words import escaped

_FEWEST, _ONE_IN, _MOST = 16, 12, 48
_LONGEST_NAME = 60
_PRIVATE = re.compile(r"\b(?<!\.)_\w+")
_SIBLINGS = {"_f": "_functions", "_t": "_types"}


def _runs(functions: Iterable[model.Function]) -> list[list[model.Function]]:
    """Neighbours in a header are used together. Names pick the cuts, so an upgrade moves few."""
    runs: list[list[model.Function]] = []
    for function in functions:
        size = len(runs[-1]) if runs else _MOST
        if size == _MOST or (size >= _FEWEST and not zlib.crc32(function.name.encode()) % _ONE_IN):
            runs.append([])
        runs[-1].append(function)
    return runs


def _file(
    library: model.Library,
    name: str,
    functions: Sequence[model.Function],
    classes: Sequence[model.Class] = (),
) -> model.File:
    everything = [*functions, *(method for cls in classes for method in cls.methods)]
    code = [line for each in everything for line in (*each.body, *each.decorators)]
    code += [parameter.default for each in everything for parameter in each.parameters]
    code += [text for cls in classes for text in (cls.base, *cls.aliases.values())]
    used, annotated = set(_PRIVATE.findall(" ".join(code))), annotation_names(everything)
    used |= {"_f"} if "_m" in used else set()
    defined = [*(each.name for each in functions), *(cls.name for cls in classes)]
    aliases = {alias: target for alias, target in library.aliases.items() if target in defined}
    shared = {"_c", "_error", "_o", *(key.partition(":")[0] for key in library.private)}
    types = {*library.lazy, *(cls.name for cls in library.classes)}.difference(defined)
    return model.File(
        name,
        list(functions),
        list(classes),
        aliases,
        names=(*(each for each in defined if not each.startswith("_release_")), *aliases),
        uses=used,
        imports=[f"{module} as {alias}" for alias, module in _SIBLINGS.items() if alias in used]
        + sorted(used & shared),
        hints=hints(annotated),
        types=sorted(annotated & types),
        private_types=sorted(each for each in annotated - types if each[0] == "_"),
    )


def build_files(context: Context) -> None:
    library = context.library
    # With the classes, so that whoever has an object can destroy it even as Python shuts down.
    destroying = [each for each in library.functions if each.name in context.destroying]
    if library.classes or library.releases:
        library.objects = _file(library, "_objects", library.releases + destroying, library.classes)
    taken: set[str] = set()
    for run in _runs(each for each in library.functions if each.name not in context.destroying):
        taken.add(name := escaped(f"_from_{run[0].name[:_LONGEST_NAME]}", taken))
        library.parts.append(_file(library, name, run))
