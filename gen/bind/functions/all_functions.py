"""The second layer's functions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...model import types
from ...model.functions import Destroy, Release
from ...parameters import choose, kinds
from ...parameters.array import PLACES
from ...resolve.findings import Finding, Misfit, Mismatch, RawOnly, Unbindable
from ...resolve.naming import Claims, Owners, function_name, precedence, rightful_owner
from ...resolve.roles import Roles
from ...resolve.scope import Scope
from ...spec.globs import Globs
from ...spec.roles import Word
from .function import Bound, bind_destroy, bind_function, release


@dataclass(frozen=True)
class Functions:
    bound: Mapping[str, Bound]  # by their C names
    releases: tuple[Release, ...]
    aliases: Mapping[str, str]
    owners: Owners
    findings: tuple[Finding, ...]


def _owned(roles: Roles) -> Iterable[tuple[Word, Mapping[str, Word]]]:
    """Each `owned(f)`, with the words beside it."""
    for of_function in roles.of.values():
        for role in of_function.values():
            if (word := role.words.get("owned")) and word.argument:
                yield word, role.words


def _destroyers(scope: Scope, roles: Roles) -> dict[str, types.Handle | kinds.Place]:
    """What each destroy function takes."""
    handles = scope.types.handles.by_name.values()
    found: dict[str, types.Handle | kinds.Place] = {h.destroy: h.type for h in handles if h.destroy}
    for word, beside in _owned(roles):
        function = scope.types.source.function(word.argument)
        if function and any(place in beside for place in PLACES):
            found.setdefault(function.name, "host" if "host" in beside else "device")
    return found


def wrong_calls(calls: Iterable[tuple[str, int | str]], bound: Mapping[str, Bound]) -> str:
    """What is wrong with the calls that an expression makes, if anything is."""
    for c_name, count in sorted(calls, key=str):
        if c_name not in bound:
            return f"it needs {c_name}, which is raw-only"
        function, fewest, most = bound[c_name].function, 1, 1
        if isinstance(count, str):
            if not any(
                e.keyword_only and e.name == count for e in getattr(function, "parameters", ())
            ):
                return f"{c_name} has no keyword argument {count} in Python"
            continue
        if not isinstance(function, Destroy):
            positional = [each for each in function.parameters if not each.keyword_only]
            fewest, most = sum(each.default is None for each in positional), len(positional)
        if not fewest <= count <= most:
            return f"{c_name} does not take {count} arguments in Python"
    return ""


def build_functions(
    scope: Scope, roles: Roles, callable_: Iterable[str], owners: Owners, faulty: Mapping[str, str]
) -> Functions:
    """`faulty` has functions to leave out, each with the fault in its roles."""
    source, claims, destroyers = scope.types.source, Claims(owners), _destroyers(scope, roles)
    counts = Globs(source.spec.names.counts, re.IGNORECASE)
    ends = {f.name for word, _ in _owned(roles) if (f := source.function(word.argument))}
    bound: dict[str, Bound] = {}
    releases: set[str] = set()
    for c_name in callable_:
        function = source.header.functions[c_name]
        call = choose.begin(scope, function, roles.of[c_name])
        try:
            if c_name in faulty:
                raise Unbindable(f"its roles have a fault: {faulty[c_name]}")
            if c_name in destroyers and scope.types.handles.owner_position(function) is None:
                made = bind_destroy(call, destroyers[c_name])
            else:
                made = bind_function(call, counts, c_name in ends and len(call.slots) == 1)
        except Unbindable as reason:
            claims.findings.append(RawOnly(c_name, str(reason)))
            if isinstance(reason, Mismatch):
                keys = reason.keys or ("functions", c_name)
                claims.findings.append(Misfit(f"{c_name}: {reason}", keys, c_name))
            continue
        releases |= made.releases
        bound[c_name] = made
    for c_name in sorted(
        bound, key=lambda each: precedence(source, each, bound[each].function.name)
    ):
        name = bound[c_name].function.name
        if claims.is_free(name, c_name) and rightful_owner(source, c_name, name):
            claims.findings.append(RawOnly(c_name, f"its name, {name}, is another function's in C"))
            del bound[c_name]
        elif not claims.take(name, c_name):
            del bound[c_name]
    while broken := {n: why for n, b in bound.items() if (why := wrong_calls(b.called, bound))}:
        for c_name, why in broken.items():
            keys = next((word.keys for word in bound.pop(c_name).taken if "(" in word.argument), ())
            claims.findings += [RawOnly(c_name, why), Misfit(f"{c_name}: {why}", keys)]
    aliases = {}
    for macro, target in sorted(
        source.header.renames.items(), key=lambda each: each[0] in source.header.minor
    ):
        if target in bound and source.plain.get(target) != macro:
            name = function_name(source, macro)
            is_other = name != bound[target].function.name
            if is_other and not rightful_owner(source, macro, name) and claims.take(name, macro):
                aliases[name] = bound[target].function.name
    ordered = [*(name for name in source.header.functions if name in releases), *sorted(releases)]
    helpers = (release(scope, f) for name in dict.fromkeys(ordered) if (f := source.releaser(name)))
    return Functions(bound, tuple(helpers), aliases, claims.owners, tuple(claims.findings))
