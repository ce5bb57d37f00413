"""From IR and spec to the model. The functions below list the passes in order.

Each pass takes what it needs, changes none of it, and returns its result with its findings.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..model.cxx import Shim, Sources
from ..model.functions import Check, Destroy, Function
from ..model.library import Calls, Library
from ..resolve import naming
from ..resolve.fields import build_fields
from ..resolve.findings import Finding, RawOnly
from ..resolve.handles import find_handles
from ..resolve.roles import assign_roles, void_addresses
from ..resolve.scope import Scope
from ..resolve.shared_types import Installed, borrow
from ..resolve.source import Source
from ..resolve.tables import build_tables
from ..resolve.types import Named, share_types
from ..spec.schema import Cxx
from . import unused_entries
from .classes.descriptor_kinds import build_kinds
from .classes.handle_classes import Classes, build_classes
from .coverage import uncovered
from .cxx import build_shim
from .declarations import declarations
from .functions.all_functions import Functions, build_functions
from .loader import build_failure, build_loader
from .older_versions import build_older
from .raw import build_c_shim, build_raw, image
from .report import build_report
from .topics import build_topics
from .type_tables import build_layouts

__all__ = ["Named", "Source", "bind_c", "bind_cxx", "name"]

T = TypeVar("T")


def name(source: Source, installed: Installed | None = None) -> Named:
    """The first step for every library, since all have to agree on the types that they share."""
    names = naming.name_types(source)
    handles = find_handles(source, names.owners)
    if addresses := void_addresses(source, handles):
        handles = find_handles(source, names.owners, addresses)
    if installed is None or (source.spec.cxx and not source.header.has_c):
        return Named(source, names, handles)
    borrowed = borrow(source, names, handles, installed)
    return Named(source, names, borrowed.handles, borrowed)


class _Findings(list[Finding]):
    def of(self, result: tuple[T, Iterable[Finding]]) -> T:
        """Keeps a pass's findings, and gives its result."""
        self.extend(result[1])
        return result[0]


@dataclass(frozen=True)
class _Pythonic:
    functions: Functions
    classes: Classes

    @property
    def final(self) -> list[Function | Destroy]:
        """A class may have made a setter remember its arguments."""
        bound = self.functions.bound.items()
        return [self.classes.remembering.get(name, each.function) for name, each in bound]

    @property
    def defined(self) -> list[Function]:
        return [each for each in self.final if isinstance(each, Function)]

    @property
    def checks(self) -> list[Check]:
        every = [*(e.check for e in self.defined), *(e.check for e in self.functions.releases)]
        return list(filter(None, every))


def _build_pythonic(
    scope: Scope, callable_: Sequence[str], owners: naming.Owners
) -> tuple[_Pythonic, list[Finding]]:
    """A fault shows only once all is bound. Then that is done again, without its function."""
    functions = build_functions(scope, scope.roles, callable_, owners, {})
    classes = build_classes(scope, functions)
    faults = [
        *unused_entries.unused_words(scope.types.source, scope.roles, functions),
        *unused_entries.missing_members(scope, functions, classes.classes),
    ]
    findings = [*functions.findings, *classes.findings, *unused_entries.once_each(faults)]
    if faulty := {e.about: e.text.removeprefix(f"{e.about}: ") for e in faults if e.about}:
        functions = build_functions(scope, scope.roles, callable_, owners, faulty)
        classes = build_classes(scope, functions)
        findings += (e for e in functions.findings if isinstance(e, RawOnly) and e not in findings)
    return _Pythonic(functions, classes), findings


def _summary(source: Source, calls: Calls, declared: Mapping[str, Any], shim: Shim | None) -> str:
    pythonic = len(calls.destroys) + sum(len(topic.functions) for topic in calls.topics)
    counts = [
        f"{len(calls.raw.functions)} functions ({pythonic} Pythonic)",
        *([f"{len(source.header.variables)} variables"] if calls.raw.variables else []),
        f"{len(source.values)} enumerators",
        f"{len(declared['records'])} records",
        f"{len(declared['constants'])} constants",
        f"{len(calls.classes)} classes",
        *([f"{len(shim.thunks)} C++ calls", f"{len(shim.launchers)} kernels"] if shim else []),
    ]
    return ", ".join(counts)


