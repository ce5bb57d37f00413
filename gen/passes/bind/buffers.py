"""Parameters that are memory, and numbers that are passed through a pointer."""

from dataclasses import replace

from ... import ir
from ...model import kinds, results, rules
from ...model.expressions import NONE, Binary, Group, HelperCall, Literal, Node, Property
from ...model.functions import Parameter
from ...spec.roles import Word
from ..byvalue import size_of
from ..expressions import ELEMENTS
from ..findings import Fault, Mismatch, Unbindable
from .call import Call, Slot
from .inputs import has_ability

PLACES: tuple[kinds.Place, ...] = ("device", "host", "memory")


def take_place(slot: Slot) -> kinds.Place | None:
    word = slot.words.take(*PLACES)
    return next((place for place in PLACES if word and word.name == place), None)


def _declared_element(call: Call, slot: Slot) -> Node | None:
    target = ir.pointee(slot.target) if "pointers" in slot.words else slot.target
    assert target is not None
    if isinstance(target, ir.Alias) and target.name in call.source.spec.elements:
        return Literal(call.source.spec.elements[target.name])
    number = ir.resolve(target)
    if isinstance(number, ir.Scalar) and number.kind in ("int", "uint", "float"):
        return Literal(f"{number.kind}{8 * number.size}")
    return None


def _element(call: Call, slot: Slot, after: bool = False) -> Node | None:
    """The name of the element type, or None if any will do."""
    if (word := slot.words.take("element")) is None:
        return _declared_element(call, slot)
    node = call.expression(word, after=after)
    if not call.resolver.check_element(node, word.keys) and isinstance(node, Literal):
        return _declared_element(call, slot) or node
    return node


def _tolerant_element(call: Call, slot: Slot) -> Node | None:
    """Beside a size or a span, where the first release never looked at the expression."""
    try:
        return _element(call, slot) if "element" in slot.words else None
    except Unbindable as reason:
        text = f"{call.function.name}: {reason}"
        call.resolver.faults.append(Fault(text, slot.words["element"].keys))
        return None


def _descriptor(call: Call, slot: Slot, word: Word) -> Node:
    """The one that the role names, else the nearest before a buffer or the last for a scale."""
    slots = list(call.slots.values())
    if word.argument:
        found = call.slot(word.argument)
        if not has_ability(call, found, "describes"):
            call.fault(f"{found.c_name} is no handle that describes buffers", word)
    else:
        candidates = slots[: slots.index(slot)] if word.name == "described" else slots
        describing = [s for s in candidates if (h := call.handle_of(s)) and h.spec.describes]
        if not describing:
            raise Mismatch(f"no descriptor describes {slot.c_name}")
        found = describing[-1]
    call.bind(found)
    return found.variable


def _least_bytes(call: Call, slot: Slot, element: Node | None) -> Node | None:
    if "holds" in slot.words and (size := _element_size(call, slot, element)):
        slot.words.take("holds")
        return Binary("Mult", size, call.expression(slot.words["holds"]))
    if word := slot.words.take("bytes"):
        return call.expression(word)
    return Literal(slot.length * size_of(call.source, slot.target)) if slot.length else None


def _element_size(call: Call, slot: Slot, element: Node | None) -> Node | None:
    is_unknown = isinstance(element, Literal) and element.value not in ELEMENTS
    if "element" in slot.words and element and not is_unknown:
        return HelperCall("itemsize", (element,))
    if call.source.is_complete(slot.target):
        return Literal(size_of(call.source, slot.target))
    return HelperCall("itemsize", (element,)) if element else None


def buffer(call: Call, slot: Slot) -> None:
    words, pointer = slot.words, ir.resolve(slot.type)
    place = take_place(slot) or ("memory" if "on_device" in words else "device")
    is_typed = place == "device" or "on_device" in words
    written = not words.take("in") and not (isinstance(pointer, ir.Pointer) and pointer.const)
    text = place != "device" and bool(words.take("text"))
    if word := words.take("size"):
        # On the host many a prototype lacks a `const`, so only a size that comes back tells.
        written &= place == "device" or "inout" in call.slot(word.argument).words
        kind = kinds.SizedBuffer(place, _tolerant_element(call, slot), text, written)
        _sized(call, slot, kind, word)
    elif words.take("span"):
        slot.converts(kinds.Buffer(place, written, _tolerant_element(call, slot), text=text))
    elif word := words.take("described"):
        slot.converts(kinds.Operand(_descriptor(call, slot, word), written))
    else:
        element = _element(call, slot)
        nbytes = _least_bytes(call, slot, element)
        # On the host, C's pointer types are too often those of some other data's storage.
        is_bytes = element in (Literal("int8"), Literal("uint8"))
        if not is_typed and "element" not in words and (is_bytes or "holds" not in words):
            element = None
        slot.converts(kinds.Buffer(place, written, element, nbytes, place == "device", text))
    words.take("untouched")
    if words.take("registered"):
        call.effects.append(rules.Register(slot.converted))
    elif words.take("unregistered"):
        call.effects.append(rules.Unregister(slot.converted))


