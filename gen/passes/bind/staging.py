"""Buffers for which C may be given other memory, for as long as the call lasts."""

from collections.abc import Iterator

from ...model import kinds, steps, types
from ...model.expressions import NONE, Binary, Group, Literal, Node, Variable
from ...model.functions import Parameter, Step
from .call import Call, Slot


def add_switch(call: Call) -> None:
    """A keyword argument that C does not get, and that expressions can use."""
    if word := call.result_words.take("switch"):
        name = call.local(call.source.identifier(word.argument, *word.keys))
        kind = kinds.Number(types.Bool())
        call.switches[word.argument] = Parameter(
            name, kind, default=Literal(False), keyword_only=True
        )
        call.before.append(Step(steps.Switch(name), name))


def _queue(order: Step | None) -> Node | None:
    """What tells the call's stream."""
    match order:
        case Step(value=steps.OnStream(), target=stream):
            return Variable(stream)
        case Step(value=steps.OnHandle(handle=handle)):
            return handle
    return None


def _bytes_used(call: Call, slot: Slot, kind: kinds.Buffer | kinds.SizedBuffer) -> Node | None:
    if isinstance(kind, kinds.SizedBuffer):
        return kinds.Part(call.hold(slot), "size")
    count = call.slots.get(slot.words.argument("span"))
    if count and count.parameter and isinstance(count.parameter.kind, kinds.Extent):
        return Binary("Mult", count.variable, count.parameter.kind.unit)
    return kind.nbytes


def _substitutes(call: Call, slot: Slot, queue: Node | None) -> Iterator[Node]:
    words, kind = slot.words, slot.parameter and slot.parameter.kind
    if not isinstance(kind, kinds.Buffer | kinds.SizedBuffer | kinds.Operand):
        return
    nbytes = None if isinstance(kind, kinds.Operand) else _bytes_used(call, slot, kind)
    if "staged" in words:
        found = call.expression(words["staged"])
        holder, *others = found.items if isinstance(found, Group) else (found,)
        if isinstance(call.held_by(holder), types.Handle):
            words.take("staged")
            yield steps.Staged(call.hold(slot), nbytes or NONE, queue or NONE, (holder, *others))
    if word := words.take("aligned"):
        alignment = call.expression(word)
        if queue and nbytes and not words.any("keep", "untouched"):
            written = isinstance(kind, kinds.SizedBuffer) or kind.written
            yield steps.AlignedCopy(call.hold(slot), nbytes, queue, alignment, written)
        else:
            call.before.append(Step(steps.Aligned(slot.name, call.hold(slot), alignment)))


def contexts(call: Call, order: Step | None) -> Iterator[Step]:
    """What the call runs within: first `order`, so that copies are on the call's stream."""
    if order:
        yield order
    for slot in (each for each in call.slots.values() if each.words.any("staged", "aligned")):
        for each in _substitutes(call, slot, _queue(order)):
            slot.argument = Variable(call.local(f"staged_{slot.name.rstrip('_')}"))
            yield Step(each, slot.argument.name)
