"""What stands around a library's functions: its loader, its errors and its tables."""

import re
from collections.abc import Iterable

from .. import ir, model
from .context import Context, Unbindable
from .expressions import Translator, table_name
from .functions import Bound, misfit
from .naming import c_names
from .roles import Globs
from .values import attribute_type

_HINTS = {
    "collections.abc": "Callable Mapping Sequence",
    "typing": "Any Self",
    "{support}.allocations": "DeviceMemory HostMemory ManagedMemory",
    "{support}.hints": "Address DeviceArray Fields HostBuffer PathLike PlainInt StandsForEnum "
    "StreamLike Workspace",
}


def _by_value(
    context: Context, entries: dict[str, str], values: dict[str, int], *keys: str
) -> dict[int, str]:
    """A table whose keys are globs of enumerators. A later entry wins."""
    table = {}
    for text, entry in entries.items():
        globs = Globs(text)
        for name, value in values.items():
            if glob := globs.find(name):
                globs.used.add(glob)
                table[value] = entry
        for glob in globs.unused():
            context.unmatched(glob, values, *keys)
    return table


def build_tables(context: Context) -> None:
    private = context.library.private
    for name, entries in context.spec.tables.items():
        context.identifier(name, "tables")
        table = _by_value(context, entries, context.values, "tables", name)
        private[f"{table_name(name)}: dict[object, str]"] = ascii(table)
    enums = {
        n: key for key, names in c_names(context).items() for n in names if key in context.enums
    }
    for name, entries in context.spec.attributes.items():
        if name not in enums:
            context.unmatched(name, enums, "attributes")
            continue
        table = {}
        members = dict(context.enums[enums[name]].members)
        for value, text in _by_value(context, entries, members, "attributes", name).items():
            try:
                table[value] = attribute_type(context, text)[0]
            except Unbindable as reason:
                context.problem(f"attributes of {name}: {reason}", "attributes", name, text)
        words = context.words.upper(context.type_names[enums[name]])
        context.attribute_tables[enums[name]] = variable = f"_{'_'.join(words)}_TYPES"
        private[variable] = ascii(table)


def _translated(context: Context, built: dict[str, Bound], text: str, *keys: str) -> str:
    """Empty if the expression needs something that this header lacks."""
    translate = Translator(context, {"status": "found"}.get)
    try:
        code = translate(text)
        if reason := misfit(translate.called, built):
            raise Unbindable(reason)
    except Unbindable as reason:
        context.problem(f"{'.'.join(keys)}: {reason}", *keys)
        return ""
    return code


def build_loader(context: Context, built: dict[str, Bound], file: str) -> None:
    spec, version = context.spec.library, context.header.version
    file = file or (spec.file or f"lib{context.name}.so").replace("{major}", str(version[:1])[1:-2])
    if len(version) != len(spec.header_version):
        context.problem(
            "a part of the header's version is no constant", "library", "header_version"
        )
        version = ()
    arguments = [ascii(file)]
    arguments += [
        f"{k}={v!a}" for k, v in vars(spec).items() if v and k in ("pathfinder", "install")
    ]
    arguments += [f"header_version={version}"] * bool(version)
    if spec.loaded_version:
        if code := _translated(context, built, spec.loaded_version, "library", "loaded_version"):
            arguments.append(f"read_version=lambda: {code}")
    arguments += ["backward_compatible=True"] * spec.backward_compatible
    context.library.loader = arguments


def build_error(context: Context, built: dict[str, Bound]) -> None:
    status, library = context.spec.status, context.library
    if not status.type:
        return
    results = {ir.spell(f.signature.result) for f in context.header.functions.values()}
    if results.isdisjoint({status.type, f"enum {status.type}"}):
        context.unmatched(status.type, results, "status")
    is_enum = "Status" in (context.type_names.get(key) for key in context.enums)
    library.status = "Status" if is_enum else "int"
    lines = [f"found = {'_t.Status(status)' if is_enum else 'status'}"]
    remarks = [_translated(context, built, text, "status", "explain") for text in status.explain]
    remarks = [f"lambda: {code}" for code in remarks if code]
    if absent := _by_value(
        context, dict.fromkeys(status.no_driver, ""), context.values, "status", "no_driver"
    ):
        lines += [f"if status in {tuple(absent)}:", "    remarks += (_a.driver_hint,)"]
    lines.append(
        f"message = _a.describe_failure({', '.join(['function', 'found', *remarks])}, *remarks)"
    )
    if status.clear and (code := _translated(context, built, status.clear, "status", "clear")):
        lines.append(code)
    parameters = (("function", "str"), ("status", "int"), ("*remarks", "Callable[[], object]"))
    library.error = model.Function(
        "_error",
        tuple(model.Parameter(*pair) for pair in parameters),
        "Error",
        body=(*lines, "return Error(message, found, function)"),
    )


def annotation_names(functions: Iterable[model.Function]) -> set[str]:
    annotations = {f.returns for f in functions} | {
        p.annotation for f in functions for p in f.parameters
    }
    return set(re.findall(r"\w+", " ".join(annotations)))


def hints(used: set[str]) -> dict[str, list[str]]:
    """What to import for annotations that use these names."""
    found = {module: sorted(used.intersection(names.split())) for module, names in _HINTS.items()}
    return {module: names for module, names in found.items() if names}
