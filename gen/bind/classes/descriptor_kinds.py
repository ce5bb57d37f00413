"""Typed classes for a descriptor that comes in many kinds, each configured through attributes."""

import re
from os.path import commonprefix

from ...identifiers import escaped
from ...model import types
from ...model.classes import KindAttribute, KindClass, Submodule
from ...resolve.findings import Finding, Misfit, Mismatch, Unbindable
from ...resolve.naming import Claims, Owners
from ...resolve.types import Types
from ...spec.schema import Kind, Kinds
from ..extras import extra

# Types between `|`, a kind in brackets for a descriptor, `[]` for each level of sequence,
# then `read` if it cannot be set, or `ask` if it is a question about another descriptor.
_ENTRY = re.compile(r"([\w|]+)(?:\((\w+)\))?((?:\[\]){0,2})( read| ask)?", re.ASCII)


def _attribute(known: Types, kinds: Kinds, name: str, c_name: str, text: str) -> KindAttribute:
    values, table = known.source.values, known.source.spec.attributes.get(kinds.types, {})
    found = _ENTRY.fullmatch(text)
    tags = [kinds.type_prefix + each for each in found[1].split("|")] if found else []
    if not found or not all(tag in table and tag in values for tag in tags):
        raise Mismatch(f"{text!r} is no type in the table of {kinds.types}")
    kind = found[2] or ""
    present = {each.name for key, each in kinds.classes.items() if key in values}
    if kind not in {"", kinds.base.partition(".")[2], *present}:
        raise Mismatch(f"no kind is called {kind}")
    whole = (known.attribute(table[tag]).type for tag in tags)
    return KindAttribute(
        name,
        c_name,
        values[c_name],
        tuple(values[tag] for tag in tags),
        tuple(each.element if isinstance(each, types.Array) else each for each in whole),
        len(found[3]) // 2,
        kind,
        settable=not found[4],
        is_question=found[4] == " ask",
    )


def _class(known: Types, kinds: Kinds, c_name: str, kind: Kind) -> tuple[KindClass, list[Finding]]:
    source, keys = known.source, ("kinds", "classes", c_name)
    attributes = []
    findings: list[Finding] = []
    for suffix, text in kind.attributes.items():
        attribute = suffix if suffix in source.values else kind.prefix + suffix
        place = (*keys, "attributes", suffix)
        if attribute not in source.values:
            findings.append(source.unmatched(attribute, source.values, place))
            continue
        shared = commonprefix([attribute, kind.prefix]).rpartition("_")[0]
        name = escaped(attribute.removeprefix(shared).lstrip("_").lower())
        try:
            attributes.append(_attribute(known, kinds, name, attribute, text))
        except Unbindable as reason:
            findings.append(Misfit(f"{attribute}: {reason}", place))
    base = source.identifier(kind.base or kinds.base.partition(".")[2], *keys, "base")
    name = source.identifier(kind.name, *keys, "name")
    return KindClass(name, c_name, source.values[c_name], base, tuple(attributes)), findings


def build_kinds(known: Types, owners: Owners) -> tuple[Submodule | None, list[Finding]]:
    source, claims = known.source, Claims(owners)
    if (kinds := source.spec.kinds) is None:
        return None, []
    base, classes = extra(source, kinds.base, "kinds", "base"), []
    for c_name, kind in kinds.classes.items():
        if c_name in source.values:
            cls, findings = _class(known, kinds, c_name, kind)
            classes.append(cls)
            claims.findings += findings
        else:
            keys = "kinds", "classes", c_name
            claims.findings.append(source.unmatched(c_name, source.values, keys))
    exports = (base.name, *(source.identifier(name, "kinds", "exports") for name in kinds.exports))
    name = source.identifier(kinds.module, "kinds", "module")
    is_free = claims.take(name, "the spec's kinds")
    return Submodule(name, base, exports, tuple(classes)) if is_free else None, claims.findings
