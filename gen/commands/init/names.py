"""What a header's names tell: its prefixes, its status type and its handles."""

import glob
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

from ... import ir
from ...bind import Named, Source
from ...bind.functions.guards import ENDING
from ...identifiers import escaped, is_name
from ...resolve import naming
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
_WORD_END = re.compile(r"_+|(?<=[a-z\d])(?=[A-Z])")
_LEAST_SHARE, _NEARLY_ALL = 0.6, 0.95
_SHORT = 2  # letters, as in cuFile and cublasLt


def own_files(header: ir.Header, named: Collection[str]) -> set[str]:
    """The headers to judge by: those that were named, unless they only include others."""
    declaring = {each.location.path for each in header.functions.values()}
    given = {
        path for path in header.files if any(PurePath(path).match(glob.escape(e)) for e in named)
    }
    stems = tuple(PurePath(each).stem.lower() for each in named)
    alike = {path for path in header.files if PurePath(path).name.lower().startswith(stems)}
    return next((each for each in (given, alike) if each & declaring), set(header.files))


def apart_from_cuda(header: ir.Header, named: Collection[str]) -> tuple[str, ...]:
    """Globs for the library's files, if CUDA's were read as its own because `-I` has both."""
    stems = tuple(PurePath(each).stem.lower() for each in named)
    files = [*map(Path, header.files)]
    toolkits = {each.parent for each in files if each.with_name("cuda_runtime.h").exists()}
    own = [e for e in files if e.name.lower().startswith(stems) or toolkits.isdisjoint(e.parents)]
    if len(own) == len(files):
        return ()
    uses = Counter(each.name for each in files)
    parts = (each.parts[-1 if uses[each.name] == 1 else -2 :] for each in own)
    return tuple(sorted({glob.escape("/".join(each)) for each in parts}))


def _starts(name: str) -> list[str]:
    """Its first word, and its first two if one of them is too short to be a library's name."""
    ends = [found.end() for found in _WORD_END.finditer(name) if found.end() < len(name)]
    first, second = (name[:end] for end in (*ends, 0, 0)[:2])
    added = second.removeprefix(first).rstrip("_").lower()
    is_one_name = len(first.rstrip("_")) <= _SHORT or len(added) <= _SHORT
    found = [second] if second and is_one_name and added not in _VERBS else []
    return [*found, first, *re.findall(r"^[A-Z]+(?=[A-Z][a-z])", name)]


def _prefix(names: Collection[str], library: str) -> str:
    """The longest start that most of them share."""
    starts = Counter(each for name in names if name[0] != "_" for each in _starts(name) if each)
    most = max(starts.values(), default=0)
    for start in sorted(starts, key=len, reverse=True):
        bare, count = start.rstrip("_").lower(), starts[start]
        is_usual = count >= _LEAST_SHARE * len(names) and count >= _NEARLY_ALL * most
        if is_usual and bare not in _VERBS and (count > 1 or bare == library.lower()):
            return start
    return ""


def _own_functions(header: ir.Header, own: Collection[str]) -> list[ir.Function]:
    return [each for each in header.functions.values() if each.location.path in own]


def prefixes(header: ir.Header, own: Collection[str], library: str) -> list[Line]:
    types = [name for name, each in header.typedefs.items() if each.location.path in own]
    constants = [name for name, each in header.constants.items() if each.location.path in own]
    constants += [name for e in header.enums if e.location.path in own for name, _ in e.members]
    groups = [each.name for each in _own_functions(header, own)], types, constants
    found = filter(None, dict.fromkeys(_prefix(names, library) for names in groups))
    return [*table("names"), entry("prefixes", list(found)), entry("counts", "*")]


def _explainers(source: Source, spelling: str) -> Iterator[Line]:
    for name, function in source.header.functions.items():
        taken = [ir.spell(each.type) for each in function.signature.parameters]
        is_text = ir.plain(function.signature.result) == ir.plain(ir.C_STRING)
        if is_text and taken == [spelling] and re.search("err|stat|result|code", name, re.I):
            yield entry("explain", [f"{name}(status)"], is_on=False)


def _is_status(source: Source, type_: ir.Type) -> bool:
    enum = source.enums.get(getattr(ir.resolve(type_), "key", ""))
    return bool(enum and any(not value and _SUCCESS.search(name) for name, value in enum.members))


def _type(result: ir.Type) -> Line:
    return entry("type", ir.untagged(result))


def status(source: Source, own: Collection[str]) -> list[Line]:
    """An enum that functions return, alone or in a record, and whose zero is called a success."""
    results = Counter(each.signature.result for each in _own_functions(source.header, own))
    fine = [name for name, value in source.numbers.items() if not value and _SUCCESS.search(name)]
    macros = source.header.constants
    has_own_code = any(each in macros and macros[each].location.path in own for each in fine)
    for result, count in results.most_common():
        if has_own_code and getattr(ir.resolve(result), "kind", "") == "int" and count > 1:
            break  # more functions return that than any enum
        if _is_status(source, result):
            return [*table("status"), _type(result), *_explainers(source, ir.spell(result))]
    for result, _ in results.most_common():
        record = source.header.records.get(getattr(ir.resolve(result), "key", ""))
        for field in (e for e in (record.fields if record else ()) if _is_status(source, e.type)):
            explainers = _explainers(source, ir.spell(field.type))
            return [*table("status"), _type(result), entry("field", field.name), *explainers]
    fine.sort(key=lambda name: name not in macros)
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
            is_named = set(source.stems.lower(handle.name)) <= set(words)
            with_owner = len(taken) == 2 and all(taken) and handle in taken and is_named
            ends = {*ENDING, "finalize", "finish", "cleanup"}.intersection(words)
            if ends and (taken == [handle] or with_owner):
                yield entry("destroy", function.name, is_on=False)
    taken_first = {f.signature.parameters[0].type for f in functions if f.signature.parameters}
    for name, typedef in source.header.typedefs.items():
        alias = ir.Alias(name, ir.resolve(typedef.type))
        is_void = isinstance(ir.pointee(alias) or alias.target, ir.Void)
        if is_void and {alias, ir.Pointer(alias)} & taken_first and not named.handles.of(alias):
            yield from table("handles", name, is_on=False)
