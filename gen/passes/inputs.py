"""Parameters that Python passes in: values, records, sequences and callbacks."""

from .. import ir, model
from . import values
from .call import Call, Slot
from .context import Unbindable
from .expressions import Mismatch
from .handles import pointee


def fixed(call: Call, slot: Slot) -> None:
    text = slot.role.get("fixed")
    if text == "None":
        slot.argument = slot.value = "None"
    else:
        call.supply(slot, call.compute(slot.name, text))


def plain(call: Call, slot: Slot) -> None:
    """A number, enum, handle, record or string that is passed as it is."""
    context, role = call.context, slot.role
    type_ = values.named_type(context, role.get("as")) if "as" in role else slot.type
    value = values.TEXT if role.any("text", "path") else call.value(type_)
    value = values.ADDRESS if "address" in role else value
    if value is values.ADDRESS and "address" not in role:
        raise Unbindable(f"the role of {ir.spell(slot.type, slot.c_name)} is not known")
    convert, takes, note = value.convert, value.takes, ""
    if "path" in role:
        convert, takes = "_a.path({0}, {1})", "PathLike"
    elif "pad" in role and value.is_record:
        filler = call.translate(role.get("pad"))
        convert, takes = f"_a.padded({{0}}, {{1}}, _t.{value.gives}, {filler})", f"{takes} | int"
        note = f"fields left out are {filler}"
    elif value.handle and "also" in role:
        other = call.value(values.named_type(context, role.get("also")))
        if other.handle is None:
            raise Mismatch(f"{role.get('also')} is not a handle")
        convert, takes = f"{convert[:-1]}, {other.handle.reference})", f"{takes} | {other.gives}"
    elif value.handle and not value.handle.spec.stream and _changes(call, slot):
        convert = convert.replace("_a.handle", "_a.changing")
        note = "filled in by the call" if "inout" in role else ""
    slot.takes(takes, note)
    slot.argument = slot.or_none(convert.format(slot.name, slot.quoted))
    if slot.argument.startswith(("_a.i32(", "_a.u32(", "_a.enum(")):
        call.guarded[slot.name] = slot.argument, f"_t.{value.gives}" * (value.code[0] == "@")
        slot.argument = slot.name
    if value.handle and slot.argument.startswith("_a.handle(") and "also" not in role:
        slot.handle_class = value.handle.reference
    if value.code[0] == "@" and not value.is_record:
        slot.snapshot = value.returned.format(f"int({slot.name})")


def _changes(call: Call, slot: Slot) -> bool:
    """Whether a descriptor may describe something else after the call."""
    handle = call.context.handle_of(slot.type)
    sets = slot is next(iter(call.slots.values()))
    sets = sets and "set" in call.context.words.lower(call.function.name)
    return "inout" in slot.role or bool(sets and handle and handle.spec.describes)


def referenced(call: Call, slot: Slot) -> None:
    """One value that C reads through a pointer, and with `inout` may change."""
    value, changes = call.element(slot), "inout" in slot.role
    slot.single = True
    if value.is_record:
        convert = f"_a.mutable({{0}}, {{1}}, _t.{value.gives})" if changes else value.convert
        slot.takes(value.gives if changes else value.takes, "changed by the call" * changes)
        converted = convert.format(slot.name, slot.quoted)
        if "keep" in slot.role:
            slot.kept = converted = call.hold(slot, slot.or_none(converted))
            slot.argument = f"_a.reference({converted})"
        else:
            slot.argument = slot.or_none(f"_a.byref({converted})")
        return
    slot.takes(value.takes, "the new value is returned" * changes)
    slot.argument = call.hold(
        slot, slot.or_none(f"_a.cell({slot.name}, {slot.quoted}, {value.codec})")
    )
    if changes:
        optional = "optional" in slot.role
        gives = value.gives + " | None" * optional
        read = call.local(f"new_{slot.name}")
        call.after.append(
            f"{read}: {gives} = {f'{slot.argument} and ' * optional}{slot.argument}[0]"
        )
        slot.output = read, gives


