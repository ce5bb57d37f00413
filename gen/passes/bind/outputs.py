"""Parameters that C writes and Python returns, and values whose type an attribute decides."""

from dataclasses import replace

from ... import ir
from ...model import kinds, results, types
from ...model.expressions import (
    NONE,
    ZERO,
    Comparison,
    Conditional,
    Literal,
    Logical,
    Node,
    Variable,
    first,
)
from ...model.functions import Parameter, Result, Step
from ...spec.roles import RESULT, Word
from ..findings import Mismatch, Unbindable
from ..handles import HandleType
from .buffers import take_place
from .call import Call, Slot
from .inputs import check_room
from .pointed import copy, copy_release, parent_of, wrapped
from .words import Words


def read(words: Words, type_: types.Type, raw: Node) -> Node:
    is_number = not isinstance(type_, types.Record | types.Text)
    return results.Flag(raw) if is_number and words.take("flag") else results.Read(type_, raw)


def is_given(text: Node) -> Node:
    """Empty text is false too."""
    return Comparison(("IsNot",), (text, NONE))


def _at_once(call: Call, slot: Slot, value: Node) -> None:
    """Take over what the call has given, before something later can fail and leak it."""
    (call.then if slot.words.take("anyway") else call.after).append(Step(value, slot.name))


def _in_storage(call: Call, slot: Slot, handle: HandleType) -> None:
    """A handle that is the address of a record of ours."""
    record = call.hold(slot, kinds.Output(types.Record(call.types.classes[handle.storage])))
    slot.argument, slot.late, slot.holds = kinds.Reference(record), True, handle.type
    value = replace(
        wrapped(call, slot.words, handle.type, results.AddressOf(record)), storage=record
    )
    _at_once(call, slot, value)
    slot.value, slot.result = slot.variable, Result(slot.name, slot.variable, value)


