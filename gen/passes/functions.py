"""The second layer's functions: checks, one call, one return."""

import re
import textwrap
from dataclasses import dataclass, replace
from functools import cached_property

from .. import ir, model
from . import binding, codes, outputs, shortcuts
from .call import Call, Slot
from .context import Context, Unbindable
from .expressions import Mismatch, Translator
from .handles import pointee, unique
from .naming import function_name
from .raw import deprecation, prototype_doc
from .roles import RESULT, Globs, Role, creates
from .words import escaped


@dataclass
class Bound:
    """A finished function, with what classes need to know about it."""

    function: model.Function
    call: Call

    @cached_property
    def inputs(self) -> list[Slot]:
        by_name = {slot.input.name: slot for slot in self.call.slots.values() if slot.input}
        return [by_name[parameter.name] for parameter in self.function.parameters]

    @cached_property
    def outputs(self) -> list[Slot]:
        return [slot for slot in self.call.slots.values() if slot.output]


def _note_destroyer(call: Call, slot: Slot, cls: str) -> None:
    handle = call.context.handle_of(slot.type)
    tag = handle.tag if handle else "host memory" if "Host" in cls else "device memory"
    position = list(call.slots).index(slot.c_name)
    call.context.library.raw.destroyers[call.function.name] = position, tag


def _relations(call: Call) -> None:
    for slot in call.slots.values():
        role, value = slot.role, slot.kept or slot.name
        if "remember" in role:
            holder = call.translate(role.get("remember"))
            call.after.append(f"_a.remember({holder}, {slot.name}={slot.snapshot or slot.name})")
        if "moves" in role:
            holder = call.translate(role.get("keep").partition(",")[0])
            call.after.append(f"_a.hand_over({call.translate(role.get('moves'))}, {holder})")
        for word in ("keep", "share"):
            if word in role:
                holder, _, key = role.get(word).partition(",")
                place = call.translate(key) if key else slot.quoted
                call.after.append(f"_a.{word}({call.translate(holder)}, {place}, {value})")
                slot.note += "; " * bool(slot.note) + f"kept alive by {call.translate(holder)}"
        if "consumed" in role:
            tag = ", _a.DeviceMemory._tag" * ("device" in role)
            _note_destroyer(call, slot, "DeviceMemory")
            call.after.append(f"_a.consumed({slot.name}{tag})")
            slot.note = "destroyed by the call"


def _parameters(call: Call) -> tuple[model.Parameter, ...]:
    """A default holds only where every later parameter has one."""
    parameters: list[model.Parameter] = []
    trailing = True
    for slot in reversed(call.slots.values()):
        if parameter := slot.input:
            if "default" in slot.role:
                parameter = replace(
                    parameter, default=Translator(call.context)(slot.role.get("default"))
                )
            trailing = trailing and bool(parameter.default)
            keeps = trailing or parameter.keyword_only
            parameters.insert(0, parameter if keeps else replace(parameter, default=""))
    return tuple(sorted(parameters, key=lambda parameter: parameter.keyword_only))


def is_status(context: Context, function: ir.Function, role: Role) -> bool:
    spelled = ir.spell(function.signature.result).removeprefix("enum ")
    return spelled == context.spec.status.type and "value" not in role


def symbol(context: Context, function: ir.Function) -> str:
    """The attribute of `_c` that calls the function."""
    name = escaped(function.name, ())
    name = name if name == function.name else escaped(name, context.header.functions)
    result = codes.number(context, function.signature.result)
    result = {"char": "i8"}.get(result, "ptr" if result[0] in "*(" else result)
    if result == "u32" and is_status(context, function, Role()):
        result = "i32"
    if (function.symbol, result) != (name, "i32"):
        context.library.symbols[name] = function.symbol, result
    return name


