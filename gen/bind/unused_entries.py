"""Finds what a spec says to no effect, now that all of it has been put to use."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from ..errors import suggest
from ..model import types
from ..model.classes import Class, Recalled
from ..model.results import Wrapped
from ..parameters.words import needs
from ..parse.c.preprocess import is_named_by
from ..resolve.findings import Fault, Finding, RawOnly
from ..resolve.naming import Owners
from ..resolve.roles import Roles
from ..resolve.scope import Scope, unknown_element
from ..resolve.source import Source
from ..spec.globs import Globs
from ..spec.roles import RESULT, Word
from ..spec.schema import Spec
from .classes.handle_classes import INHERITED
from .functions.all_functions import Functions

_FOR_CXX = {"format", "header", "headers", "defines", "wheel", "site_includes", "library", "cxx"}
_FOR_CXX |= {"include", "pkg_config", "only", "allow", "deny"}


def unused_words(source: Source, roles: Roles, functions: Functions) -> Iterator[Fault]:
    """An exception's word must count wherever it is given, and a pattern's word somewhere."""
    taken = {word for bound in functions.bound.values() for word in bound.taken}
    faults: dict[Word, Fault] = {}
    reported: set[Word] = set()
    for c_name, bound in functions.bound.items():
        yield from (dataclasses.replace(each, about=c_name) for each in bound.faults)
        for word, place in bound.left:
            if word.keys and (word.is_exception or word not in taken):
                text = f"{c_name}: `{word}` has no effect on {place}{needs(word)}"
                about = c_name if word.is_exception or source.pinned else ""
                yield Fault(text, word.keys, not word.is_exception, about)
                reported.add(word)
    reasons = {each.name: each.reason for each in functions.findings if isinstance(each, RawOnly)}
    for c_name in (name for name in roles.of if name not in functions.bound):
        for name, role in roles.of[c_name].items():
            for word in role.words.values():
                if (name, word.name) == (RESULT, "raw"):
                    taken.add(word)
                elif word.keys and word not in taken:
                    why = reasons.get(c_name, "it cannot be called")
                    text = f"{c_name}: `{word}` has no effect, since it is not Pythonic: {why}"
                    faults.setdefault(word, Fault(text, word.keys, True))
    for word in (word for role in roles.applied for word in role.words.values()):
        if word not in taken:
            text = f"`{word}` has no effect, since later rules replace it wherever it applies"
            faults.setdefault(word, Fault(text, word.keys, True))
    for _, _, role in roles.callbacks:
        for word in (word for word in role.words.values() if word not in taken):
            text = f"`{word}` has no effect: no Pythonic function takes a callback {role.keys[1]}"
            faults.setdefault(word, Fault(f"{text} that has {role.keys[2]}", word.keys, True))
    yield from (fault for word, fault in faults.items() if word not in reported)


def once_each(faults: Sequence[Fault]) -> list[Fault]:
    """A rule's word that fails alike in many functions is reported for the first."""
    first: dict[object, Fault] = {}
    for each in faults:
        first.setdefault((each.keys, each.text.removeprefix(each.about).partition(" on ")[0]), each)
    return [*first.values()]


def missing_members(
    scope: Scope, functions: Functions, classes: Sequence[Class]
) -> Iterator[Fault]:
    """Properties that an expression reads or `remember` fills, and that no class has."""
    records = scope.types.source.header.records
    known: dict[types.Type, set[str]] = {
        types.Record(name): {field.name for field in records[key].fields} | {"SIZEOF", "ALIGNOF"}
        for key, name in scope.types.classes.items()
        if key in records
    }
    recalled = set()
    for cls in classes:
        recalled |= {each.name for each in cls.properties if isinstance(each, Recalled)}
        if not cls.base:
            names = (each.name for each in cls.properties)
            known[types.Handle(cls.name, cls.is_stream)] = {*INHERITED, *names}
    based = {types.Handle(cls.name, cls.is_stream) for cls in classes if cls.base}
    for c_name, bound in functions.bound.items():
        for owner, name, keys in bound.properties:
            if owner in known and not known[owner] & {name, name.removesuffix("_")}:
                cls_name, hint = getattr(owner, "name", ""), suggest(name, known[owner])
                yield Fault(
                    f"{c_name}: {cls_name} has no property {name}{hint}", keys, about=c_name
                )
        made = (each.made_by for each in getattr(bound.function, "results", ()))
        handles = [*bound.declared.values(), *(e.of for e in made if isinstance(e, Wrapped))]
        for name, word in bound.remembered.items():
            is_for_base = based.intersection(handles)
            if word in bound.taken and name not in recalled and not is_for_base:
                text = f"{c_name}: `{word}` makes a property only in a class's Create function"
                yield Fault(text, word.keys, about=c_name)