def single(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("out")
    if (handle := call.handle_of(slot)) and handle.storage:
        return _in_storage(call, slot, handle)
    place = take_place(slot)
    type_ = types.Address() if place else call.element(slot)
    release = copy_release(call, words) if isinstance(type_, types.Text) else ""
    check_room(call, slot, "writes")
    cell = call.hold(slot, kinds.Output(types.Address() if release else type_))
    raw, slot.single, slot.late, slot.holds = first(cell), True, True, type_
    if isinstance(type_, types.Record):
        slot.argument, raw = kinds.Reference(cell), cell
    value: Node
    of = type_ if isinstance(type_, types.Handle) else place
    if of:
        value = wrapped(call, words, of, raw)
        slot.holds = types.Handle("") if place else type_
    elif release:
        value = results.Freed(raw, release, results.CopiedText(raw))
    else:
        value = read(words, type_, raw)
    if isinstance(type_, types.Handle | types.Address | types.Text) and words.take("optional"):
        value = results.Nullable(is_given(raw) if isinstance(type_, types.Text) else raw, value)
    if isinstance(type_, types.Integer | types.Real) and (word := words.take("omit")):
        switch, kind = call.local(call.source.identifier(word.argument, *word.keys)), kinds.Number(
            types.Bool()
        )
        slot.parameter = Parameter(
            switch, kind, default=Literal(False), keyword_only=True, omits=slot.name
        )
        slot.argument = Conditional(Variable(switch), NONE, cell)
    if of or release:
        _at_once(call, slot, value)
        if of and "anyway" in words:
            call.closed.append(slot.variable)
    slot.value = slot.variable if of or release else value
    slot.result = Result(slot.name, slot.value, value)


def _room_and_count(call: Call, slot: Slot) -> tuple[Node, Node | None]:
    words = slot.words
    length = words.take("length")
    if word := words.take("measured"):
        count, slot.measuring = call.counter(call.slot(word.argument)), NONE
        if length:
            room = call.slot(length.argument)
            if room.c_name != word.argument:
                call.supply(room, ZERO)
                room.measuring = room.argument
                call.supply(room, count)
        return count, count
    assert length is not None
    if (word := words.take("count")) is None:
        return call.compute(f"{slot.name}_length", length), None
    if word.argument == RESULT:
        if not isinstance(call.types.stored(call.function.signature.result), types.Integer):
            raise Mismatch("its result is no integer, so it cannot be a count", word.keys)
        call.is_counted = True
        return call.compute(f"{slot.name}_length", length), call.result
    counter = call.slot(word.argument)
    if counter.argument or not (word.argument == length.argument or "inout" in counter.words):
        count = call.counter(counter)
        return call.compute(f"{slot.name}_length", length), count
    return _room_in(call, slot, counter, length), call.counter(counter)


def _room_in(call: Call, slot: Slot, counter: Slot, length: Word) -> Node:
    """For a length that goes in as the room, and comes back as the count."""
    kind, given = kinds.Cell(call.element(counter)), counter.words.take("fixed")
    counter.words.take("inout", "in", "out")
    call.rooms.add(counter.c_name)
    if given or length.argument != counter.c_name:
        room = call.compute(f"{slot.name}_length", given or length)
        counter.argument = kinds.Converted(kind, room, counter.name)
    else:  # only the caller knows
        counter.converts(kind)
    counter.value = first(call.hold(counter))
    return counter.value


def _checked(call: Call, slot: Slot, count: Node | None, held: Node) -> Node | None:
    """A count that has been told the room must stay within it."""
    name = slot.words.argument("count")
    if count and (name == RESULT or name in call.rooms):
        return results.Filled(count, held, call.function.name)
    return count


def array(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("out")
    room, count = _room_and_count(call, slot)
    when = call.between if slot.measuring else call.before
    is_bytes = isinstance(call.types.stored(slot.target), types.Char | types.Void)
    if words.argument("as") == "char" and call.types.text_width(slot.type) == 1:
        is_bytes = bool(words.take("as"))
    elif "as" in words:
        is_bytes = False
    if "text" in words or is_bytes:
        held = call.hold(slot, kinds.OutputBytes(room), when)
        count = _checked(call, slot, count, held)
        slot.gives(results.Characters(held, count, text=bool(words.take("text"))))
    else:
        element = call.element(slot)
        check_room(call, slot, "writes")
        held = call.hold(slot, kinds.OutputArray(element, room), when)
        count = _checked(call, slot, count, held)
        parent = parent_of(call, words) if isinstance(element, types.Handle) else None
        slot.gives(results.Items(element, held, count, parent))
    if slot.measuring:
        slot.argument = Logical("Or", (held, NONE))


def copied(call: Call, slot: Slot) -> None:
    """A pointer to something that is not Python's to keep."""
    slot.words.take("out")
    if ir.pointee(slot.target) is None:
        raise Mismatch(f"{slot.c_name} is not a pointer to a pointer")
    raw = first(call.hold(slot, kinds.Output(types.Address())))
    slot.gives(value := copy(call, slot.words, slot.target, raw, "text" in slot.words))
    if "owned" in slot.words:
        _at_once(call, slot, value)
        slot.result = Result(slot.name, slot.variable, value)


def attribute_table(call: Call, key: Slot) -> str:
    declared, tables = ir.pointee(key.type) or key.type, call.scope.tables.attributes
    names = [f"{call.function.name}.{key.c_name}", ir.spell(declared)]
    if isinstance(enum := ir.resolve(declared), ir.EnumType):
        names.append(enum.key)
    table = next((tables[name] for name in names if name in tables), None)
    if table is None or key.value is None:
        raise Unbindable(f"the spec has no table of attributes for {ir.spell(key.type)}")
    call.tables.add(table)
    return table


def attribute(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("attribute")
    key = call.slot(words.argument("attribute"))
    call.check_first(key)
    table = attribute_table(call, key)
    assert key.value is not None
    size = call.slot(word.argument) if (word := words.take("size")) else None
    if ir.pointee(key.type):  # several, which one call reads
        words.take("out")
        held = call.hold(slot, kinds.OutputAttributes(table, key.value, slot.name))
        slot.gives(results.AttributeValue(held, key.name, several=True))
        if size:
            size.argument = kinds.Part(held, "sizes")
        return
    if words.take("out"):
        held = _read_attribute(call, slot, table, key)
    else:
        held = _write_attribute(call, slot, table, key)
    if size:
        call.supply(size, kinds.Part(held, "size"))


def _read_attribute(call: Call, slot: Slot, table: str, key: Slot) -> Node:
    assert key.value is not None
    length = slot.words.take("length")
    room = call.expression(length, call.slot(length.argument).c_name) if length else None
    held = call.hold(slot, kinds.OutputAttribute(table, key.value, slot.name, room))
    word = slot.words.take("count")
    told = call.counter(call.slot(word.argument)) if word else None
    nbytes, count = (None, told) if length else (told, None)
    slot.gives(results.AttributeValue(held, key.name, nbytes, count))
    return held


def _write_attribute(call: Call, slot: Slot, table: str, key: Slot) -> Node:
    assert key.value is not None
    slot.words.take("in")
    length = slot.words.take("length")
    kind = kinds.Attribute(table, key.value, key.name, many=bool(length))
    slot.takes(kind)
    held = call.hold(slot, kinds.Converted(kind, slot.variable, slot.name))
    if length:
        call.supply(call.slot(length.argument), kinds.Part(held, "count"))
    return held
