"""Proves which functions can be called on each older version of the library that is recorded."""

import re
from collections.abc import Iterator, Mapping

from .. import ir
from ..formats import abi
from ..model.library import AttributeType, Form, Older, Raw
from ..resolve.findings import Fault, Finding
from ..resolve.source import Source
from ..resolve.tables import Tables
from ..spec.globs import Globs

_VERSION_MARK = re.compile(r"_v\d+$")


class _Comparison:
    """Of our declarations with those of one older version. A reason is empty where they agree."""

    def __init__(self, source: Source, ours: abi.Facts, theirs: abi.Facts, tables: Tables) -> None:
        self.source, self.ours, self.theirs = source, ours, theirs
        self.is_unused = Globs(" ".join(source.spec.older.unused)).find
        self.by_value = _passed_by_value(source.header)
        self.enums = [self._members(facts) for facts in (ours, theirs)]
        self.may_be_shorter = {
            key for key, names in source.c_names.items() if {*names} & {*source.spec.older.single}
        }
        # What a function takes through `void *`, by the enum that chooses it.
        self.chosen_by = {
            key: {
                name
                for row in tables.rows[table]
                if isinstance(row.value, AttributeType) and row.value.declared
                for name in abi.KEY.findall(abi.spell(row.value.declared))
            }
            for key, table in tables.attributes.items()
        }
        self.known: dict[tuple[str, str], tuple[str, list[tuple[str, str]]]] = {}

    def _members(self, facts: abi.Facts) -> dict[str, dict[str, int]]:
        members: dict[str, dict[str, int]] = {key: {} for key in facts["enums"]}
        for name, (key, value) in facts["enumerators"].items():
            if not self.is_unused(name):
                members.setdefault(key, {})[name] = value
        return members

    def _enum(self, key: str, other: str) -> str:
        if self.ours["enums"][key] != self.theirs["enums"].get(other):
            return f"{key} is of another type there"
        here, there = self.enums[0][key], self.enums[1][other]
        kept = {value for name, value in there.items() if name in here}
        dropped = {value: name for name, value in there.items() if value not in kept}
        for name, value in here.items():
            if there.get(name, value) != value:
                return f"{name} is {there[name]} there, and {value} here"
            if name not in there and value in dropped:
                return f"{value} is {dropped[value]} there, and {name} here"
        return ""

    def _record(self, key: str, other: str, pairs: list[tuple[str, str]]) -> str:
        (size, alignment, fields), found = self.ours["records"][key], self.theirs["records"][other]
        is_exact = key in self.by_value  # every member has a say in the registers that carry it
        may_be_shorter = key in self.may_be_shorter and not is_exact
        if size != found[0] and not (size > found[0] and may_be_shorter):
            return f"{key} has {found[0]} bytes there, and {size} here"
        if alignment < found[1]:
            return f"{key} is aligned to {found[1]} bytes there, and to {alignment} here"
        here, there = (
            {
                name: (type_, place)
                for name, type_, place in each
                if is_exact or not self.is_unused(name)
            }
            for each in (fields, found[2])
        )
        places = [place for name, (_, place) in here.items() if name in there]
        for name in here | there:
            if name not in here:
                return f"{key} has the field {name} there, and not here"
            if name not in there:
                # A new member of a union is chosen by a new enumerator, which the library refuses.
                if is_exact or here[name][1] not in places:
                    return f"{key} lacks the field {name} there"
            elif here[name][1] != there[name][1] or not _alike(
                here[name][0], there[name][0], pairs
            ):
                return f"the field {name} of {key} has another place or type there"
        return ""

    def _declaration(self, key: str, other: str) -> tuple[str, list[tuple[str, str]]]:
        """The reason in that type itself, and the pairs of types that it leads to."""
        pairs: list[tuple[str, str]] = []
        if key in self.ours["enums"]:
            known = self.theirs["enums"].keys() | self.theirs["records"].keys()
            pairs += [(each, each) for each in sorted(self.chosen_by.get(key, set()) & known)]
            return self._enum(key, other), pairs
        if key in self.ours["records"] and other in self.theirs["records"]:
            return self._record(key, other, pairs), pairs
        is_opaque = key == other and key not in self.ours["records"]
        return "" if is_opaque else f"{key} is {other} there, which is not the same", pairs

    def _reached(self, pairs: list[tuple[str, str]]) -> str:
        for pair in pairs:
            if pair not in self.known:
                self.known[pair] = self._declaration(*pair)
            reason, further = self.known[pair]
            if reason:
                return reason
            pairs += [each for each in dict.fromkeys(further) if each not in pairs]
        return ""

    def _symbol(self, type_: str, names: list[str], other: str) -> str:
        found, their_names = self.theirs["symbols"][other]
        if len(names) != len(their_names):
            return f"its parameters there are ({', '.join(their_names)})"
        if not _alike(type_, found, pairs := list[tuple[str, str]]()):
            return f"its type there is {abi.KEY.sub(lambda key: key[1], found)}"
        if any(a != b and a in their_names for a, b in zip(names, their_names, strict=True)):
            return f"its parameters there are in the order {', '.join(their_names)}"
        return self._reached(pairs)

    def _form(self, function: ir.Function, other: str) -> Form:
        """The other function may lack some pointers, and so serve where they are NULL."""
        signature, theirs = function.signature, self.theirs["symbols"][other][1]
        lacking = {
            position: name
            for position, name in enumerate(signature.names)
            if len(theirs) < len(signature.names)
            and name not in theirs
            and ir.pointee(signature.parameters[position].type)
        }
        kept = tuple(p for i, p in enumerate(signature.parameters) if i not in lacking)
        shorter = ir.Signature(signature.result, kept, signature.variadic)
        reason = self._symbol(abi.spell(shorter), shorter.names, other)
        return Form(reason) if reason else Form("", other, tuple(lacking.items()))

    def form(self, symbol: str, function: ir.Function | None, others: list[str]) -> Form | None:
        """None if that symbol can be called as it is."""
        (type_, names), declared = self.ours["symbols"][symbol], self.theirs["symbols"]
        if symbol in declared and not self._symbol(type_, names, symbol):
            return None
        found = (each for globs in others for each in Globs(globs).among(declared))
        if tried := [self._form(function, each) for each in found if function]:
            return min(tried, key=lambda form: bool(form.reason))
        if symbol in declared:
            return Form(self._symbol(type_, names, symbol))
        stem = _VERSION_MARK.sub("", symbol)
        if other := next((each for each in (f"{stem}_v2", stem) if each in declared), ""):
            reason = self._symbol(type_, names, other)
            return Form(
                f"it has {other} instead, and {reason}" if reason else f"it has {other} instead"
            )
        return Form("its headers do not declare it")