def sequence(call: Call, slot: Slot) -> None:
    value, role = call.element(slot), slot.role
    at_least = "atleast" in role
    text = role.get("atleast" if at_least else "length")
    converted = f"_a.array({slot.name}, {slot.quoted}, {value.codec})"
    slot.kept = slot.argument = slot.value = array = call.hold(slot, slot.or_none(converted))
    slot.snapshot = f"{array} and tuple({array})" if "optional" in role else f"tuple({array})"
    counter = call.slots.get(text)
    if counter and counter.claimed_by is slot:
        call.supply(counter, f"len({array} or ())" if "optional" in role else f"len({array})")
        note = f"gives {text}"
    else:
        length = call.translate(text)
        call.before.append(
            f"_a.check_length({array}, {slot.quoted}, {length}{', True' * at_least})"
        )
        note = f"{'at least ' * at_least}{text} values"
    slot.takes(f"Sequence[{value.takes}]", f"on the host; {note}")


def buffers(call: Call, slot: Slot) -> None:
    """A sequence of buffers, whose sizes are another sequence."""
    call.before.append(f"{slot.name} = _a.listed({slot.name}, {slot.quoted})")
    sequence(call, slot)
    sizes = call.slot(slot.role.get("bytes"))
    if sizes.role.get("length") != slot.role.get("length"):
        raise Mismatch(f"{sizes.c_name} is not an array as long as {slot.c_name}")
    given = f"{slot.name}, {slot.quoted}, {'in' not in slot.role}, {call.translate(sizes.c_name)}"
    call.before.append(f"_a.each_holds({given})")
    slot.note += f"; each checked against {sizes.name}"


def options(call: Call, slot: Slot) -> None:
    """Parallel arrays of keys and `void *` values, as one mapping."""
    keys, count = (call.slot(name.strip()) for name in option_names(slot))
    key = call.element(keys)
    slot.name = keys.name
    slot.takes(f"Mapping[{key.gives}, Any] | None", "each value is a number or a buffer")
    names = [call.local(f"c_{keys.name}_{part}") for part in ("keys", "values", "count")]
    call.before.append(f"{', '.join(names)} = _a.options({slot.name}, {slot.quoted}, {key.codec})")
    keys.argument, slot.argument = names[:2]
    slot.kept = slot.argument
    call.supply(count, names[2])


def option_names(slot: Slot) -> list[str]:
    names = [name.strip() for name in slot.role.get("options").split(",")]
    if len(names) != 2:
        raise Mismatch("options takes the parameters for the keys and for their number")
    return names


def kernel_arguments(call: Call, slot: Slot) -> None:
    kernel = call.slot(slot.role.get("arguments"))
    call.bind(kernel)
    # The kernel is checked first, since packing asks it for the sizes of its parameters.
    kernel.argument, kernel.handle_class = call.hold(kernel, kernel.argument), ""
    slot.takes("Sequence[Any]", "numbers, scalars, records and device arrays, checked by size")
    slot.argument = f"_a.kernel_arguments({slot.name}, {kernel.name})"


def callback(call: Call, slot: Slot) -> None:
    signature, role = ir.resolve(pointee(slot.type) or ir.Void()), slot.role
    if not isinstance(signature, ir.Signature):
        raise Mismatch(f"{slot.c_name} is not a pointer to a function")
    code, parameters, result = values.callback(call.context, signature)
    data = call.slot(role.get("callback")) if role.get("callback") else None
    if data and "ptr" not in code.rpartition(")")[0]:
        raise Mismatch(f"{slot.c_name} takes no user data")
    made = f'_a.Callback(_t._tables, "{code}", {slot.name}, {slot.quoted}'
    made += f", {data.name})" if data else ")"
    pinned = not role.any("keep", "transient")
    if pinned:
        made += f".pin({call.translate(role.get('once')) if 'once' in role else ''})"
    slot.kept = held = call.hold(slot, made)
    call.on_failure += [f"{held}.unpin()"] * pinned
    note = "kept alive for as long as the library may call it"
    slot.takes(f"Callable[[{', '.join(parameters)}], {result}]", note)
    slot.argument = f"{held}.pointer"
    if data:
        data.input = model.Parameter(data.name, "object", "None")
        data.argument, data.note = f"{held}.token", f"any object; {slot.name} gets it back"
