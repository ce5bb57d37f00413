"""Macros and inline functions that stand for a function, or for a member of a record."""

import re
from dataclasses import replace

from ... import ir
from ...errors import InputError, suggest
from ...spec.globs import Globs
from .declarations import TOKEN
from .preprocess import MACRO_MARK, Macro, Request, Source
from .probe import Probe, Unanswered
from .symbols import callee

_PATH = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[\d+\])*")
_STEP = re.compile(r"\w+")


def _forwarded_to(macro: Macro, header: ir.Header) -> str:
    names = re.findall(r"[\w.]+", macro.parameters or "")
    name = callee(TOKEN.findall(macro.body), names)
    target = header.functions.get(header.renames.get(name, name))
    if macro.parameters is None or target is None or target.home != "library" or name in names:
        return ""
    signature = target.signature
    return target.name if len(signature.parameters) == len(names) and not signature.variadic else ""


def sort_functions(header: ir.Header, source: Source, request: Request) -> ir.Header:
    """Each that the library lacks becomes another name, goes through the shim, or is skipped."""
    functions, forwards, skipped = {}, dict(header.renames), list(header.skipped)
    wanted = Globs(" ".join(request.shim))
    for name, function in header.functions.items():
        if function.home == "macro" or name in forwards:
            continue
        if function.home == "library" or wanted.find(name):
            functions[name] = function
        else:
            skipped.append(ir.Skipped(name, "defined in the header; `shim` binds it"))
    for prototype in request.prototypes:
        name, macro = prototype.name, source.macros.get(prototype.name)
        typed = header.functions.get(MACRO_MARK + name)
        if macro is None or typed is None:
            unknown = f"no macro is called {name}{suggest(name, source.macros)}"
            raise InputError(
                f"{prototype.location}: {'this is no prototype' if macro else unknown}"
            )
        home: ir.Home = "plain macro" if macro.parameters is None else "macro"
        functions[name] = replace(typed, name=name, symbol=name, location=macro.location, home=home)
    for name, macro in source.macros.items():
        if macro.parameters and macro.location.path in source.bound:
            if name not in functions and (target := _forwarded_to(macro, header)):
                forwards[name] = target
    return replace(
        header,
        functions=functions,
        renames=forwards,
        forwards=frozenset(forwards),
        skipped=tuple(skipped),
    )


def _member(header: ir.Header, record: ir.Record, path: str, probe: Probe) -> ir.Field | None:
    found = ir.Field("", ir.RecordType(record.key), 0)
    for step in _STEP.findall(path):
        match ir.resolve(found.type):
            case ir.RecordType(key=key):
                inner = next((f for f in header.records[key].fields if f.name == step), None)
                if inner is None:
                    return None
                found = replace(inner, offset=found.offset + inner.offset)
            case ir.Array(element=element, length=int(length)) if step.isdigit():
                if int(step) >= length:
                    return None
                found = ir.Field("", element, 0)
            case _:
                return None
    if "[" not in path:
        return found
    if "." in record.key:  # C has no name for it
        return None
    try:  # only the compiler knows the size of an element
        offset = probe.number(f"__builtin_offsetof({record.key}, {path})")
    except Unanswered:
        return None
    return replace(found, offset=offset)


def alias_members(header: ir.Header, source: Source, probe: Probe) -> ir.Header:
    """With `#define st_atime st_atim.tv_sec`, C code sees a field of that name."""
    paths: dict[str, list[tuple[str, str]]] = {}
    for name, macro in source.macros.items():
        if macro.parameters is None and _PATH.fullmatch(path := macro.body.strip()):
            paths.setdefault(_STEP.findall(path)[0], []).append((name, path))
    records = dict(header.records)
    for key, record in header.records.items():
        own = {field.name for field in record.fields}
        named = (pair for field in record.fields for pair in paths.get(field.name, ()))
        found = ((n, _member(header, record, path, probe)) for n, path in named if n not in own)
        if aliases := tuple(replace(field, name=name) for name, field in found if field):
            records[key] = replace(record, aliases=aliases)
    return replace(header, records=records)
