"""What a header's names tell: its prefixes, its status type and its handles."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from .. import ir
from ..passes import Named, Source, naming
from ..passes.bind.guards import ENDING
from ..words import Splitter, escaped, is_name
from .lines import Line, entry, table
from .stated import deallocator

_VERBS = {
    "add",
    "close",
    "create",
    "get",
    "has",
    "init",
    "is",
    "make",
    "new",
    "open",
    "read",
    "set",
}
_SUCCESS = re.compile(r"(?:^|_|[a-z])(?:OK|Ok|SUCCESS|Success|NO_?ERROR|NoError)$|^(?:ok|success)$")
_LEAST_SHARE = 0.6


def _first_word(name: str) -> str:
    word = next(iter(Splitter((), ()).split(name)), "")
    if re.match(r"[A-Z][A-Z0-9]*_", name):
        word = name.partition("_")[0]
    return f"{word}_" if name.startswith(f"{word}_") else word


def _prefix(names: Collection[str], library: str) -> str:
    """The first word that most of them share."""
    words = Counter(
        word for name in names if name[0] != "_" and (word := _first_word(name)) != name
    )
    for word, count in words.most_common(1):
        bare = word.rstrip("_").lower()
        if count >= _LEAST_SHARE * len(names) and bare not in _VERBS:
            return word if count > 1 or bare == library.lower() else ""
    return ""


def prefixes(header: ir.Header, library: str) -> list[Line]:
    types = [name for name, each in header.typedefs.items() if each.location.path in header.files]
    constants = [*header.constants, *(name for enum in header.enums for name, _ in enum.members)]
    groups = [*header.functions], types, constants
    found = filter(None, dict.fromkeys(_prefix(names, library) for names in groups))
    return [*table("names"), entry("prefixes", list(found)), entry("counts", "*")]


def _explainers(source: Source, spelling: str) -> Iterator[Line]:
    for name, function in source.header.functions.items():
        taken = [ir.spell(each.type) for each in function.signature.parameters]
        is_text = ir.plain(function.signature.result) == ir.plain(ir.C_STRING)
        if is_text and taken == [spelling] and re.search("err|stat|result|code", name, re.I):
            yield entry("explain", [f"{name}(status)"], is_on=False)


def status(source: Source) -> list[Line]:
    """An enum that functions return, and whose zero is called a success."""
    results = Counter(each.signature.result for each in source.header.functions.values())
    for result, _ in results.most_common():
        enum = source.enums.get(getattr(ir.resolve(result), "key", ""))
        if enum and any(not value and _SUCCESS.search(name) for name, value in enum.members):
            spelling = ir.spell(result)
            own = entry("type", spelling.removeprefix("enum "))
            return [*table("status"), own, *_explainers(source, spelling)]
    fine = [name for name, value in source.numbers.items() if not value and _SUCCESS.search(name)]
    for result, _ in results.most_common() if fine else ():
        if isinstance(number := ir.resolve(result), ir.Scalar) and number.kind in ("int", "uint"):
            guesses = [entry("type", ir.spell(result), False), entry("success", fine[:1], False)]
            return [*table("status"), *guesses, *_explainers(source, ir.spell(result))]
    return []


def _wanted(named: Named) -> Iterator[tuple[str, str]]:
    """Each declaration that has no name yet, and the one that the rules would give it."""
    source = named.source
    functions = naming.name_functions(source).items()
    yield from sorted(functions, key=lambda pair: naming.precedence(source, *pair))
    for name, target in source.header.renames.items():
        if target in source.header.functions and source.plain.get(target) != name:
            if (own := naming.function_name(source, name)) != naming.function_name(source, target):
                yield name, own


def renames(named: Named) -> list[Line]:
    """A name of its own for each declaration that would lose its name to another."""
    source, owners = named.source, dict(named.handles.owners)
    findings = [*named.names.findings, *named.handles.findings]
    losers = [about for each in findings if (about := getattr(each, "about", ""))]
    for c_name, name in _wanted(named):
        if not is_name(name) or owners.setdefault(name, c_name) != c_name:
            losers.append(c_name)
    constants = naming.name_constants(source, named.names.members, owners)
    losers += [about for each in constants.findings if (about := getattr(each, "about", ""))]
    taken, lines = set(constants.owners), []
    for key in (each for each in dict.fromkeys(losers) if each not in source.header.minor):
        for c_name in source.c_names.get(key, [key])[:1]:
            name = re.sub(r"\W", "_", c_name, flags=re.ASCII).lstrip("_")
            name = escaped(escaped(name if name[:1].isalpha() else f"c_{name}"), taken)
            taken.add(name)
            lines.append(entry(c_name, name))
    return [*table("rename"), *lines] if lines else []


def handles(named: Named) -> Iterator[Line]:
    source, functions = named.source, named.source.header.functions.values()
    for handle in (each for each in named.handles.by_name.values() if each.declared_here):
        yield from table("handles", handle.c_name)
        makers = (f for f in functions if named.handles.of(f.signature.result) == handle)
        stated = {name for each in makers if (name := deallocator(source, each))}
        if destroy := handle.destroy or (stated.pop() if len(stated) == 1 else ""):
            yield entry("destroy", destroy)
        for function in () if destroy else functions:
            taken = [named.handles.of(each.type) for each in function.signature.parameters]
            words = source.stems.lower(function.name)
            if taken == [handle] and {*ENDING, "finalize", "finish", "cleanup"}.intersection(words):
                yield entry("destroy", function.name, is_on=False)
    taken_first = {f.signature.parameters[0].type for f in functions if f.signature.parameters}
    for name, typedef in source.header.typedefs.items():
        alias = ir.Alias(name, ir.resolve(typedef.type))
        is_void = isinstance(ir.pointee(alias) or alias.target, ir.Void)
        if is_void and {alias, ir.Pointer(alias)} & taken_first and not named.handles.of(alias):
            yield from table("handles", name, is_on=False)
