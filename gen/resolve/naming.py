"""Gives every enum, record, constant and function its name in the Pythonic layer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from .. import ir
from ..identifiers import escaped, is_name, outermost, shared_words
from .findings import Fault, Finding, Misfit, RawOnly
from .source import Source

Owners: TypeAlias = Mapping[str, str]  # each name of the Pythonic module -> what it is in C


class Claims:
    """The names that one pass adds to those taken before it."""

    def __init__(self, earlier: Owners) -> None:
        self.owners = dict(earlier)
        self.findings: list[Finding] = []

    def is_free(self, name: str, c_name: str) -> bool:
        return is_name(name) and self.owners.get(name, c_name) == c_name

    def take(self, name: str, c_name: str) -> bool:
        if self.is_free(name, c_name):
            self.owners[name] = c_name
            return True
        reason = f"its name, {name}, is taken by {self.owners.get(name)}"
        if not is_name(name):
            reason = "it has no Python name"
        self.findings.append(RawOnly(c_name, reason))
        advice = f"{c_name}: {reason}; give it one under [rename]"
        self.findings.append(Misfit(advice, ("rename", c_name), c_name))
        return False


@dataclass(frozen=True)
class TypeNames:
    classes: Mapping[str, str]  # by the IR's key
    members: Mapping[str, tuple[str, str]]  # enumerator -> its enum's key, its name
    aliases: Mapping[str, str]
    owners: Owners
    findings: tuple[Finding, ...]


def name_types(source: Source) -> TypeNames:
    """C++'s classes have the first choice."""
    first = _name_cxx_types(source)
    if source.spec.cxx and not source.header.has_c:
        return first
    claims, words, classes = Claims(first.owners), source.words, dict(first.classes)

    def order(key: str) -> tuple[object, ...]:
        """Outer records first, since an unnamed member's type is called after them."""
        names = source.c_names[key]
        is_exact = bool(names) and source.renamed(words.capitalized(names[0]), *names) in names
        return key.count("."), key in source.header.minor, not is_exact

    for key in sorted(source.c_names, key=order):
        if key in classes or not (key in source.enums or source.is_complete(ir.RecordType(key))):
            continue
        names = source.c_names[key]
        if source.is_status(key):
            name = "Status"
        elif names:
            name = source.renamed(words.capitalized(names[0]), *names)
            name += "Storage" if any(map(source.is_callers_storage, names)) else ""
        else:
            outer, *path = key.split(".")
            name = classes.get(outer) or words.capitalized(outer)
            name += "".join(w[0].upper() + w[1:] for p in path for w in words.split(p))
        # One that has no name in C either is not worth a line of the report.
        if not ((names or claims.is_free(name, key)) and claims.take(name, key)):
            name = escaped("_" + re.sub(r"\W", "_", key, flags=re.ASCII), claims.owners)
            claims.owners[name] = key
        classes[key] = name
    members = dict(first.members)
    for key, enum in ((k, each) for k, each in source.enums.items() if k not in first.classes):
        taken: set[str] = set()
        named = dict(_member_names(source, enum))
        # Of two that want one name, it goes to the one that is spelled so in C.
        for member, name in sorted(named.items(), key=lambda pair: not pair[0].endswith(pair[1])):
            if name in taken or not is_name(name) or name[0] == "_" or name == "mro":
                claims.findings.append(RawOnly(member, f"its name, {name}, is not free"))
                advice = f"{member} needs a name of its own under [rename]"
                claims.findings.append(Misfit(advice, ("rename", member), member))
            else:
                taken.add(name)
                members[member] = key, name
        members |= {each: members.pop(each) for each in named if each in members}  # in C's order
    findings = *first.findings, *claims.findings, *_entries(source)
    return TypeNames(classes, members, first.aliases, claims.owners, findings)


def _name_cxx_types(source: Source) -> TypeNames:
    header, claims = source.header, Claims({})
    classes: dict[str, str] = {}
    aliases = {}
    for name in source.spec.cxx.types if source.spec.cxx else ():
        key = getattr(header.typedefs[name].type, "key", "")
        claims.take(source.identifier(name, "cxx", "types", name), key)
        if classes.setdefault(key, name) != name:
            aliases[name] = classes[key]
    keys = [
        k for k in (*header.records, *source.enums) if k in header.cxx_keys and k not in classes
    ]
    outranked = _outranked(source, keys, classes)
    for key in keys:
        outer, _, last = ir.as_scope(key).rpartition("::")
        if last.endswith(")"):  # it has no name, so it is called after its field
            last = next(_fields_of_type(header, key), "Unnamed")
        elif outer not in classes:
            last = ir.as_scope(key) if key in outranked else _unqualified(key)
        name = classes.get(outer, "") + _capitalized(last)
        classes[key] = name = escaped(escaped(name), claims.owners)
        claims.owners[name] = key
    members = {}
    for key, enum in source.enums.items():
        for qualified, _ in enum.members if key in classes else ():
            if is_name(name := qualified.rpartition("::")[2]) and name[0] != "_":
                members[qualified] = key, escaped(name, ("mro",))
    return TypeNames(classes, members, aliases, claims.owners, tuple(claims.findings))


def _unqualified(key: str) -> str:
    return re.sub(r"\w+::", "", ir.as_scope(key))