def _passed_by_value(header: ir.Header) -> set[str]:
    """The keys of records that a function or a callback takes or returns, and of their members."""
    roots = [each.signature for each in header.functions.values()]
    stored = [each.type for record in header.records.values() for each in record.fields]
    stored += [each.type for each in header.variables.values()]
    parts = (part for root in (*roots, *stored) for part in ir.walk(root))
    pending = [each for p in parts if isinstance(p, ir.Signature) for each in ir.children(p)]
    found = set()
    while pending:
        match ir.resolve(pending.pop()):
            case ir.Array(element=element):
                pending.append(element)
            case ir.RecordType(key=key) if key not in found:
                found.add(key)
                pending += [each.type for each in header.records[key].fields]
    return found


def _alike(ours: str, theirs: str, pairs: list[tuple[str, str]]) -> bool:
    """Whether two types agree if their records and enums do, which are added to `pairs`."""
    pairs += zip(abi.KEY.findall(ours), abi.KEY.findall(theirs), strict=False)
    return abi.KEY.sub("@", ours) == abi.KEY.sub("@", theirs)


def _check(source: Source, older: Older) -> Iterator[Finding]:
    spec = source.spec.older
    used = {form.symbol for forms in older.forms.values() for form in forms.values()}
    for name, others in spec.forms.items():
        keys = "older", "forms", name
        if not source.function(name):
            yield source.unmatched(name, source.header.functions, keys)
        for other in (each for each in others.split() if not Globs(each).among(used)):
            yield Fault(f"{other} can stand for {name} in no recorded version", keys, True)
    known = {name for key in source.header.records for name in source.c_names[key]}
    for position, name in enumerate(spec.single):
        if name not in known:
            yield source.unmatched(name, known, ("older", "single", position))
    every = [abi.facts_of(source.header), *source.older.values()]
    names = {name for facts in every for name in facts["enumerators"]}
    names |= {f[0] for facts in every for record in facts["records"].values() for f in record[2]}
    for position, globs in enumerate(spec.unused):
        for glob in (each for each in globs.split() if not Globs(each).among(names)):
            yield source.unmatched(glob, names, ("older", "unused", position))


def build_older(
    source: Source, raw: Raw, tables: Tables, library_file: str
) -> tuple[Older | None, list[Finding]]:
    spec, header = source.spec.older, source.header
    for key, needed, has in (
        ("record", "library.loaded_version", source.spec.library.loaded_version),
        ("forms", "older.record", spec.record),
        ("single", "older.record", spec.record),
        ("unused", "older.record", spec.record),
    ):
        if getattr(spec, key) and not has:
            return None, [Fault(f"older.{key} needs {needed}", ("older", key))]
    recorded = {v: facts for v, facts in sorted(source.older.items()) if v[:1] < header.version[:1]}
    if not recorded:
        return None, []
    ours, functions = abi.facts_of(header), {
        each.symbol: each for each in header.functions.values()
    }
    others = {f.symbol: text.split() for n, text in spec.forms.items() if (f := source.function(n))}
    compiled = [each.symbol.symbol for each in raw.functions if each.symbol.route == "shim"]
    forms: dict[tuple[int, ...], Mapping[str, Form]] = {}
    for version, theirs in recorded.items():
        comparison = _Comparison(source, ours, theirs, tables)
        found = {
            symbol: comparison.form(symbol, functions.get(symbol), others.get(symbol, []))
            for symbol in raw.symbols.values()
            if symbol in ours["symbols"]
        }
        found |= dict.fromkeys(compiled, Form("it is compiled from the newer headers"))
        forms[version] = {symbol: form for symbol, form in found.items() if form}
    file = library_file or source.spec.library.file
    files = (file.replace("{major}", str(v[0])) for v in reversed(recorded) if "{major}" in file)
    older = Older(forms, tuple(dict.fromkeys(files)), len(raw.symbols) + len(compiled))
    return older, list(_check(source, older))
