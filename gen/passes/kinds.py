"""Typed classes for a descriptor that comes in many kinds, each configured through attributes."""

import re

from .. import model
from ..spec import Kind, Kinds
from .classes import extra
from .context import Context, Unbindable
from .expressions import Mismatch
from .module import annotation_names, hints
from .values import attribute_type
from .words import escaped

_SELF = model.Parameter("self")
# `TYPE`, `TYPE[]` for several, `TYPE(Kind)` for a descriptor; `read` after it if it cannot be set.
_ENTRY = re.compile(r"(\w+)(?:\(([\w |]+)\))?(\[\])?( read)?", re.ASCII)


def _attribute(
    context: Context, kinds: Kinds, c_name: str, text: str
) -> tuple[tuple[object, ...], str, str, bool]:
    """Its row for the run time, what it takes and gives, and whether it can be set."""
    types = context.spec.attributes.get(kinds.types, {})
    found = _ENTRY.fullmatch(text)
    tags = [tag for tag in types if found and tag.endswith(f"_TYPE_{found[1]}") or tag == text]
    if not found or not tags or min(tags, key=len) not in context.values:
        raise Mismatch(f"{text!r} is no type in the table of {kinds.types}")
    tag, many = min(tags, key=len), bool(found[3])
    code, value = attribute_type(context, types[tag])
    takes, gives = value.takes, value.gives
    classes = tuple(name.strip() for name in found[2].split("|")) if found[2] else ()
    base = kinds.base.partition(".")[2]
    known = {base} | {k.name for c, k in kinds.classes.items() if c in context.values}
    if not known.issuperset(classes):
        raise Mismatch(f"no kind is called {found[2]}")
    if classes:
        takes = gives = " | ".join(classes)
    if many and code == "char":
        takes, gives = "str | bytes", "bytes"
    elif many:
        takes, gives = f"Sequence[{takes}]", f"tuple[{gives}, ...]"
    row = context.values[c_name], context.values[tag], many, classes[0] if classes else ""
    return row, takes, gives + " | None" * (not many), not found[4]


def _class(context: Context, kinds: Kinds, c_name: str, kind: Kind) -> model.Class:
    keys = "kinds", c_name
    base = kinds.base.partition(".")[2]
    cls = model.Class(context.identifier(kind.name, *keys), base, f"C's `{c_name}`.")
    rows, parameters = {}, []
    for suffix, text in kind.attributes.items():
        attribute = suffix if suffix in context.values else kind.prefix + suffix
        if attribute not in context.values:
            context.unmatched(attribute, context.values, *keys)
            continue
        name = context.renamed("_".join(context.words.upper(suffix)).lower(), attribute)
        name = escaped(name, rows)
        try:
            rows[name], takes, gives, settable = _attribute(context, kinds, attribute, text)
        except Unbindable as reason:
            context.problem(f"{attribute}: {reason}", *keys, suffix)
            continue
        parameters += [model.Parameter(name, f"{takes} | None", "None", True)] * settable
        body = (f'return self._get("{name}")',)
        doc = (f"`{attribute}`.",)
        cls.methods.append(model.Function(name, (_SELF,), gives, doc, body, ("property",)))
    cls.attributes = [f"_kind = {context.values[c_name]}", f"_attributes = {rows!a}"]
    body = (f"self._configure({', '.join(f'{p.name}={p.name}' for p in parameters)})",)
    doc = ("Set the attributes that are not None, and finalize.",)
    cls.methods.insert(0, model.Function("__init__", (_SELF, *parameters), "None", doc, body))
    return cls


def build_kinds(context: Context) -> None:
    if (kinds := context.spec.kinds) is None:
        return
    source, _, base = extra(context, kinds.base, "kinds").partition(".")
    context.library.standalone.append(source[1:])
    classes = []
    for c_name, kind in kinds.classes.items():
        if c_name in context.values:
            classes.append(_class(context, kinds, c_name, kind))
        else:
            context.unmatched(c_name, context.values, "kinds")
    used = annotation_names([method for cls in classes for method in cls.methods])
    exports = [base, *(context.identifier(name, "kinds", "exports") for name in kinds.exports)]
    own = {cls.name for cls in classes}
    module = model.Submodule(
        context.identifier(kinds.module, "kinds"),
        source,
        sorted(used.intersection(context.owners) - own),
        exports,
        classes,
        hints(used),
    )
    if context.claim(module.name, "the spec's kinds"):
        context.library.submodule = module
