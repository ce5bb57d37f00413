"""Picks the way to bind each parameter, and refuses roles that do not suit it or each other."""

from collections.abc import Callable

from ... import ir
from ...model import types
from ...spec.roles import REST, RESULT
from ..findings import Mismatch
from . import buffers, callbacks, inputs, outputs, pointed, variadic
from .buffers import PLACES
from .call import Call, Slot

Binder = Callable[[Call, Slot], None]

_ANYWHERE = "name default optional keep share moves remember consumed value requires"
# The words that may stand beside each binder's own. One that it then does not take is reported.
_WORDS: dict[Binder, str] = {
    inputs.fixed: "fixed",
    inputs.plain: "in inout as also pad text path address becomes captures carries untouched "
    "image written in_place",
    inputs.referenced: "in inout as",
    inputs.sequence: "in length atleast as text device memory",
    inputs.buffer_list: "in length bytes device memory untouched in_place",
    inputs.options: "options",
    inputs.kernel_arguments: "arguments",
    inputs.counted_text: "in length text",
    callbacks.callback: "callback once transient",
    variadic.by_option: "attribute transient",
    buffers.buffer: "in text described registered unregistered element bytes holds size span unit "
    "device host memory untouched image copies on_device aligned staged in_place paired reports",
    buffers.pointer_table: "pointers in element holds in_place",
    buffers.scale: "scale",
    buffers.scalar: "scalar in out inout element on_device length holds",
    outputs.single: "out as flag text owned reused within bytes device host memory omit queued "
    "anyway field",
    outputs.array: "out length measured count text as within",
    outputs.copied: "copied out text owned as anyway",
    outputs.attribute: "attribute in out length count size",
}
# These would hand an address to a parameter that takes a number.
_BY_ADDRESS = (buffers.buffer, buffers.scale, buffers.scalar, inputs.kernel_arguments)


def _binder(call: Call, slot: Slot) -> Binder:
    words = slot.words
    if slot.c_name == REST and "attribute" in words and "out" not in words:
        return variadic.by_option
    for word, binder in (
        ("fixed", inputs.fixed),
        ("attribute", outputs.attribute),
        ("scalar", buffers.scalar),
        ("scale", buffers.scale),
        ("pointers", buffers.pointer_table),
        ("copied", outputs.copied),
    ):
        if word in words:
            return binder
    if "out" in words:
        return outputs.array if words.any("length", "measured") else outputs.single
    if "length" in words and "bytes" in words and words.any("device", "memory"):
        return inputs.buffer_list
    if "length" in words and "text" in words and call.types.text_width(slot.type) == 1:
        return inputs.counted_text
    if words.any("length", "atleast"):
        return inputs.sequence
    if words.any(*PLACES, "described", "on_device"):
        return buffers.buffer
    for word, binder in (
        ("options", inputs.options),
        ("arguments", inputs.kernel_arguments),
        ("callback", callbacks.callback),
    ):
        if word in words:
            return binder
    is_string = words.any("text", "path") and call.types.text_width(slot.type)
    if words.any("in", "inout") and not call.handle_of(slot) and not ("in" in words and is_string):
        return inputs.referenced
    return inputs.plain


def _is_text(target: types.Type, indirect: bool) -> bool:
    byte = types.Integer(8, signed=False)
    if indirect:
        return target in (types.String(), *(types.Pointer(each) for each in (types.Char(), byte)))
    return isinstance(target, types.Char | types.Void) or (
        isinstance(target, types.Integer) and target.bits == 8
    )


def _misfit(call: Call, slot: Slot, binder: Binder) -> str:
    words, pointer, target = slot.words, ir.resolve(slot.type), call.types.stored(slot.target)
    # Whether the role is about the pointers that the parameter points at.
    indirect = binder in (outputs.single, inputs.sequence)
    is_address = isinstance(target, types.Address | types.Pointer)
    if "out" in words and isinstance(pointer, ir.Pointer) and pointer.const:
        return "is const, so it is no output"
    if binder in (outputs.single, inputs.referenced) and slot.is_array:
        return "is an array, so it needs a length"
    is_wide = binder is inputs.plain and "text" in words and call.types.text_width(slot.type)
    is_text = is_wide or binder is outputs.copied or _is_text(target, indirect)
    if words.any("text", "path") and not is_text:
        return "is not text in that form; an output in a buffer needs a length"
    is_address |= target == types.Integer(64, False) or "field" in words
    if indirect and words.any(*PLACES) and not is_address:
        return "does not point at addresses"
    if "pointers" in words and not ir.pointee(slot.target):
        return "does not point at addresses"
    if "described" in words and words.any("host", "memory"):
        return "has a descriptor, so it must be device memory"
    if sum(place in words for place in PLACES) > 1:
        return "can be in one place only"
    return ""


def bind(call: Call, slot: Slot) -> None:
    spans = [each for each in call.slots.values() if each.words.argument("span") == slot.c_name]
    if spans and buffers.extent(call, slot, spans):
        return
    if slot.c_name == REST:
        variadic.declare(call, slot)
    binder, role = _binder(call, slot), slot.words.role
    allowed = f"{_ANYWHERE} {_WORDS[binder]} {'as' if slot.c_name == REST else ''}".split()
    if odd := [word for word in role.words.values() if word.name not in allowed]:
        raise Mismatch(f"the role {odd[0].name} does not go with the rest of `{role}`")
    if reason := _misfit(call, slot, binder):
        raise Mismatch(f"{slot.c_name} {reason}")
    if binder in _BY_ADDRESS and not slot.can_hold_address and not _supplied(call, slot):
        binder = inputs.plain
    binder(call, slot)


def _is_count(type_: ir.Type) -> bool:
    number = ir.resolve(ir.pointee(type_) or type_)
    return isinstance(number, ir.Scalar) and number.kind in ("int", "uint")


def _supplied(call: Call, slot: Slot) -> list[str]:
    """The parameters that a role fills in."""
    words = slot.words
    names = [words.argument(name) for name in ("size", "count", "measured", "callback")]
    if counter := pointed.counting_slot(call, words):
        names.append(counter.c_name)
    if "options" in words:
        names += inputs.option_names(slot)
    length = call.slots.get(words.argument("length"))
    if length and not length.words.any("value", "fixed"):
        if "measured" in words or not words.any("out", "scalar"):
            names.append(length.c_name)
    return [name for name in names if name and name != RESULT]


def find_suppliers(call: Call) -> None:
    for slot in call.slots.values():
        keys = slot.words.role.keys
        for name in _supplied(call, slot):
            other = call.slot(name, keys)
            is_room = slot.words.argument("count") == slot.words.argument("length") == name
            if "fixed" in other.words and not is_room:
                raise Mismatch(f"{name} is fixed, but {slot.c_name} also supplies it", keys)
            is_data = slot.words.any("callback", "options")
            if other is slot or not (_is_count(other.type) or is_data):
                raise Mismatch(f"{name} cannot be the length or size of {slot.c_name}", keys)
            other.supplier = other.supplier or slot
        if "span" in slot.words:
            if call.slot(slot.words.argument("span"), keys) is slot:
                call.fault(f"{slot.c_name} cannot be its own count", slot.words["span"])
