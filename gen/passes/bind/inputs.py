"""Parameters that Python passes in: values, records, sequences and callbacks."""

from dataclasses import replace

from ... import ir
from ...model import kinds, results, types
from ...model.expressions import HelperCall, Literal, Member, Node
from ...spec.roles import REST
from ..byvalue import size_of
from ..findings import Mismatch, Unbindable
from ..sorts import constant
from .call import Call, Slot, by_value


def unsuited(kind: kinds.Kind, value: Node, optional: bool = False) -> bool:
    """Whether a constant from the spec is one that a parameter would refuse."""
    match kind, constant(value):
        case kinds.Enum(type=wanted), Member(enum=enum):
            return enum != wanted.name
        case (kinds.Number() | kinds.Enum() | kinds.Text() | kinds.Path()), Literal(value=None):
            return not optional
        case (kinds.Handle() | kinds.Record() | kinds.Sequence()), Literal(value=None):
            return not optional
        case (kinds.Buffer() | kinds.Operand() | kinds.Cell()), Literal(value=None):
            return not optional
        case kinds.Number(type=types.Real()), Literal(value=given):
            return not isinstance(given, int | float)
        case kinds.Number(type=types.Integer(bits=bits, signed=signed)), Literal(value=int(given)):
            return not 0 <= given + (1 << bits - 1 if signed else 0) < 1 << bits
        case (kinds.Number() | kinds.Enum()), Literal(value=given):
            return not isinstance(given, int)
        case (kinds.Text() | kinds.Path()), Literal(value=given):
            return not isinstance(given, str | bytes)
        case kinds.Record(pad=None), Literal():
            return True
        case (kinds.Handle() | kinds.Sequence()), Literal(value=int() | float()):
            return True
        case kinds.Cell(type=inner), _:
            return unsuited(by_value(inner), value)
    return False


def fixed(call: Call, slot: Slot) -> None:
    word = slot.words["fixed"]
    slot.words.take("fixed")
    value = call.expression(word)
    if isinstance(value, Literal) and value.value is None:
        slot.argument = slot.value = slot.supplied = value
        if isinstance(call.types.stored(slot.type), types.Real | types.Record):
            call.fault(f"{slot.c_name} cannot be None", word)
        return
    is_opaque = ir.pointee(slot.type) and not call.source.is_complete(slot.target)
    if is_opaque or isinstance(ir.resolve(slot.target), ir.Signature):
        if isinstance(number := constant(value), Literal) and isinstance(number.value, int):
            slot.argument, slot.value, slot.supplied = (
                kinds.Converted(kinds.Address()),
                value,
                value,
            )
            return
    call.supply(slot, value)
    if isinstance(call.types.stored(slot.type), types.String) and isinstance(value, Literal):
        slot.argument = kinds.Converted(kinds.Text())
    if isinstance(slot.argument, kinds.Converted) and unsuited(slot.argument.kind, value):
        call.fault(f"{slot.c_name} cannot be {word.argument}", word)


def plain(call: Call, slot: Slot) -> None:
    """A number, enum, handle, record or string that is passed as it is."""
    words = slot.words
    words.take("value")
    if slot.can_hold_address and (word := words.take("path", "address", "text")):
        if word.name != "address":
            words.take("in")
        text = kinds.Text(call.types.text_width(slot.type) or 1)
        slot.converts({"path": kinds.Path(), "address": kinds.Address(), "text": text}[word.name])
        return
    type_ = call.types.value(_declared(call, slot))
    kind = by_value(type_)
    match kind:
        case kinds.Address():
            raise Unbindable(f"the role of {ir.spell(slot.type, slot.c_name)} is not known")
        case kinds.Record() if word := words.take("pad"):
            kind = replace(kind, pad=call.expression(word))
            if isinstance(kind.pad, Literal) and not isinstance(kind.pad.value, int | float):
                call.fault(f"a field cannot be padded with {word.argument}", word)
        case kinds.Handle():
            kind = _handle(call, slot, kind)
        case kinds.Enum():
            slot.snapshot = results.Read(type_, HelperCall("int", (slot.variable,)))
    if isinstance(type_, types.Handle):
        words.take("in")
    if word := words.take("becomes"):
        slot.value = slot.variable
        slot.options["becomes"] = call.expression(word)
    if isinstance(kind, kinds.Record) and "optional" in words:
        slot.takes(kind)  # NULL is no record
    else:
        slot.converts(kind)
    slot.holds = type_


def _declared(call: Call, slot: Slot) -> ir.Type:
    if (word := slot.words.take("as")) is None or slot.c_name == REST:
        return slot.type
    named = call.types.named(word.argument)
    before, after = (call.types.stored(each) for each in (slot.type, named))
    if before != after and any(isinstance(each, types.Real) for each in (before, after)):
        call.fault(f"C takes {ir.spell(slot.type)} in other registers than {word.argument}", word)
    return named


def _handle(call: Call, slot: Slot, kind: kinds.Handle) -> kinds.Handle:
    if word := slot.words.take("also"):
        other = call.types.value(call.types.named(word.argument))
        if not isinstance(other, types.Handle):
            raise Mismatch(f"{word.argument} is not a handle")
        return replace(kind, also=other)
    if slot.words.take("inout"):
        return replace(kind, changes=True, filled_in=True)
    handle, is_first = call.handle_of(slot), slot is next(iter(call.slots.values()))
    if handle and handle.spec.event:
        return replace(kind, is_event=True)
    return replace(kind, changes=is_first and "set" in call.source.stems.lower(call.function.name))


