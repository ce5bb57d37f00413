"""Puts one function together from its bound parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ... import ir
from ...identifiers import RESERVED
from ...model import results, rules, types
from ...model.expressions import NONE, RETURNED, Node
from ...model.functions import Check, Destroy, Entry, Function, Parameter, Release, Result
from ...model.library import Ending
from ...parameters import choose, kinds
from ...parameters.binding import Call, Slot
from ...resolve.expression_types import constant
from ...resolve.findings import Fault, Mismatch, Unbindable
from ...resolve.scope import Resolver, Scope
from ...spec.globs import Globs
from ...spec.lines import Keys
from ...spec.roles import REST, RESULT, Role, Word
from ..raw import symbol
from . import conditions, declared, failure, guards, lifetimes, staging, streams
from .result import Outcome, bind_result, claim_counter
from .whole_call import together


@dataclass(frozen=True)
class Bound:
    """A finished function, with what later passes need to know about it."""

    function: Function | Destroy
    declared: Mapping[str, types.Handle | None]  # of each Python parameter, by its C type
    snapshots: Mapping[str, Node]  # what a property would remember of each
    remembered: Mapping[str, Word]  # the parameters that `remember` names
    called: frozenset[tuple[str, int | str]]
    releases: frozenset[str]
    tables: frozenset[str]  # of attributes
    ending: Ending | None
    variables: frozenset[str]
    roles: tuple[tuple[str, str, str], ...]  # each parameter, its role and the rule behind that
    taken: tuple[Word, ...]
    left: tuple[tuple[Word, str], ...]  # words that did nothing, and where
    properties: tuple[tuple[types.Type, str, Keys], ...]  # that its expressions read
    faults: tuple[Fault, ...]


def _parameters(call: Call) -> tuple[Parameter, ...]:
    """A default holds only where every later parameter has one."""
    parameters: list[Parameter] = []
    trailing, constants = True, Resolver(call.scope)
    for slot in reversed(call.slots.values()):
        if (parameter := slot.parameter) is None:
            continue
        if word := slot.words.role.words.get("default"):
            parameter = replace(parameter, default=constants(word.argument, word.keys))
            if parameter.default == NONE and isinstance(parameter.kind, kinds.Callback):
                parameter = replace(parameter, optional=True)
        trailing = trailing and parameter.default is not None
        if not trailing and not parameter.keyword_only:
            parameter = replace(parameter, default=None)
        elif parameter.default and (word := slot.words.take("default")):
            if parameter.kind.refuses(constant(parameter.default), parameter.optional):
                call.fault(f"{slot.c_name} cannot be {word.argument}", word)
        parameters.insert(0, parameter)
    call.resolver.faults += constants.faults
    parameters += call.switches.values()
    return tuple(sorted(parameters, key=lambda parameter: parameter.keyword_only))


def _changed_lengths(call: Call) -> Iterator[Slot]:
    """Those that a buffer supplies through a pointer, and that C is said to change."""
    for slot in call.slots.values():
        match slot.argument:
            case kinds.Converted(kind=kinds.Cell()) if slot.supplier:
                slot.words.take("in")
                if "inout" in slot.words:
                    yield slot


def _results(call: Call, outcome: Outcome) -> tuple[Result, ...]:
    own = None if outcome.is_spare else outcome.result
    found = [each for each in (own, *(slot.result for slot in call.slots.values())) if each]
    changed = list(_changed_lengths(call))
    # Beside other results it would change the shape of what a released program gets.
    for slot in () if found else changed:
        slot.words.take("inout")
        slot.gives(content := results.Content(call.types.value(slot.target)))
        found.append(Result(slot.name, content))
    return tuple(found or filter(None, [outcome.result]))


def _entries(call: Call) -> Iterator[Entry]:
    for slot in call.slots.values():
        assert slot.argument is not None
        is_given = bool(slot.parameter and slot.parameter.name == slot.name)
        result = slot.result.made_by if slot.result else None
        yield Entry(slot.name, slot.argument, is_given, slot.supplied, result, **slot.options)
    omitting = (each.parameter for each in call.slots.values() if "omit" in each.options)
    for switch in filter(None, (*omitting, *call.switches.values())):
        yield Entry(switch.name, kinds.Converted(kinds.Switch()), True)


def bind_function(call: Call, counts: Globs, is_release: bool) -> Bound:
    """`is_release` says that some function names this one as the end of what it gives."""
    function, words = call.function, call.result_words
    if words.take("raw"):
        raise Unbindable("the spec keeps it out of this layer")
    if function.signature.variadic and "fixed" not in words and REST not in call.slots:
        raise Unbindable("its parameters are variadic, or not declared")
    if function.signature.variadic and words.argument("fixed") == "None":
        words.take("fixed")
    if "stable" in words and any(map(call.handle_of, [*call.slots.values()][:1])):
        words.take("stable")
    guards.check_ending(call)
    staging.add_switch(call)
    choose.find_suppliers(call)
    claim_counter(call)
    for slot in call.slots.values():
        call.bind(slot)
        if not slot.argument:
            keys = (slot.supplier or slot).words.role.keys
            raise Mismatch(f"no role gives {slot.c_name} a value", keys)
        declared.check_parameter(call, slot)
    guards.check_counts(call, counts)
    guards.check_texts(call)
    guards.check_created(call)
    for slot in call.slots.values():
        lifetimes.relate(call, slot)
        if is_release and not call.ending and call.handle_of(slot):
            lifetimes.consume(call, slot)
    conditions.add_checks(call)
    chosen = streams.choose_stream(call)
    staging.add_substitutes(
        call, any(isinstance(e, rules.OnStream | rules.OnHandle) for e in chosen)
    )
    whole = together(call, any(isinstance(each, rules.OnHandle) for each in chosen))
    outcome = bind_result(call)
    streams.add_effects(call)
    explanations = conditions.explanations(call) if outcome.check else []
    returned, parameters = _results(call, outcome), _parameters(call)
    if call.ending:
        call.ending = replace(call.ending, always=not _is_plain(call, outcome.check))
    if any(name == function.name for name, _ in call.resolver.called):
        word = next(w for role in call.roles.values() for w in role.words.values() if w.argument)
        call.fault("a role of its own calls it, and so never ends", word)
    reached = symbol(call.types, function)
    made = Function(
        call.scope.functions[function.name],
        replace(reached, result=outcome.read_as or reached.result, errno=call.reads_errno),
        parameters,
        tuple(_entries(call)),
        (
            *[rules.plain("AlwaysChecked")] * call.is_volatile,
            *call.checks,
            *whole,
            *chosen,
            *call.effects,
            *explanations,
        ),
        outcome.check,
        returned,
    )
    return _bound(call, made, {each.name for each in parameters} | {each.name for each in returned})


def _is_plain(call: Call, check: Check | None) -> bool:
    """Whether a result of zero is what tells of success."""
    return check is None or check.failed == RETURNED


def _release_check(call: Call) -> Check | None:
    """A release has only an address, so its check can use no parameter."""
    slots, call.slots = call.slots, {}
    try:
        return failure.find_check(call, explains=False)
    finally:
        call.slots = slots


def release(scope: Scope, function: ir.Function) -> Release:
    handles, signature = scope.types.handles, function.signature
    owner = handles.owner_position(function)
    parameter = signature.parameters[0 if owner is None else 1 - owner]
    target = ir.pointee(parameter.type) or ir.Void()
    indirect = not handles.of(parameter.type) and bool(handles.of(target))
    roles = dict.fromkeys(signature.names, Role()) | {
        RESULT: scope.roles.of.get(function.name, {}).get(RESULT, Role())
    }
    call = choose.begin(scope, function, roles)
    try:
        check = _release_check(call)
    except Mismatch:  # which the function's own binding reports
        check = None
    reached = replace(symbol(scope.types, function), errno=call.reads_errno)
    return Release(function.name, reached, indirect, owner, check)


def bind_destroy(call: Call, of: types.Handle | kinds.Place) -> Bound:
    """A destroy function goes through `close()`, which calls C through a `Release`."""
    if len(call.slots) != 1:
        raise Mismatch("a function that destroys must have one parameter")
    (slot,) = call.slots.values()
    check = _release_check(call)
    # These only say what it does in any case.
    for names in (("consumed",), ("device", "host", "memory"), ("in", "inout", "value")):
        slot.words.take(*names)
    handle = call.handle_of(slot)
    tag = lifetimes.HOST_TAG if of == "host" else lifetimes.DEVICE_TAG
    call.ending = Ending(0, handle.tag if handle else tag, not _is_plain(call, check))
    call.releases.add(call.function.name)
    name, reached = call.scope.functions[call.function.name], symbol(call.types, call.function)
    made = Destroy(name, reached, slot.name, of, call.function.name)
    roles = ((slot.c_name, "consumed", "inferred from Create and Destroy"),)
    return replace(_bound(call, made, {slot.name}), roles=roles)


def _bound(call: Call, function: Function | Destroy, visible: set[str]) -> Bound:
    slots, roles = call.slots.values(), []
    for slot in slots:
        if slot.name in visible and not (slot.parameter and "options" in slot.words):
            slot.words.take("name")
        role = (slot.supplier or slot).words.role
        said = f"supplied by {slot.supplier.c_name}" if slot.supplier else str(role) or "value"
        roles.append((slot.c_name, said, role.rule))
    if (role := call.result_words.role).words:
        roles.append((RESULT, str(role), role.rule))
    places = [(slot.words, ir.spell(slot.type, slot.c_name)) for slot in slots]
    places += call.inner_words
    places.append((call.result_words, f"the result, {ir.spell(call.function.signature.result)}"))
    given = [slot for slot in slots if slot.parameter or isinstance(function, Destroy)]
    return Bound(
        function,
        {
            (slot.parameter or slot).name: handle.type if (handle := call.handle_of(slot)) else None
            for slot in given
        }
        | dict.fromkeys(each.name for each in call.switches.values()),
        {slot.name: slot.snapshot or slot.variable for slot in given},
        {slot.name: slot.words["remember"] for slot in given if "remember" in slot.words},
        frozenset(call.resolver.called),
        frozenset(call.releases),
        frozenset(call.tables),
        call.ending,
        frozenset(call.variables - RESERVED),
        tuple(roles),
        tuple(word for words, _ in places for word in words.taken),
        tuple((word, place) for words, place in places for word in words.left),
        tuple(call.properties),
        tuple(call.resolver.faults),
    )
