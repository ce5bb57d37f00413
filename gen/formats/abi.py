"""The record of older headers' ABIs, which lets bindings run on those versions of their library.

A type is spelled without typedefs, and the key of a record or an enum in it stands in braces.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from .. import ir
from ..errors import InputError, about

FORMAT = 1
MAX_BYTES = 64 << 20
KEY = re.compile(r"\{([^{}]*)\}")

# What one declaration is, in each section.
_FORMS: dict[str, Any] = {
    "symbols": [str, [str]],  # its type, and the names of a function's parameters
    "records": [int, int, [[str, str, [int]]]],  # size, alignment; name, type, offset and bits
    "enums": str,  # its underlying type
    "enumerators": [str, int],  # its enum, and its value
}

Facts: TypeAlias = dict[str, dict[str, Any]]  # section -> name -> what it is
Versions: TypeAlias = Mapping[tuple[int, ...], Facts]


def spell(type_: ir.Type) -> str:
    match ir.resolve(type_):
        case ir.Pointer(target=target):
            return f"{spell(target)}*"
        case ir.Array(element=element, length=length):
            return f"{spell(element)}[{length or ''}]"
        case ir.Signature() as signature:
            result = spell(signature.result)
            parameters = [
                spell(ir.Array(ir.pointee(p.type) or p.type, p.length) if p.length else p.type)
                for p in signature.parameters
            ]
            return f"{result}({', '.join([*parameters, *(['...'] if signature.variadic else [])])})"
        case ir.RecordType(key=key) | ir.EnumType(key=key):
            return f"{{{key}}}"
        case ir.Scalar(kind=kind, size=size):
            return f"{kind}{8 * size}"
        case other:
            return ir.spell(other)


def facts_of(header: ir.Header) -> Facts:
    functions = (each for each in header.functions.values() if each.home == "library")
    enums = [each for each in header.enums if each.key]
    return {
        "symbols": {
            each.symbol: [spell(each.signature), each.signature.names] for each in functions
        }
        | {each.symbol: [spell(each.type), []] for each in header.variables.values()},
        "records": {
            key: [
                record.size,
                record.alignment,
                [[f.name, spell(f.type), [f.offset, *(f.bits or ())]] for f in record.fields],
            ]
            for key, record in header.records.items()
            if record.size is not None
        },
        "enums": {each.key: spell(each.underlying) for each in enums},
        "enumerators": {name: [e.key, value] for e in enums for name, value in e.members},
    }


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _fits(value: Any, form: Any) -> bool:
    if not isinstance(form, list) or not isinstance(value, list):
        return type(value) is form
    forms = form * len(value) if len(form) == 1 else form
    return len(value) == len(forms) and all(map(_fits, value, forms))


def load(path: Path) -> Versions:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise InputError(f"{path}:1: this cubindgen reads ABI records of format {FORMAT}")
        found: dict[str, Facts] = {each: {s: {} for s in _FORMS} for each in data["versions"]}
        for section, form in _FORMS.items():
            for name, variants in data[section].items():
                for versions, fact in variants.items():
                    if not _fits(fact, form):
                        raise ValueError(name)
                    for version in found if versions == "*" else versions.split():
                        found[version][section][name] = fact
        return {tuple(map(int, version.split("."))): facts for version, facts in found.items()}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InputError(f"{path}:{line}: not what `cubindgen record` writes") from None


def _variants(versions: Versions, section: str, name: str) -> dict[str, Any]:
    having: dict[str, list[str]] = {}
    for version in sorted(versions):
        if name in versions[version][section]:
            having.setdefault(json.dumps(versions[version][section][name]), []).append(
                dotted(version)
            )
    return {
        "*" if len(those) == len(versions) else " ".join(those): json.loads(fact)
        for fact, those in having.items()
    }


def save(path: Path, versions: Versions) -> None:
    """One line to a declaration, with each form that it has had and the versions that have it."""
    parts = [
        f'"format": {FORMAT}',
        f'"versions": {json.dumps(list(map(dotted, sorted(versions))))}',
    ]
    for section in _FORMS:
        names = sorted({name for facts in versions.values() for name in facts[section]})
        lines = (f"{json.dumps(n)}: {json.dumps(_variants(versions, section, n))}" for n in names)
        parts.append(f'"{section}": {{\n' + ",\n".join(lines) + "\n}")
    staged = path.with_name(f".{path.name}.cubindgen-new")
    try:
        with about(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")
            staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
