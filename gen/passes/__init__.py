"""From IR and spec to the model. The functions below list the passes in order.

Each pass takes what it needs, changes none of it, and returns its result with its findings.
"""

from collections.abc import Callable, Sequence

from ..model.cxx import Sources
from ..model.functions import Destroy, Function
from ..model.library import Calls, Library
from ..spec.schema import Cxx
from . import idle, naming
from .classes import Classes, build_classes
from .coverage import uncovered
from .cxx import build_shim
from .declarations import declarations
from .expressions import Scope
from .fields import build_fields
from .findings import Finding, RawOnly
from .functions import Functions, build_functions
from .handles import find_handles
from .kinds import build_kinds
from .layouts import build_layouts
from .lent import Lent, borrow
from .module import build_failure, build_loader
from .older import build_older
from .raw import build_c_shim, build_raw, image
from .report import build_report
from .roles import assign_roles, void_addresses
from .source import Source
from .tables import build_tables
from .topics import build_topics
from .types import Named, share_types

__all__ = ["Named", "Source", "bind_c", "bind_cxx", "name"]


def name(source: Source, lent: Lent | None = None) -> Named:
    """The first step for every library, since all have to agree on the types that they share."""
    names = naming.name_types(source)
    handles = find_handles(source, names.owners)
    if addresses := void_addresses(source, handles):
        handles = find_handles(source, names.owners, addresses)
    if lent is None or (source.spec.cxx and not source.header.has_c):
        return Named(source, names, handles)
    borrowed = borrow(source, names, handles, lent)
    return Named(source, names, borrowed.handles, borrowed)


def _pythonic(
    scope: Scope, callable_: Sequence[str], owners: naming.Owners
) -> tuple[Functions, Classes, list[Finding]]:
    """A fault shows only once all is bound. Then that is done again, without its function."""
    functions = build_functions(scope, scope.roles, callable_, owners, {})
    classes = build_classes(scope, functions)
    faults = [
        *idle.idle_words(scope.types.source, scope.roles, functions),
        *idle.missing_members(scope, functions, classes.classes),
    ]
    findings = [*functions.findings, *classes.findings, *idle.once_each(faults)]
    if faulty := {e.about: e.text.removeprefix(f"{e.about}: ") for e in faults if e.about}:
        functions = build_functions(scope, scope.roles, callable_, owners, faulty)
        classes = build_classes(scope, functions)
        findings += (e for e in functions.findings if isinstance(e, RawOnly) and e not in findings)
    return functions, classes, findings


def bind_c(
    ours: Named, libraries: Sequence[Named], library_file: str, sources_of: Callable[[], Sources]
) -> Library:
    source, types = ours.source, share_types(ours, libraries)
    fields = build_fields(types)
    layouts, in_layouts = build_layouts(types, fields)
    raw, in_raw = build_raw(types)
    callable_ = [function.symbol.c_name for function in raw.functions]
    roles = assign_roles(source, ours.handles)
    scope = Scope(types, naming.name_functions(source), build_tables(types), fields, roles)
    functions, classes, in_roles = _pythonic(scope, callable_, ours.handles.owners)
    constants = naming.name_constants(source, types.members, classes.owners)
    final = [classes.remembering.get(n, bound.function) for n, bound in functions.bound.items()]
    defined = [each for each in final if isinstance(each, Function)]
    checks = [*(each.check for each in defined), *(each.check for each in functions.releases)]
    loader, in_loader = build_loader(scope, functions.bound, library_file)
    failure, in_failure = build_failure(scope, functions.bound, list(filter(None, checks)))
    topics, in_topics = build_topics(source, defined)
    submodule, in_kinds = build_kinds(types, constants.owners)
    shim, in_shim = None, list[Finding]()
    if source.spec.cxx and (
        source.header.classes or source.header.kernels or source.header.overloads
    ):
        shim, in_shim = build_shim(types, source.spec.cxx, layouts, sources_of(), constants.owners)
    older, in_older = build_older(source, raw, scope.tables, library_file)
    findings = [
        *(*ours.names.findings, *ours.handles.findings, *in_layouts, *in_raw, *in_older),
        *(*scope.tables.findings, *roles.findings, *in_roles),
        *(*constants.findings, *in_loader, *in_failure, *in_topics, *in_kinds, *fields.findings),
        *in_shim,
        *uncovered(source, scope.tables, submodule),
        *idle.idle_entries(scope, functions, constants.owners),
        *(ours.borrowed.findings if ours.borrowed else ()),
    ]
    calls = Calls(
        raw,
        loader,
        failure,
        scope.tables.rows,
        constants.values,
        topics,
        functions.releases,
        tuple(each for each in final if isinstance(each, Destroy)),
        {c_name: bound.ending for c_name, bound in functions.bound.items() if bound.ending},
        classes.classes,
        submodule,
        frozenset().union(*(bound.variables for bound in functions.bound.values())),
        {name: image(types, c_name) for name, c_name in constants.images.items()},
        build_c_shim(types, raw, sources_of),
        older,
        classes.exports,
    )
    declared = declarations(types, constants.owners, callable_, functions.bound, findings)
    counts = [
        f"{len(callable_)} functions ({len(final)} Pythonic)",
        *([f"{len(source.header.variables)} variables"] if raw.variables else []),
        f"{len(source.values)} enumerators",
        f"{len(declared['records'])} records",
        f"{len(declared['constants'])} constants",
        f"{len(classes.classes)} classes",
        *([f"{len(shim.thunks)} C++ calls", f"{len(shim.launchers)} kernels"] if shim else []),
    ]
    report = build_report(source, ", ".join(counts), findings)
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
    report = build_report(source, summary, [*findings, *idle.idle_for_cxx(source.spec)])
    declared = declarations(types, ours.names.owners)
    return Library(source.name, layouts, declared, report, ours.names.aliases, shim=shim)