def bind_c(
    ours: Named, libraries: Sequence[Named], library_file: str, sources_of: Callable[[], Sources]
) -> Library:
    source, header = ours.source, ours.source.header
    found = _Findings([*ours.names.findings, *ours.handles.findings])

    # 1. The types, and the layer `raw`.
    types = share_types(ours, libraries)
    fields, tables = build_fields(types), build_tables(types)
    raw = found.of(build_raw(types))
    older = found.of(build_older(source, raw, tables, library_file))
    layouts = found.of(build_layouts(types, fields, older.growth if older else {}))

    # 2. The Pythonic layer: roles, then functions and classes, then constants.
    roles = assign_roles(source, ours.handles)
    scope = Scope(types, naming.name_functions(source), tables, fields, roles)
    found += (*tables.findings, *roles.findings)
    callable_ = [function.symbol.c_name for function in raw.functions]
    pythonic = found.of(_build_pythonic(scope, callable_, ours.handles.owners))
    functions, classes, bound = pythonic.functions, pythonic.classes, pythonic.functions.bound
    constants = naming.name_constants(source, types.members, classes.owners)
    found += constants.findings

    # 3. The module around them.
    calls = Calls(
        raw=raw,
        loader=found.of(build_loader(scope, bound, library_file)),
        failure=found.of(build_failure(scope, bound, pythonic.checks)),
        tables=tables.rows,
        constants=constants.values,
        topics=found.of(build_topics(source, pythonic.defined)),
        releases=functions.releases,
        destroys=tuple(each for each in pythonic.final if isinstance(each, Destroy)),
        endings={c_name: each.ending for c_name, each in bound.items() if each.ending},
        classes=classes.classes,
        submodule=found.of(build_kinds(types, constants.owners)),
        variables=frozenset().union(*(each.variables for each in bound.values())),
        images={name: image(types, c_name) for name, c_name in constants.images.items()},
        shim=build_c_shim(types, raw, sources_of),
        older=older,
        exports=classes.exports,
    )
    found += fields.findings
    shim = None
    if source.spec.cxx and (header.classes or header.kernels or header.overloads):
        shim = found.of(build_shim(types, source.spec.cxx, layouts, sources_of(), constants.owners))

    # 4. What the spec left out or said in vain, the API record, and the report.
    found += uncovered(source, tables, calls.submodule)
    found += unused_entries.unused(scope, functions, constants.owners)
    found += ours.borrowed.findings if ours.borrowed else ()
    declared = declarations(types, constants.owners, callable_, bound, found)
    report = build_report(source, _summary(source, calls, declared, shim), found)
    aliases = {**ours.names.aliases, **functions.aliases, **classes.aliases}
    return Library(source.name, layouts, declared, report, aliases, calls=calls, shim=shim)


def bind_cxx(ours: Named, libraries: Sequence[Named], wanted: Cxx, sources: Sources) -> Library:
    source, types = ours.source, share_types(ours, libraries)
    layouts, in_layouts = build_layouts(types)
    shim, in_shim = build_shim(types, wanted, layouts, sources, ours.names.owners)
    findings = [*ours.names.findings, *ours.handles.findings, *in_layouts, *in_shim]
    counts = len(layouts.records), len(layouts.enums), len(shim.thunks)
    summary = "{} classes, {} enums, {} calls".format(*counts)
    summary += f", {len(shim.launchers)} kernels" if shim.launchers else ""
    report = build_report(source, summary, [*findings, *unused_entries.unused_for_cxx(source.spec)])
    declared = declarations(types, ours.names.owners)
    return Library(source.name, layouts, declared, report, ours.names.aliases, shim=shim)