def _statements(call: Call) -> tuple[list[str], list[tuple[str, str]]]:
    """The body up to its return, and the values to return."""
    context, function, role = call.context, call.function, call.roles[RESULT]
    slots, target = call.slots.values(), f"_c.{symbol(context, function)}"
    returned = [slot.output for slot in slots if slot.output]
    failure: list[str] = []
    if is_status(context, function, role):
        name = call.local("status")
        remark = f", lambda: {call.translate(role.get('explain'))}" if "explain" in role else ""
        condition = name
        if "ready" in role:
            key, _ = context.members.get(role.get("ready"), ("", ""))
            if key and context.type_names[key] != "Status":
                raise Mismatch(f"{role.get('ready')} is not a status", *role.keys)
            condition = f"{name} and {name} != {call.translate(role.get('ready'))}"
            returned.insert(0, (f"not {name}", "bool"))
        raising = [*call.on_failure, f'raise _error("{function.name}", {name}{remark})']
        failure = [f"if {condition}:", *(f"    {line}" for line in raising)]
    else:
        name = call.local("result")
        handle = context.handle_of(function.signature.result)
        if handle and handle.destroy and not role.keys:
            if creates(context, function):
                role = Role({"owned": ""})
            elif "get" not in context.words.lower(function.name):
                raise Unbindable("who is to destroy its result is not known")
        result = outputs.result(call, role, name)
        returned[:0] = [result] if result else []
        name = f"{name}: {result[1]}" if result and result[0] == name else name * bool(result)

    def invoke(arguments: list[str]) -> list[str]:
        return [f"{name} = " * bool(name) + f"{target}({', '.join(arguments)})", *failure]

    lines = shortcuts.numbers(call) + shortcuts.operands(call) + call.before
    if call.between:
        lines += invoke([slot.first_argument or slot.argument for slot in slots]) + call.between
    return lines + invoke([slot.argument for slot in slots]) + call.after, returned


def _doc(call: Call) -> tuple[str, ...]:
    slots = call.slots.values()
    notes = [f"{slot.name}: {slot.note}." for slot in slots if slot.note and slot.input]
    results = [
        slot.name + f" ({slot.note})" * (bool(slot.note) and not slot.input)
        for slot in slots
        if slot.output
    ]
    notes += [f"Returns {', '.join(results)}."] if results else []
    notes += ["Returns False if not ready."] * ("ready" in call.roles[RESULT])
    # A note may quote an expression from the spec.
    notes = [re.sub(r'[\\"\s]+', " ", note) for note in notes]
    wrapped = [line for n in notes for line in (textwrap.wrap(n, 92) if len(n) > 92 else [n])]
    return (*prototype_doc(call.function.prototype), *[""] * bool(notes), *wrapped)


def _build(call: Call, counts: Globs) -> model.Function:
    function = call.function
    if "raw" in call.roles[RESULT]:
        raise Unbindable("the spec keeps it out of this layer")
    if function.signature.variadic and "fixed" not in call.roles[RESULT]:
        raise Unbindable("its parameters are variadic, or not declared")
    binding.check_ending(call)
    binding.claim(call)
    for slot in call.slots.values():
        call.bind(slot)
        if not slot.argument:
            raise Mismatch(
                f"no role gives {slot.c_name} a value", *(slot.claimed_by or slot).role.keys
            )
    binding.check_counts(call, counts)
    _relations(call)
    lines, returned = _statements(call)
    returns = ", ".join(annotation for _, annotation in returned) or "None"
    if returned:
        lines.append(f"return {', '.join(expression for expression, _ in returned)}")
    return model.Function(
        call.context.function_names[function.name],
        _parameters(call),
        f"tuple[{returns}]" if len(returned) > 1 else returns,
        _doc(call),
        tuple(lines),
        deprecation(function, "_a."),
    )


