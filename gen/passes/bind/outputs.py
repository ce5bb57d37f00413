"""Parameters that C writes and Python returns, and values whose type an attribute decides."""

from dataclasses import replace

from ... import ir
from ...model import kinds, results, steps, types
from ...model.expressions import NONE, ZERO, Conditional, Literal, Logical, Node, Variable, first
from ...model.functions import Parameter, Result, Step
from ..findings import Mismatch, Unbindable
from .buffers import take_place
from .call import Call, Slot
from .inputs import check_room
from .words import Words


def _parent(call: Call, words: Words) -> Node | None:
    if "within" not in words:
        return None
    parent = call.expression(words["within"], after=True)
    return parent if call.may_be(parent, types.Handle) and words.take("within") else None


def _release(call: Call, words: Words, of: types.Handle | kinds.Place) -> str:
    """The C function that ends an owned output."""
    handles = call.types.handles.by_name.values()
    usual = next((each.destroy for each in handles if each.type == of), "")
    word = words["owned"]
    function = call.source.function(word.argument or usual)
    if function is None:
        noun = of.name if isinstance(of, types.Handle) else f"block of {of} memory"
        raise Mismatch(f"no function is known to destroy a {noun}")
    if not isinstance(of, types.Handle) and any(h.destroy == function.name for h in handles):
        raise Mismatch(f"{function.name} destroys a handle, and not memory")
    if len(function.signature.parameters) != 1:
        if not isinstance(of, types.Handle) or function.name == usual:
            raise Mismatch("a function that destroys must have one parameter")
        call.fault(f"{function.name} cannot destroy, since it has not one parameter", word)
        return usual
    return function.name


def wrapped(call: Call, words: Words, of: types.Handle | kinds.Place, raw: Node) -> Node:
    """The object for a handle or an allocation that the call has given."""
    found = results.Wrapped(of, raw, parent=_parent(call, words))
    if words.take("owned") and (release := _release(call, words, of)):
        call.releases.add(release)
        if not isinstance(of, types.Handle):  # so that a second try may find room
            call.undo.append(steps.Settle())
        found = replace(found, release=release, reused=bool(words.take("reused")))
    if not isinstance(of, types.Handle) and (word := words.take("bytes")):
        found = replace(found, nbytes=call.expression(word, after=True))
    if of == "device" and found.release and "queued" in words:
        stream = call.expression(words["queued"], after=True)
        if getattr(call.held_by(stream), "is_stream", False) and words.take("queued"):
            found = replace(found, stream=stream)
    return found


def text_release(call: Call, words: Words) -> str:
    """The C function that frees a text, if the role names one that can."""
    if not words.argument("owned") or (word := words.take("owned")) is None:
        return ""
    if (function := call.source.function(word.argument)) is None:
        call.fault(f"no function is called {word.argument}", word)
    elif [bool(ir.pointee(each.type)) for each in function.signature.parameters] != [True]:
        call.fault(f"{word.argument} cannot free text, since it takes not just a pointer", word)
    else:
        call.releases.add(function.name)
        return function.name
    return ""


def read(words: Words, type_: types.Type, raw: Node) -> Node:
    is_number = not isinstance(type_, types.Record | types.Text)
    return results.Flag(raw) if is_number and words.take("flag") else results.Read(type_, raw)


def single(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("out")
    place = take_place(slot)
    type_ = types.Address() if place else call.element(slot)
    release = text_release(call, words) if isinstance(type_, types.Text) else ""
    check_room(call, slot, "writes")
    cell = call.hold(slot, kinds.Output(types.Address() if release else type_))
    raw, slot.single, slot.late, slot.holds = first(cell), True, True, type_
    if isinstance(type_, types.Record):
        slot.argument, raw = kinds.Reference(cell), cell
    of = type_ if isinstance(type_, types.Handle) else place
    if of:
        value = wrapped(call, words, of, raw)
        slot.holds = types.Handle("") if place else type_
    else:
        value = results.OwnedText(raw, release) if release else read(words, type_, raw)
    if isinstance(type_, types.Handle | types.Address | types.Text) and words.take("optional"):
        value = results.Nullable(raw, value)
    if isinstance(type_, types.Integer | types.Real) and (word := words.take("omit")):
        switch, kind = call.local(call.source.identifier(word.argument, *word.keys)), kinds.Number(
            types.Bool()
        )
        slot.parameter = Parameter(
            switch, kind, default=Literal(False), keyword_only=True, omits=slot.name
        )
        slot.argument = Conditional(Variable(switch), NONE, cell)
    if of or release:
        # At once, so that nothing later can fail and leak it.
        call.after.append(Step(value, slot.name))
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
    counter = call.slot(word.argument)
    if word.argument == length.argument and not counter.argument:
        # It goes in as the room, which only the caller knows, and comes back as the count.
        counter.converts(kinds.Cell(call.element(counter)))
        counter.value = first(call.hold(counter))
        counter.words.take("inout", "in", "out")
    count = call.counter(counter)
    return call.compute(f"{slot.name}_length", length), count


def array(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("out")
    room, count = _room_and_count(call, slot)
    when = call.between if slot.measuring else call.before
    is_bytes = isinstance(call.types.stored(slot.target), types.Char | types.Void)
    if "text" in words or (is_bytes and "as" not in words):
        held = call.hold(slot, kinds.OutputBytes(room), when)
        slot.gives(results.Characters(held, count, text=bool(words.take("text"))))
    else:
        element = call.element(slot)
        check_room(call, slot, "writes")
        held = call.hold(slot, kinds.OutputArray(element, room), when)
        parent = _parent(call, words) if isinstance(element, types.Handle) else None
        slot.gives(results.Items(element, held, count, parent))
    if slot.measuring:
        slot.argument = Logical("Or", (held, NONE))


def copied(call: Call, slot: Slot) -> None:
    """A pointer to an array that the library goes on owning."""
    for name in ("copied", "out"):
        slot.words.take(name)
    count = call.counter(call.slot(slot.words.argument("copied")))
    if (target := ir.pointee(slot.target)) is None:
        raise Mismatch(f"{slot.c_name} is not a pointer to a pointer")
    raw = first(call.hold(slot, kinds.Output(types.Address())))
    is_bytes = isinstance(call.types.stored(target), types.Char | types.Void)
    slot.gives(results.Copied(None if is_bytes else call.types.value(target), raw, count))


def attribute(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("attribute")
    key = call.slot(words.argument("attribute"))
    call.check_first(key)
    enum = ir.resolve(ir.pointee(key.type) or key.type)
    table = call.scope.tables.attributes.get(enum.key) if isinstance(enum, ir.EnumType) else None
    if table is None or key.value is None:
        raise Unbindable(f"the spec has no table of attributes for {ir.spell(key.type)}")
    call.tables.add(table)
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