def pointer_table(call: Call, slot: Slot) -> None:
    words, member = slot.words, ir.resolve(slot.target)
    queuing = [s for s in call.slots.values() if (h := call.handle_of(s)) and h.spec.queues]
    if not queuing:
        raise Mismatch(f"{slot.c_name} needs a handle that `queues`, to upload its addresses")
    written = not words.take("in") and not (isinstance(member, ir.Pointer) and member.const)
    count, holds = (words.take(name) for name in ("pointers", "holds"))
    assert count is not None
    kind = kinds.PointerTable(
        queuing[0].variable,
        call.expression(count),
        _element(call, slot),
        call.expression(holds) if holds else None,
        written,
    )
    slot.converts(kind)


def _sized(call: Call, slot: Slot, kind: kinds.SizedBuffer, word: Word) -> None:
    size = call.slot(word.argument)
    if size.supplier is not slot:
        call.fault(f"another parameter supplies {size.c_name}; use `bytes({size.c_name})`", word)
    slot.words.take("optional")
    slot.takes(kind)
    held = slot.converted
    slot.snapshot = Group((Property(held, "address"), kinds.Part(held, "size")))
    call.supply(size, kinds.Part(held, "size"))


def extent(call: Call, slot: Slot, buffers: list[Slot]) -> bool:
    """Bind the count of a copy or a fill, if any of its buffers does bound it."""
    for each in buffers:
        call.bind(each)
    buffers = [each for each in buffers if each.words["span"] in each.words.taken]
    if not buffers:
        return False
    units = [each.words["unit"] for each in buffers if "unit" in each.words]
    for each in buffers:
        if units and each.words.argument("unit") == units[0].argument:
            each.words.take("unit")
    for each in (each for each in buffers if not units and call.source.is_complete(each.target)):
        if ir.pointee(each.type) and (size := size_of(call.source, each.target)) > 1:
            why = f"{slot.c_name} is taken to count bytes; say `unit({size})` or `unit(1)`"
            call.fault(why, each.words["span"])
    unit = call.expression(units[0]) if units else Literal(1)
    touches = not any("untouched" in each.words for each in buffers)
    call.supply(slot, slot.variable)
    assert isinstance(slot.argument, kinds.Converted)
    kind = kinds.Extent(slot.argument.kind, tuple(each.name for each in buffers), unit, touches)
    slot.argument, slot.supplied = kinds.Converted(kind), None
    slot.words.take("optional")
    slot.parameter = Parameter(slot.name, kind, default=NONE)
    return True


def scale(call: Call, slot: Slot) -> None:
    slot.words.take("scale")
    kind = kinds.Scale(_descriptor(call, slot, slot.words["scale"]))
    slot.takes(kind)


def _widest(element: Node | None) -> type[int] | type[float] | type[complex]:
    name = str(element.value) if isinstance(element, Literal) else ""
    if name.startswith(("int", "uint")):
        return int
    return float if name.startswith("float") else complex


def scalar(call: Call, slot: Slot) -> None:
    """Numbers behind a pointer: on the host, or on the device if the library's mode says so."""
    words = slot.words
    words.take("scalar")
    # Its type may be another output, so there is room for the largest.
    is_late = "out" in words and not words.any("on_device", "length")
    if (element := _element(call, slot, after=is_late)) is None:
        call.fault(f"the type of {slot.c_name} is not known; give `element`", words["scalar"])
    elif isinstance(element, Literal) and str(element.value).startswith(("float8", "float4")):
        if "on_device" not in words:
            call.fault(f"Python has no number of type {element.value}", words["scalar"])
    if is_late:
        words.take("out")
        slot.argument = kinds.OutputBytes(Literal(16))
        slot.gives(results.NumberIn(element or NONE))
        return
    kind = kinds.Scalar(element or NONE, _widest(element))
    if word := words.take("on_device"):
        kind = replace(kind, on_device=call.expression(word))
    if word := words.take("length"):
        kind = replace(kind, length=call.expression(word))
    elif kind.on_device and not words.any("out", "inout") and (word := words.take("holds")):
        kind = replace(kind, holds=call.expression(word))
    direction = words.take("inout", "out", "in")
    if direction is None or direction.name == "in":
        slot.converts(kind)
    else:
        _scalar_result(call, slot, kinds.ScalarResult(kind, read=direction.name == "inout"))


def _scalar_result(call: Call, slot: Slot, kind: kinds.ScalarResult) -> None:
    if kind.read:
        slot.takes(kind)
    elif kind.scalar.on_device:
        slot.parameter = Parameter(slot.name, kind, default=NONE, keyword_only=True)
    slot.argument, slot.supplied = kinds.Converted(kind), None if slot.parameter else NONE
    slot.gives(results.Computed())