def _capitalized(text: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", text.removesuffix("_t"))
    return "".join(word[0].upper() + word[1:] for word in words)


def _outranked(source: Source, keys: list[str], named: Mapping[str, str]) -> set[str]:
    """The C++ types that need their namespaces in their names, as others are called the same."""
    header, earlier = source.header, set(named)
    rivals: dict[str, dict[str, tuple[str, ...]]] = {}
    for key in keys:
        outer = ir.as_scope(key).rpartition("::")[0]
        if outer not in earlier:
            scope = tuple(filter(None, outer.split("::")))
            rivals.setdefault(_capitalized(_unqualified(key)), {})[key] = scope
        earlier.add(key)
    for name, typedef in header.typedefs.items():  # which include the tags of C's types
        meant = getattr(ir.resolve(typedef.type), "key", name)
        if (others := rivals.get(_capitalized(name))) and name not in named.values():
            others[meant] = ()
    return {k for each in rivals.values() for k in each if each[k] != outermost([*each.values()])}


def _fields_of_type(header: ir.Header, key: str) -> Iterator[str]:
    for record in header.records.values():
        for field in record.fields:
            if any(getattr(part, "key", "") == key for part in ir.walk(field.type)):
                yield field.name


def _dropped_words(source: Source, enum: ir.Enum) -> list[str]:
    split, names = source.words.upper, source.c_names[enum.key]
    for name in names:
        if name in source.spec.enums:
            return split(source.spec.enums[name])
    words = [split(member) for member, _ in enum.members]
    if len(words) == 1 and names:  # it shares words only with the name of its enum
        own = split(source.words.unprefixed(enum.members[0][0]))
        start = words[0][: len(words[0]) - len(own)]
        words.append(start + split(source.words.capitalized(names[0])))
    return words[0][: shared_words(words)]


def _member_names(source: Source, enum: ir.Enum) -> Iterator[tuple[str, str]]:
    prefix = _dropped_words(source, enum)
    for member, _ in enum.members:
        if member in source.spec.rename:
            yield member, source.identifier(source.spec.rename[member], "rename", member)
            continue
        parts, start = source.words.upper(member), len(prefix)
        if parts[:start] != prefix:
            parts, start = source.words.upper(source.words.unprefixed(member)), 0
        while start and not "".join(parts[start:])[:1].isalpha():
            start -= 1
        yield member, "_".join(parts[start:])


def _entries(source: Source) -> Iterator[Finding]:
    """Of the spec's tables that are keyed by C names."""
    known, spec = source.declared, source.spec
    for table, entries in (("rename", spec.rename), ("enums", spec.enums)):
        yield from (source.unmatched(n, known, (table, n)) for n in entries if n not in known)
    for name in (name for name in spec.elements if name not in known):
        yield source.unmatched(name, known, ("elements", name))
    for position, name in enumerate(spec.types):
        if name not in known:
            yield source.unmatched(name, known, ("types", position))
    enums = {name: enum for key, enum in source.enums.items() for name in source.c_names[key]}
    for name, text in spec.enums.items():
        prefix, keys = source.words.upper(text), ("enums", name)
        if name in enums:
            starts = (source.words.upper(each)[: len(prefix)] for each, _ in enums[name].members)
            if prefix not in starts:
                yield Fault(f"no member of {name} starts with the words {text}", keys, True)
        elif name in known:
            yield Fault(f"{name} is not an enum", keys)


def name_functions(source: Source) -> Mapping[str, str]:
    return {
        c_name: function_name(source, source.plain.get(c_name, c_name), c_name)
        for c_name in source.header.functions
    }


def function_name(source: Source, *c_names: str) -> str:
    return source.renamed("_".join(source.words.lower(c_names[0])), *c_names)


def precedence(source: Source, c_name: str, name: str) -> tuple[bool, ...]:
    """Of declarations that want one name, the least gets it."""
    spellings = c_name, source.plain.get(c_name, c_name)
    is_renamed = any(each in source.spec.rename for each in spellings)
    is_inexact = not any(each.endswith(name) for each in spellings)
    return c_name in source.header.minor, not is_renamed, name not in spellings, is_inexact


def rightful_owner(source: Source, c_name: str, name: str) -> str:
    """The other function that is called exactly `name` in C, and has no other name here."""
    other, own = source.function(name), source.function(c_name)
    if other is None or other is own or name in source.header.minor:
        return ""
    spellings = c_name, source.plain.get(c_name, c_name), name, other.name
    return "" if any(each in source.spec.rename for each in spellings) else name


@dataclass(frozen=True)
class Constants:
    values: Mapping[str, object]
    images: Mapping[str, str]  # their C names
    owners: Owners
    findings: tuple[Finding, ...]


def name_constants(source: Source, members: Mapping[str, object], owners: Owners) -> Constants:
    header, claims = source.header, Claims(owners)
    loose = {name: value for enum in header.enums if not enum.key for name, value in enum.members}
    values = loose | {name: constant.value for name, constant in header.constants.items()}
    names = {
        c_name: source.renamed(
            "_".join(source.words.upper(source.words.unprefixed(c_name))), c_name
        )
        for c_name in (*values, *header.images)
        if c_name[0] != "_" and is_name(c_name) and c_name not in members
    }
    for c_name in sorted(names, key=lambda c_name: precedence(source, c_name, names[c_name])):
        if not claims.take(names[c_name], c_name):
            del names[c_name]
    return Constants(
        {name: values[c_name] for c_name, name in names.items() if c_name in values},
        {name: c_name for c_name, name in names.items() if c_name not in values},
        claims.owners,
        tuple(claims.findings),
    )