def check_room(call: Call, slot: Slot, use: str) -> None:
    """`as` must not make an element smaller than C is declared to find it."""
    word = slot.words.role.words.get("as")
    if word and word in slot.words.taken and call.source.is_complete(slot.target):
        sizes = [size_of(call.source, t) for t in (call.types.named(word.argument), slot.target)]
        if sizes[0] < sizes[1]:
            call.fault(f"C {use} {sizes[1]} bytes, but {word.argument} has {sizes[0]}", word)


def referenced(call: Call, slot: Slot) -> None:
    """One value that C reads through a pointer, and with `inout` may change."""
    type_, changes = call.element(slot), "inout" in slot.words
    slot.words.take("inout", "in")
    check_room(call, slot, "reads")
    slot.single, slot.holds, optional = True, type_, "optional" in slot.words
    if isinstance(type_, types.Record):
        slot.converts(kinds.Record(type_, changes=changes, by_value=False))
        return
    slot.converts(kinds.Cell(type_, changes))
    if changes:
        content = results.Content(type_)
        slot.gives(results.Nullable(slot.converted, content) if optional else content)


def sequence(call: Call, slot: Slot) -> None:
    kind = kinds.Sequence(call.element(slot))
    check_room(call, slot, "reads")
    slot.words.take("in")
    word = slot.words.take("atleast", "length")
    assert word is not None
    counter = call.slots.get(word.argument)
    if counter and counter.supplier is not slot:
        counter = None
    if word.name == "atleast" and not counter:
        kind = replace(kind, at_least=call.expression(word))
    elif not counter:
        kind = replace(kind, length=call.expression(word))
    slot.converts(kind)
    slot.value = array = slot.converted
    slot.snapshot = results.Snapshot(array)
    if "optional" in slot.words:
        slot.snapshot = results.Nullable(array, slot.snapshot)
    if counter:
        call.supply(counter, kinds.Length(array, "optional" in slot.words))


def counted_text(call: Call, slot: Slot) -> None:
    counter = call.slots.get(slot.words.argument("length"))
    if counter is None or counter.supplier is not slot:
        raise Mismatch(f"the length of {slot.c_name} must be a parameter that it can supply")
    for name in ("text", "length", "in"):
        slot.words.take(name)
    slot.converts(kinds.CountedText())
    call.supply(counter, kinds.Length(slot.converted, "optional" in slot.words))


def buffer_list(call: Call, slot: Slot) -> None:
    """A sequence of buffers, whose sizes are another sequence."""
    words = slot.words
    sequence(call, slot)
    listed = slot.argument
    assert isinstance(listed, kinds.Converted) and isinstance(listed.kind, kinds.Sequence)
    sizes = call.slot(words.argument("bytes"))
    if sizes.words.argument("length") != words.argument("length"):
        raise Mismatch(f"{sizes.c_name} is not an array as long as {slot.c_name}")
    words.take("bytes")
    values = call.expression(words["bytes"])
    kind = kinds.BufferList(listed.kind, "in" not in words, values, sizes.name)
    lists = (each.parameter for each in call.slots.values() if each.parameter)
    other = next((each.name for each in lists if isinstance(each.kind, kinds.BufferList)), "")
    is_pair = other != slot.name and "optional" not in words
    kind = replace(kind, touches=not words.take("untouched"), other_side=other if is_pair else "")
    slot.converts(kind)


def options(call: Call, slot: Slot) -> None:
    """Parallel arrays of keys and `void *` values, as one mapping."""
    keys, count = map(call.slot, option_names(slot))
    kind = kinds.Options(call.element(keys))
    for name in ("options", "optional"):
        slot.words.take(name)
    keys.words.take("name")
    slot.name, keys.name = keys.name, slot.name
    slot.takes(kind)
    keys.argument = keys.supplied = kinds.Part(slot.converted, "keys")
    call.supply(count, kinds.Part(slot.converted, "count"))


def option_names(slot: Slot) -> list[str]:
    names = [name.strip() for name in slot.words.argument("options").split(",")]
    if len(names) != 2:
        reason = "options takes the parameters for the keys and for their number"
        raise Mismatch(reason, slot.words["options"].keys)
    return names


def kernel_arguments(call: Call, slot: Slot) -> None:
    word = slot.words["arguments"]
    kernel = call.slot(word.argument)
    if not has_ability(call, kernel, "kernel"):
        call.fault(f"{kernel.c_name} is no handle that [handles] calls a kernel", word)
    for name in ("arguments", "optional"):
        slot.words.take(name)
    slot.takes(kinds.KernelArguments(kernel.variable))


def has_ability(call: Call, slot: Slot, key: str) -> bool:
    """Whether it is a handle with that key of [handles], or with a base that may stand for it."""
    call.bind(slot)
    if (handle := call.types.handles.by_type.get(slot.holds)) is None:
        return False
    foreign = handle.name in call.types.imported
    return bool(getattr(handle.spec, key) or handle.spec.base or foreign)
