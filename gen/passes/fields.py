"""What a spec says of the pointers in records: the field that counts one, and its least size."""

from collections.abc import Mapping
from dataclasses import dataclass

from .. import ir
from ..spec.roles import Word, field_words
from .findings import Fault, Finding, Misfit, Unbindable
from .types import Types


@dataclass(frozen=True)
class Fields:
    """Each by the name of the record's class, and then by the path of the field."""

    counts: Mapping[str, Mapping[str, str]]
    sizes: Mapping[str, Mapping[str, Word]]
    names: Mapping[str, frozenset[str]]  # of all its fields
    findings: tuple[Finding, ...]


def _is_integer(type_: ir.Type, sizes: tuple[int, ...]) -> bool:
    found = ir.resolve(type_)
    return isinstance(found, ir.Scalar) and found.kind in ("int", "uint") and found.size in sizes


def _suits(types: Types, c_name: str, path: str, word: Word) -> bool:
    declared = types.named(f"{c_name}.{path}")
    target = ir.pointee(declared)
    if word.name == "bytes":
        return bool(target) or _is_integer(declared, (8,))
    if word.name != "length" or "." in path + word.argument:
        return False
    counter = types.named(f"{c_name}.{word.argument}")
    return bool(target and types.source.is_complete(target) and _is_integer(counter, (1, 2, 4, 8)))


def build_fields(types: Types) -> Fields:
    source, findings = types.source, list[Finding]()
    counts: dict[str, dict[str, str]] = {}
    sizes: dict[str, dict[str, Word]] = {}
    names = {}
    for c_name, path, word in field_words(source.spec, source.file):
        try:
            suits, record = _suits(types, c_name, path, word), ir.resolve(types.named(c_name))
        except Unbindable as reason:
            findings.append(Misfit(str(reason), word.keys))
            continue
        if not suits or not isinstance(record, ir.RecordType) or record.key not in types.classes:
            needs = "a pointer, and `bytes` or the `length` that an integer beside it has"
            findings.append(Fault(f"`{word}` has no effect on {path}; it needs {needs}", word.keys))
            continue
        name = types.classes[record.key]
        names[name] = frozenset(each.name for each in source.header.records[record.key].fields)
        if word.name == "bytes":
            sizes.setdefault(name, {})[path] = word
        else:
            counts.setdefault(name, {})[path] = word.argument
    return Fields(counts, sizes, names, tuple(findings))
