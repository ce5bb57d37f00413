"""Typed classes for a descriptor that comes in many kinds, each configured through attributes."""

import re
from os.path import commonprefix

from .. import model
from ..spec import Kind, Kinds
from .classes import extra
from .context import Context, Unbindable
from .expressions import Mismatch
from .module import annotation_names, hints
from .values import attribute_type
from .words import escaped

_SELF = model.Parameter("self")
# Types between `|`, a kind in brackets for a descriptor, `[]` for each level of sequence,
# then `read` if it cannot be set, or `ask` if it is a question about another descriptor.
_ENTRY = re.compile(r"([\w|]+)(?:\((\w+)\))?((?:\[\]){0,2})( read| ask)?", re.ASCII)


def _attribute(
    context: Context, kinds: Kinds, c_name: str, text: str
) -> tuple[tuple[object, ...], str, str, bool]:
    """Its row for the run time, what it takes and gives, and whether it can be set."""
    types = context.spec.attributes.get(kinds.types, {})
    found = _ENTRY.fullmatch(text)
    tags = [kinds.type_prefix + each for each in found[1].split("|")] if found else []
    if not found or not all(tag in types and tag in context.values for tag in tags):
        raise Mismatch(f"{text!r} is no type in the table of {kinds.types}")
    kind, depth = found[2] or "", len(found[3]) // 2
    known = {each.name for name, each in kinds.classes.items() if name in context.values}
    if kind not in {"", kinds.base.partition(".")[2], *known}:
        raise Mismatch(f"no kind is called {kind}")
    values = [attribute_type(context, types[tag])[1] for tag in tags]
    takes = " | ".join(dict.fromkeys(kind if v.handle and kind else v.takes for v in values))
    gives = " | ".join(dict.fromkeys(kind if v.handle and kind else v.gives for v in values))
    if values[0].code == "char":
        takes, gives = "str | bytes", "bytes"
    elif depth == 2:
        takes, gives = "Sequence[Sequence[int]]", "tuple[Sequence[int], ...]"
    elif depth:
        takes, gives = f"Sequence[{takes}]", f"tuple[{gives}, ...]"
    row = context.values[c_name], tuple(context.values[tag] for tag in tags), depth, kind
    return row, takes, gives + " | None" * (not depth), not found[4]


def _class(context: Context, kinds: Kinds, c_name: str, kind: Kind) -> model.Class:
    keys = "kinds", c_name
    base = context.identifier(kind.base or kinds.base.partition(".")[2], *keys)
    cls = model.Class(context.identifier(kind.name, *keys), base, f"C's `{c_name}`.")
    rows: dict[str, object] = {}
    parameters = []
    for suffix, text in kind.attributes.items():
        attribute = suffix if suffix in context.values else kind.prefix + suffix
        if attribute not in context.values:
            context.unmatched(attribute, context.values, *keys)
            continue
        shared = commonprefix([attribute, kind.prefix]).rpartition("_")[0]
        name = escaped(attribute.removeprefix(shared).lstrip("_").lower())
        try:
            rows[name], takes, gives, settable = _attribute(context, kinds, attribute, text)
        except Unbindable as reason:
            context.problem(f"{attribute}: {reason}", *keys, suffix)
            continue
        parameters += [model.Parameter(name, f"{takes} | None", "None", True)] * settable
        doc = (f"`{attribute}`.",)
        if text.endswith(" ask"):
            asked = _SELF, model.Parameter("other", takes)
            body = (f'return self._answer("{name}", other)',)
            cls.methods.append(model.Function(name, asked, "bool", doc, body))
            continue
        body = (f'return self._get("{name}")',)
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
        sorted({cls.base for cls in classes} - {base}),
        classes,
        hints(used),
    )
    if context.claim(module.name, "the spec's kinds"):
        context.library.submodule = module
