"""Picks the way to bind each parameter, and refuses roles that do not suit it or each other."""

from collections.abc import Callable

from .. import ir
from . import buffers, codes, inputs, outputs
from .call import Call, Slot
from .context import Unbindable
from .expressions import Mismatch
from .handles import pointee
from .roles import Globs, Role

_PLACES = ("device", "host", "memory")
_ANYWHERE = frozenset("name default optional keep share moves remember consumed value".split())
_ENDING = frozenset({"close", "delete", "destroy", "dispose", "free", "release", "unref"})


def _binder(call: Call, slot: Slot) -> tuple[Callable[[Call, Slot], None], str]:
    """The function that binds it, and the words that this function understands."""
    role, places = slot.role, " ".join(_PLACES)
    if "fixed" in role:
        return inputs.fixed, "fixed"
    if "attribute" in role:
        return outputs.attribute, "attribute in out length count size"
    if "scalar" in role:
        return buffers.scalar, "scalar in out inout element on_device length holds"
    if "scale" in role:
        return buffers.scale, "scale"
    if "copied" in role:
        return outputs.copied, "copied out"
    if "out" in role and role.any("length", "measured"):
        return outputs.array, "out length measured count text as within"
    if "out" in role:
        return outputs.single, f"out as flag text owned reused within bytes {places}"
    if "length" in role and "bytes" in role and role.any("device", "memory"):
        return inputs.buffers, "in length bytes device memory"
    if role.any("length", "atleast"):
        return inputs.sequence, "in length atleast as text device memory"
    if role.any(*_PLACES, "described"):
        sizes = "element bytes holds size span unit"
        return buffers.buffer, f"in text described registered unregistered {sizes} {places}"
    if "options" in role:
        return inputs.options, "options"
    if "arguments" in role:
        return inputs.kernel_arguments, "arguments"
    if "callback" in role:
        return inputs.callback, "callback once transient"
    if role.any("in", "inout") and not call.context.handle_of(slot.type):
        return inputs.referenced, "in inout as"
    return inputs.plain, "in inout as also pad text path address"


def _misfit(call: Call, slot: Slot, binder: Callable[[Call, Slot], None]) -> str:
    role, pointer = slot.role, ir.resolve(slot.type)
    target = codes.code(call.context, pointee(slot.type) or ir.Void())
    single = binder in (outputs.single, inputs.referenced)
    # Whether the role is about the pointers that the parameter points at.
    indirect = binder in (outputs.single, inputs.sequence)
    if "out" in role and isinstance(pointer, ir.Pointer) and pointer.const:
        return "is const, so it is no output"
    if single and slot.is_array:
        return "is an array, so it needs a length"
    if role.any("text", "path") and target not in (
        ("str", "*char") if indirect else ("char", "i8", "u8", "void")
    ):
        return "is not text in that form; an output in a buffer needs a length"
    if indirect and role.any(*_PLACES) and target not in ("ptr", "u64") and target[0] != "*":
        return "does not point at addresses"
    if "described" in role and role.any("host", "memory"):
        return "has a descriptor, so it must be device memory"
    if sum(place in role for place in _PLACES) > 1:
        return "can be in one place only"
    return ""


def bind(call: Call, slot: Slot) -> None:
    if spans := [each for each in call.slots.values() if each.role.get("span") == slot.c_name]:
        buffers.extent(call, slot, spans)
        return
    binder, understood = _binder(call, slot)
    if odd := [word for word in slot.role.words if word not in {*_ANYWHERE, *understood.split()}]:
        raise Mismatch(f"the role {odd[0]} does not go with the rest of `{slot.role}`")
    if reason := _misfit(call, slot, binder):
        raise Mismatch(f"{slot.c_name} {reason}")
    binder(call, slot)


def _is_count(type_: ir.Type) -> bool:
    number = ir.resolve(pointee(type_) or type_)
    return isinstance(number, ir.Scalar) and number.kind in ("int", "uint")


def claim(call: Call) -> None:
    """Mark the parameters that another one's role supplies."""
    for slot in call.slots.values():
        role = slot.role
        names = [role.get(word) for word in ("size", "count", "measured", "copied", "callback")]
        names += inputs.option_names(slot) if "options" in role else []
        length = role.get("length")
        supplies = "measured" in role or not role.any("out", "scalar")
        if supplies and length in call.slots and not call.slots[length].role.any("value", "fixed"):
            names.append(length)
        for name in filter(None, names):
            other = call.slot(name, role)
            if "fixed" in other.role:
                raise Mismatch(f"{name} is fixed, but {slot.c_name} also supplies it", *role.keys)
            if other is slot or not (_is_count(other.type) or role.any("callback", "options")):
                raise Mismatch(f"{name} cannot be the length or size of {slot.c_name}", *role.keys)
            other.claimed_by = other.claimed_by or slot
        if "span" in role:
            call.slot(role.get("span"), role)


def check_counts(call: Call, counts: Globs) -> None:
    """A pointer beside a count that nothing explains may well be an array."""
    slots = call.slots.values()
    guessed = [s for s in slots if s.single and not s.role.exception and "owned" not in s.role]
    for slot in slots if guessed else ():
        given = slot.input is not None and slot.input.annotation == "int"
        if slot.role.exception or not counts.find(slot.c_name) or not (given or slot.single):
            continue
        # Beside a count that is itself returned, other numbers are far more likely more counts.
        for other in guessed:
            if other is not slot and (given or (other.output and other.output[1] != "int")):
                raise Unbindable(f"{slot.c_name} may be the length of {other.c_name}")


def check_ending(call: Call) -> None:
    """A second function that may destroy an owned handle would let it be destroyed twice."""
    roles: list[Role] = list(call.roles.values())
    if len(call.slots) != 1 or any(role.exception for role in roles):
        return
    handle = call.context.handle_of(next(iter(call.slots.values())).type)
    if (
        handle
        and handle.destroy
        and _ENDING.intersection(call.context.words.lower(call.function.name))
    ):
        raise Unbindable(f"it may destroy its argument, as {handle.destroy} does")
