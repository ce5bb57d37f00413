"""Keeps what the bound files declare, and the types from elsewhere that it needs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from ... import ir
from ...spec.globs import Globs
from .preprocess import Request

T = TypeVar("T", ir.Function, ir.Variable, ir.Constant)


def _names(header: ir.Header) -> set[str]:
    keys = (*header.records, *(enum.key for enum in header.enums))
    names = {*header.functions, *header.variables, *header.constants, *header.images}
    names.update(header.renames, header.typedefs, (each.name for each in header.skipped))
    names.update((each.name for each in header.kernels), (e.name for e in header.overloads))
    members = (name for enum in header.enums for name, _ in enum.members)
    return names.union(members, (key.rpartition(" ")[2] for key in keys))


class _Choice:
    def __init__(self, request: Request, header: ir.Header) -> None:
        self.allow, self.deny = Globs(" ".join(request.allow)), Globs(" ".join(request.deny))
        self.others: dict[str, list[str]] = {}
        for name, target in header.renames.items():
            self.others.setdefault(target, []).append(name)

    def __call__(self, *names: str) -> bool:
        """Whether a declaration with these names is wanted. Its other names count too."""
        every = [*names, *(other for name in names for other in self.others.get(name, ()))]
        return bool(self.allow.find(*every) or not self.allow.globs) and not self.deny.find(*every)


def _narrowed(header: ir.Header, is_wanted: _Choice, parts: frozenset[str]) -> ir.Header:
    def kept(declared: Mapping[str, T]) -> dict[str, T]:
        """The parts' declarations come last, so that they take no Python name from the rest."""
        ordered = sorted(declared.values(), key=lambda each: each.location.path in parts)
        return {each.name: each for each in ordered if is_wanted(each.name)}

    return replace(
        header,
        functions=kept(header.functions),
        variables=kept(header.variables),
        constants=kept(header.constants),
        images={name: each for name, each in header.images.items() if is_wanted(name)},
        kernels=tuple(each for each in header.kernels if each.instance or is_wanted(each.name)),
        overloads=tuple(e for e in header.overloads if e.callee[:2] != "::" or is_wanted(e.name)),
        renames={name: target for name, target in header.renames.items() if is_wanted(target)},
        skipped=tuple(each for each in header.skipped if is_wanted(each.name)),
    )


def _unmatched(header: ir.Header, request: Request) -> tuple[str, ...]:
    globs = " ".join((*request.allow, *request.deny, *request.shim)).split()
    names = _names(header) if globs else set()
    return tuple(glob for glob in globs if not Globs(glob).among(names))


def _minor(header: ir.Header, parts: frozenset[str]) -> frozenset[str]:
    """What format 1 of specs has no say in, so that it cannot make one of them wrong."""
    declared = (header.functions, header.constants, header.records, header.typedefs)
    names = {n for each in declared for n, one in each.items() if one.location.path in parts}
    for enum in (each for each in header.enums if each.location.path in parts):
        names.update(dict(enum.members), [enum.key])
    return header.minor.union(names, header.forwards, header.images)


def _declared_types(header: ir.Header, request: Request, is_wanted: _Choice) -> list[ir.Type]:
    """Those of what is bound, and those that the bound files themselves declare."""
    bound, typedefs, records = set(header.files), header.typedefs, header.records
    names = [n for n, each in typedefs.items() if each.location.path in bound and is_wanted(n)]
    names += [name for name in (*header.renames.values(), *request.types) if name in typedefs]
    keys = [
        key
        for key, record in records.items()
        if record.location.path in bound and is_wanted(key.rpartition(" ")[2].partition(".")[0])
    ]
    return [
        *(each.signature for each in header.functions.values()),
        *(each.signature for each in header.kernels),
        *(each.type for each in header.variables.values()),
        *(each.type for each in header.images.values()),
        *(ir.RecordType(key) if key in records else ir.EnumType(key) for key in header.cxx_keys),
        *(ir.Alias(name, ir.Void()) for name in names),
        *map(ir.RecordType, keys),
    ]


def _reachable(header: ir.Header, pending: list[ir.Type]) -> set[ir.Type | str]:
    """The records, enums and names of typedefs that those types are made of."""
    found: set[ir.Type | str] = set()
    while pending:
        match type_ := pending.pop():
            case ir.Alias(name=name):
                pending += [] if name in found else [header.typedefs[name].type]
                found.add(name)
            case ir.RecordType(key=key) if type_ not in found:
                record = header.records[key]
                pending += [field.type for field in record.fields]
                pending += [ir.RecordType(record.base)] if record.base else []
                found.add(type_)
            case ir.RecordType() | ir.EnumType():
                found.add(type_)
            case _:
                pending += ir.children(type_)
    return found


def _wanted_part(enum: ir.Enum, bound: set[str], is_wanted: _Choice) -> ir.Enum | None:
    """Of an enum that no declaration needs. One with a name is whole or absent."""
    tag = enum.key.rpartition(" ")[2]
    members = tuple(each for each in enum.members if is_wanted(tag, each[0]))
    if not members or enum.location.path not in bound:
        return None
    return enum if enum.key else replace(enum, members=members)


def select(header: ir.Header, request: Request, parts: frozenset[str]) -> ir.Header:
    unmatched, is_wanted = _unmatched(header, request), _Choice(request, header)
    header, bound = _narrowed(header, is_wanted, parts), set(header.files)
    needed = _reachable(header, _declared_types(header, request, is_wanted))
    enums = (
        each if ir.EnumType(each.key) in needed else _wanted_part(each, bound, is_wanted)
        for each in header.enums
    )
    return replace(
        header,
        records={key: r for key, r in header.records.items() if ir.RecordType(key) in needed},
        enums=tuple(filter(None, enums)),
        unmatched_globs=unmatched,
        minor=_minor(header, parts),
        # Every name of a needed record or enum is kept, so that its class is named alike
        # in each library that uses it.
        typedefs={
            name: typedef
            for name, typedef in header.typedefs.items()
            if name in needed
            or (isinstance(typedef.type, ir.RecordType | ir.EnumType) and typedef.type in needed)
        },
    )