def _build_destroy(call: Call, cls: str) -> model.Function:
    """A destroy function goes through `close()`, which calls C through a private helper."""
    context, function = call.context, call.function
    if len(call.slots) != 1:
        raise Mismatch("a function that destroys must have one parameter")
    (slot,) = call.slots.values()
    release = outputs.release_name(call, function.name)
    _note_destroyer(call, slot, cls)
    indirect = not context.handle_of(slot.type) and context.handle_of(
        pointee(slot.type) or ir.Void()
    )
    address = "_a.byref(_a.c_void_p(address))" if indirect else "_a.as_pointer(address)"
    lines = [f"_c.{symbol(context, function)}({address})"]
    if is_status(context, function, call.roles[RESULT]):
        lines = [f"if status := {lines[0]}:", f'    raise _error("{function.name}", status)']
    helper = model.Function(
        release, (model.Parameter("address", "int"),), "None", body=tuple(lines)
    )
    context.library.releases.append(helper)
    is_memory = cls.startswith("_a.")
    slot.input = model.Parameter(slot.name, cls.rpartition(".")[2] + " | int" * is_memory)
    slot.role = Role({"consumed": ""}, "inferred from Create and Destroy")
    return model.Function(
        context.function_names[function.name],
        (slot.input,),
        "None",
        (*prototype_doc(function.prototype), "", f"The same as `{slot.name}.close()`."),
        (f"_a.destroy({slot.name}, {slot.quoted}, {cls.removeprefix('_o.')}, {release})",),
        deprecation(function, "_a."),
    )


def _destroyers(context: Context, roles: dict[str, dict[str, Role]]) -> dict[str, str]:
    """The class of what each destroy function takes."""
    found = {handle.destroy: handle.reference for handle in unique(context) if handle.destroy}
    for role in (role for each in roles.values() for role in each.values() if role.get("owned")):
        if place := role.any(*outputs.MEMORY_CLASSES):
            name = context.header.renames.get(role.get("owned"), role.get("owned"))
            found.setdefault(name, "_a.HostMemory" if place == "host" else "_a.DeviceMemory")
    return found


def build_functions(
    context: Context, roles: dict[str, dict[str, Role]], callable_: dict[str, str]
) -> dict[str, Bound]:
    library, destroyers = context.library, _destroyers(context, roles)
    context.destroying = {n for c_name, n in context.function_names.items() if c_name in destroyers}
    counts = Globs(context.spec.names.counts, re.IGNORECASE)
    built: dict[str, Bound] = {}
    for c_name in callable_:
        call = Call(context, context.header.functions[c_name], roles[c_name], binding.bind)
        try:
            cls = destroyers.get(c_name)
            function = _build_destroy(call, cls) if cls else _build(call, counts)
        except Unbindable as reason:
            library.raw_only.append(ir.Skipped(c_name, str(reason)))
            if isinstance(reason, Mismatch) and context.strict:
                context.problem(f"{c_name}: {reason}", *reason.keys or (c_name,))
            continue
        if context.claim(function.name, c_name):
            built[c_name] = Bound(function, call)
    _drop_dependents(context, built)
    for macro, target in context.header.renames.items():
        if target in built and context.plain.get(target) != macro:
            name = function_name(context, macro)
            if name != built[target].function.name and context.claim(name, macro):
                library.aliases[name] = built[target].function.name
    return built


def misfit(calls: set[tuple[str, int]], built: dict[str, Bound]) -> str:
    """What is wrong with the calls that an expression makes, if anything is."""
    for c_name, count in sorted(calls):
        if c_name not in built:
            return f"it needs {c_name}, which is raw-only"
        parameters = [each for each in built[c_name].function.parameters if not each.keyword_only]
        if not sum(not each.default for each in parameters) <= count <= len(parameters):
            return f"{c_name} does not take {count} arguments in Python"
    return ""


def _drop_dependents(context: Context, built: dict[str, Bound]) -> None:
    while broken := {
        n: m for n, b in built.items() if (m := misfit(b.call.translate.called, built))
    }:
        for c_name, reason in broken.items():
            del built[c_name]
            context.library.raw_only.append(ir.Skipped(c_name, reason))
            if context.strict:
                context.problem(f"{c_name}: {reason}", c_name)
