"""Picks the way to bind each parameter, and refuses roles that do not suit it or each other."""

from collections.abc import Mapping

from .. import ir
from ..model import types
from ..resolve.findings import Mismatch
from ..resolve.scope import Scope
from ..spec.roles import REST, RESULT, Role
from . import (
    array,
    array_list,
    attribute,
    callback,
    cell,
    count,
    kernel_arguments,
    letter,
    option_map,
    output,
    plain,
    pointees,
    scalar,
    sequence,
    text,
    variadic,
)
from .array import PLACES
from .binding import ALLOWED_WORDS, Binder, Call, Slot

_ANYWHERE = (
    "name default optional keep share moves remember consumed value requires explain handles"
)
# The binders that one word picks: before any other word is looked at, and after those of memory.
_FIRST: dict[str, Binder] = {
    "fixed": plain.fixed,
    "attribute": attribute.attribute,
    "scalar": scalar.scalar,
    "scale": scalar.scale,
    "pointers": array_list.pointer_table,
    "copied": output.copied,
}
_LATER: dict[str, Binder] = {
    "options": option_map.options,
    "arguments": kernel_arguments.kernel_arguments,
    "callback": callback.callback,
    "letter": letter.letter,
}
_ADVICE = "`length` copies a sequence; for a buffer, use `holds`, `size` or `span` in its place"
# These would hand an address to a parameter that takes a number.
_BY_ADDRESS = (array.buffer, scalar.scale, scalar.scalar, kernel_arguments.kernel_arguments)


def _binder(call: Call, slot: Slot) -> Binder:
    words = slot.words
    if slot.c_name == REST and "attribute" in words and "out" not in words:
        return variadic.by_option
    if word := words.any(*_FIRST):
        return _FIRST[word]
    if "out" in words:
        return output.array if words.any("length", "measured") else output.single
    if "length" in words and "bytes" in words and words.any("device", "memory"):
        return array_list.buffer_list
    if "length" in words and "text" in words and call.types.text_width(slot.type) == 1:
        return text.counted_text
    if words.any("length", "atleast"):
        return sequence.sequence
    if words.any(*PLACES, "described", "on_device"):
        return array.buffer
    if word := words.any(*_LATER):
        return _LATER[word]
    is_string = words.any("text", "path") and call.types.text_width(slot.type)
    if words.any("in", "inout") and not call.handle_of(slot) and not ("in" in words and is_string):
        return cell.referenced
    return plain.plain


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
    indirect = binder in (output.single, sequence.sequence)
    is_address = isinstance(target, types.Address | types.Pointer)
    if "out" in words and isinstance(pointer, ir.Pointer) and pointer.const:
        return "is const, so it is no output"
    if binder in (output.single, cell.referenced) and slot.is_array:
        return "is an array, so it needs a length"
    is_wide = binder is plain.plain and "text" in words and call.types.text_width(slot.type)
    is_text = is_wide or binder is output.copied or _is_text(target, indirect)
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
    if spans and count.extent(call, slot, spans):
        return
    if slot.c_name == REST:
        variadic.declare(call, slot)
    binder, role = _binder(call, slot), slot.words.role
    allowed = f"{_ANYWHERE} {ALLOWED_WORDS[binder]} {'as' if slot.c_name == REST else ''}".split()
    if odd := [word for word in role.words.values() if word.name not in allowed]:
        advice = f"; {_ADVICE}" if odd[0].name == "host" and "length" in role.words else ""
        raise Mismatch(f"the role {odd[0].name} does not go with the rest of `{role}`{advice}")
    if reason := _misfit(call, slot, binder):
        raise Mismatch(f"{slot.c_name} {reason}")
    if binder in _BY_ADDRESS and not slot.can_hold_address and not _supplied(call, slot):
        binder = plain.plain
    binder(call, slot)


def _is_count(type_: ir.Type) -> bool:
    number = ir.resolve(ir.pointee(type_) or type_)
    return isinstance(number, ir.Scalar) and number.kind in ("int", "uint")


def _supplied(call: Call, slot: Slot) -> list[str]:
    """The parameters that a role fills in."""
    words = slot.words
    names = [words.argument(name) for name in ("size", "count", "measured", "callback")]
    if counter := pointees.counting_slot(call, words):
        names.append(counter.c_name)
    if "options" in words:
        names += option_map.option_names(slot)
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
            is_capacity = slot.words.argument("count") == slot.words.argument("length") == name
            if "fixed" in other.words and not is_capacity:
                raise Mismatch(f"{name} is fixed, but {slot.c_name} also supplies it", keys)
            is_data = slot.words.any("callback", "options")
            if other is slot or not (_is_count(other.type) or is_data):
                raise Mismatch(f"{name} cannot be the length or size of {slot.c_name}", keys)
            other.supplier = other.supplier or slot
        if "span" in slot.words:
            if call.slot(slot.words.argument("span"), keys) is slot:
                call.fault(f"{slot.c_name} cannot be its own count", slot.words["span"])


def begin(scope: Scope, function: ir.Function, roles: Mapping[str, Role]) -> Call:
    return Call(scope, function, roles, bind, cell.supplied_kind)