def _mentioned(spec: Spec) -> set[str]:
    """The names in the spec's expressions."""
    texts = [pattern.role for pattern in spec.patterns]
    texts += [
        role
        for entries in (*spec.functions.values(), *spec.fields.values(), *spec.callbacks.values())
        for role in entries.values()
    ]
    texts += [
        *spec.expressions.values(),
        *spec.dispatch.values(),
        *spec.status.explain,
        spec.status.clear,
    ]
    return set(re.findall(r"\w+", " ".join([*texts, spec.library.loaded_version])))


def _unused_names(source: Source) -> Iterator[Finding]:
    header, names = source.header, source.spec.names
    parameters = {name for f in header.functions.values() for name in f.signature.names}
    for name in (name for name in source.spec.parameters if name not in parameters):
        yield source.unmatched(name, parameters, ("parameters", name))
    if not (names.prefixes or names.words or names.marks):
        return
    everything = " " + " ".join(source.declared | parameters)
    split = [words for name in parameters if len(words := source.words.split(name)) > 1]
    marks = {words[0] for words in split} | {f"_{words[-1]}" for words in split}
    for key, entries, is_used in (
        ("prefixes", names.prefixes, lambda prefix: f" {prefix}" in everything),
        ("words", names.words, everything.__contains__),
        ("marks", names.marks, marks.__contains__),
    ):
        for position, entry in enumerate(entries):
            if not is_used(entry):
                yield Fault(f"names.{key}: no name has {entry}", ("names", key, position), True)


def _unmatched_globs(source: Source) -> Iterator[Finding]:
    for key in ("allow", "deny", "shim"):
        for position, globs in enumerate(getattr(source.spec, key)):
            for glob in set(globs.split()).intersection(source.header.unmatched_globs):
                if glob in source.file.text or any(glob in f.text for f in source.file.included):
                    yield source.unmatched(glob, source.declared, (key, position))
    for position, globs in enumerate(source.spec.shim):
        functions = [
            source.header.functions[n] for n in Globs(globs).among(source.header.functions)
        ]
        if functions and all(each.home == "library" for each in functions):
            yield Fault(f"shim: {globs} needs none, since the library has it", ("shim", position))


def unused(scope: Scope, functions: Functions, owners: Owners) -> Iterator[Finding]:
    source, spec = scope.types.source, scope.types.source.spec
    yield from _unused_names(source)
    given = {*owners, *scope.functions.values(), *(n for _, n in scope.types.members.values())}
    for c_name, name in spec.rename.items():
        if name not in given:
            yield Fault(f"{c_name} has no Python name to change", ("rename", c_name), True)
    for name, element in spec.elements.items():
        if complaint := unknown_element(element):
            yield Fault(complaint, ("elements", name))
    for position, glob in enumerate(spec.only):
        if not any(is_named_by(glob, path) for path in source.header.files):
            yield Fault(f"only: no header is called {glob}", ("only", position), True)
    yield from _unmatched_globs(source)
    mentioned = _mentioned(spec)
    # A hand-written base may read any table.
    has_base = spec.kinds or spec.exports or any(handle.base for handle in spec.handles.values())
    for table, entries in (("expressions", spec.expressions), ("tables", spec.tables)):
        for name in (name for name in entries if name not in mentioned):
            if table == "expressions" or not has_base:
                yield Fault(f"no expression uses {name}", (table, name))
    tables = {table for bound in functions.bound.values() for table in bound.tables}
    for key, table in scope.tables.attributes.items():
        for name in set(source.c_names.get(key, [key])) & spec.attributes.keys():
            if table not in tables and name != (spec.kinds and spec.kinds.types):
                yield Fault(f"no `attribute` role is keyed by a {name}", ("attributes", name), True)


def unused_for_cxx(spec: Spec) -> Iterator[Fault]:
    blank = Spec(spec.format)
    for key in (field.name for field in dataclasses.fields(spec) if field.name not in _FOR_CXX):
        if getattr(spec, key) != getattr(blank, key):
            yield Fault(f"`{key}` has no effect beside [cxx]", (key,))
    for key, value in vars(spec.library).items():
        if value and key != "install":
            yield Fault(f"library.{key} has no effect beside [cxx]", ("library", key))
