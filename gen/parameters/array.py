"""Arrays and other memory, on the host or on a device."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from .. import ir
from ..model import rules
from ..model.arguments import Converted, Kind, Part, Place
from ..model.expressions import NONE, Binary, Group, HelperCall, Literal, Node, Property
from ..model.functions import Entry
from ..resolve.by_value import size_of
from ..resolve.findings import Fault, Mismatch, Unbindable
from ..resolve.scope import ELEMENTS
from ..spec.roles import Word
from ..syntax import annotations
from ..syntax.aliases import Names
from .binding import Call, Slot, binder, has_ability
from .help import Help
from .row import Row

_ARRAYS = {"device": "gpu.Array", "host": "call.HostArray", "memory": "gpu.AnyArray"}
_SIZED = {"device": "gpu.SizedArray", "host": "call.SizedHostArray", "memory": "gpu.SizedAnyArray"}


@dataclass(frozen=True)
class Array(Kind):
    place: Place
    written: bool = False
    element: Node | None = None
    nbytes: Node | None = None  # the least
    exact: bool = False  # no other element type will do, not even as storage
    text: bool = False  # a str will do too

    is_array = True

    @property
    def needs_device(self) -> bool:
        return self.place != "host"

    @property
    def length(self) -> Node | None:
        """In elements, if its size in bytes is so many of its element type."""
        match self.nbytes, self.element:
            case Binary("Mult", HelperCall("itemsize", (self.element,)), length), _:
                return length
            case Binary("Mult", Literal(int(size)), length), Literal(str(name)) if name in ELEMENTS:
                return length if re.fullmatch(rf"[a-z]+{8 * size}", name) else None
        return None

    def refuses(self, value: Node, optional: bool) -> bool:
        return value == NONE and not optional

    def entry(self, row: Row) -> str:
        element = row.element(self.element)
        options = {**row.options, "nbytes": None if self.length else self.nbytes}
        if self.place == "device":
            options["as_storage"] = element and not self.exact
        if row.entry.staged:
            options["bounded"] = bool(count_of(row.entry.name, row.entries))
        said = {"written": self.written, "text": self.text}
        return row.make(_ARRAYS[self.place], element, self.length, **said, **options)

    def annotation(self, names: Names) -> list[str]:
        return [*annotations.in_place(self.place, names), *["str"] * self.text]

    def help(self, text: Help) -> str:
        found = text.array(self.place, self.element, self.length or self.nbytes, not self.length)
        if count := count_of(text.entry.name, text.entries):
            found += f", as long as {count} says"
        return f"{found}.{' Written.' * self.written}{' Text will do too.' * self.text}"


def count_of(name: str, entries: Iterable[Entry]) -> str:
    """The count of a copy or a fill that has this buffer; empty if there is none."""
    for each in entries:
        if isinstance(each.argument, Converted) and name in each.argument.kind.bounds:
            return each.name
    return ""


@dataclass(frozen=True)
class Operand(Kind):
    """Device memory that a descriptor describes."""

    descriptor: Node
    written: bool = False

    is_array = needs_device = True

    def refuses(self, value: Node, optional: bool) -> bool:
        return value == NONE and not optional

    def entry(self, row: Row) -> str:
        return row.make("gpu.Operand", self.descriptor, written=self.written, **row.options)

    def annotation(self, names: Names) -> list[str]:
        return annotations.in_place("device", names)

    def help(self, text: Help) -> str:
        described = f"the type, shape and strides that {text.shown(self.descriptor)} has"
        return f"device array, with {described}.{' Written.' * self.written}"


@dataclass(frozen=True)
class SizedArray(Kind):
    """Memory that supplies its own size, as a workspace does."""

    place: Place
    element: Node | None = None
    text: bool = False
    written: bool = False
    nbytes: Node | None = None  # the least

    is_array = True

    @property
    def needs_device(self) -> bool:
        return self.place != "host"

    def entry(self, row: Row) -> str:
        said = {"nbytes": self.nbytes, "written": self.written, "text": self.text}
        return row.make(_SIZED[self.place], row.element(self.element), **said)

    def annotation(self, names: Names) -> list[str]:
        found = ["str"] * self.text
        if self.place != "device":
            found.append(names.hints.member("HostBuffer"))
        if self.place == "host":
            return [*found, "tuple[int, int]", "None"]
        return [*found, names.gpu.member("Workspace")]

    def help(self, text: Help) -> str:
        what = f"{text.array(self.place, self.element)}, (address, nbytes) or None"
        least = f", which must be at least {text.shown(self.nbytes)} bytes" if self.nbytes else ""
        return f"{what}. C is told its size{least}.{' Written.' * self.written}"


PLACES: tuple[Place, ...] = ("device", "host", "memory")


def take_place(slot: Slot) -> Place | None:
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


@binder(
    "in text described registered unregistered element bytes holds size span unit device "
    "host memory untouched image copies on_device aligned staged in_place paired reports workspace"
)
def buffer(call: Call, slot: Slot) -> None:
    words, pointer = slot.words, ir.resolve(slot.type)
    place = take_place(slot) or ("memory" if "on_device" in words else "device")
    is_typed = place == "device" or "on_device" in words
    written = not words.take("in") and not (isinstance(pointer, ir.Pointer) and pointer.const)
    text = place != "device" and bool(words.take("text"))
    if word := words.take("size"):
        # On the host many a prototype lacks a `const`, so only a size that comes back tells.
        written &= place == "device" or "inout" in call.slot(word.argument).words
        kind = SizedArray(place, _tolerant_element(call, slot), text, written)
        _sized(call, slot, kind, word)
    elif words.take("span"):
        slot.converts(Array(place, written, _tolerant_element(call, slot), text=text))
    elif word := words.take("described"):
        slot.converts(Operand(_descriptor(call, slot, word), written))
    else:
        element = _element(call, slot)
        nbytes = _least_bytes(call, slot, element)
        # On the host, C's pointer types are too often those of some other data's storage.
        is_bytes = element in (Literal("int8"), Literal("uint8"))
        if not is_typed and "element" not in words and (is_bytes or "holds" not in words):
            element = None
        slot.converts(Array(place, written, element, nbytes, place == "device", text))
    words.take("untouched")
    if words.take("registered"):
        call.effects.append(rules.plain("Register", slot.converted))
    elif words.take("unregistered"):
        call.effects.append(rules.plain("Unregister", slot.converted))


def _sized(call: Call, slot: Slot, kind: SizedArray, word: Word) -> None:
    size = call.slot(word.argument)
    if size.supplier is not slot:
        call.fault(f"another parameter supplies {size.c_name}; use `bytes({size.c_name})`", word)
    slot.words.take("optional")
    if least := slot.words.take("bytes"):
        kind = replace(kind, nbytes=call.expression(least))
    slot.takes(kind)
    held = slot.converted
    slot.snapshot = Group((Property(held, "address"), Part(held, "size")))
    call.supply(size, Part(held, "size"))
