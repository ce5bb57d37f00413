"""Parameters that are memory, and numbers that are passed through a pointer."""

from .. import ir, model
from . import shortcuts
from .call import Call, Slot
from .expressions import Mismatch
from .handles import pointee

_PLACES = {
    "device": ("DeviceArray", "device memory"),
    "host": ("HostBuffer", "host memory"),
    "memory": ("DeviceArray | HostBuffer", "host or device memory"),
}


def _element(call: Call, slot: Slot) -> str:
    """An expression for the name of the element type, which is None if any will do."""
    if "element" in slot.role:
        return call.compute(f"{slot.name}_type", slot.role.get("element"))
    target = pointee(slot.type) or ir.Void()
    if isinstance(target, ir.Alias) and target.name in call.context.spec.elements:
        return ascii(call.context.spec.elements[target.name])
    number = ir.resolve(target)
    if isinstance(number, ir.Scalar) and number.kind in ("int", "uint", "float"):
        return f'"{number.kind}{8 * number.size}"'
    return "None"


def _descriptor(call: Call, slot: Slot, word: str) -> Slot:
    """The one that the role names, else the nearest before a buffer or the last for a scalar."""
    if slot.role.get(word):
        return call.slot(slot.role.get(word))
    slots = list(call.slots.values())
    candidates = slots[: slots.index(slot)] if word == "described" else slots
    for other in reversed(candidates):
        if (handle := call.context.handle_of(other.type)) and handle.spec.describes:
            return other
    raise Mismatch(f"no descriptor describes {slot.c_name}")


def buffer(call: Call, slot: Slot) -> None:
    role = slot.role
    place = role.any(*_PLACES) or "device"
    takes, note = _PLACES[place]
    source = f"_a.encoded({slot.name})" if "text" in role else slot.name
    takes += " | str" * ("text" in role)
    given = f"{source}, {slot.quoted}" + f", {slot.writable}" * (place != "device")
    note += ", written" * (slot.writable and bool(pointee(slot.type)))
    if "size" in role:
        _sized(call, slot, source, place)
        return
    if "span" in role:
        finder = {"device": "device_buffer", "host": "host_buffer", "memory": "any_buffer"}[place]
        slot.kept = call.hold(slot, f"_a.{finder}({given})")
        converted = f"_a.pointer_to({slot.kept})"
        call.after += [f"_a.register({slot.kept})"] * ("registered" in role)
    elif "described" in role:
        slot.descriptor = _descriptor(call, slot, "described")
        descriptor = slot.descriptor.name
        converted = f"_a.described({given}, {descriptor})"
        note += f", checked against {descriptor}"
    else:
        element = _element(call, slot)
        nbytes = call.compute(f"{slot.name}_bytes", role.get("bytes")) if "bytes" in role else ""
        if "holds" in role:
            nbytes = f"_a.itemsize({element}) * ({call.translate(role.get('holds'))})"
        checks = [element] * (place == "device" and bool(nbytes or element != "None"))
        converter = "host_or_device" if place == "memory" else place
        converted = f"_a.{converter}({', '.join([given, *checks, *[nbytes] * bool(nbytes)])})"
        note += f" of {element[1:-1]}" * (element[0] in "'\"" and element[1:-1].isalnum())
        note += ", checked for size" * bool(nbytes)
        if "unregistered" in role:
            converted = call.hold(slot, converted)
            call.after.append(f"_a.unregister({converted})")
    slot.takes(takes, note)
    slot.argument = slot.or_none(converted)


def _sized(call: Call, slot: Slot, source: str, place: str) -> None:
    size = call.slot(slot.role.get("size"))
    slot.argument, nbytes = call.local(f"c_{slot.name}"), call.local(f"{slot.name}_nbytes")
    on_host = ", False" * (place == "host")
    targets = f"{slot.argument}, {nbytes}"
    converted = f"_a.sized({source}, {slot.quoted}{on_host})"
    if shortcuts.takes_operands(call) and not on_host:
        call.before += shortcuts.workspace(call, slot.name, targets, converted)
    else:
        call.before.append(f"{targets} = {converted}")
    call.supply(size, nbytes)
    if size.argument.startswith("_a.u64("):  # which `sized` has checked already
        size.argument = f"_a.as_pointer({nbytes}) if {nbytes} else None"
    takes = "HostBuffer | tuple[int, int] | None" if on_host else "Workspace"
    takes = "str | " * ("text" in slot.role) + takes
    slot.takes(takes, f"{_PLACES[place][1]} with its size: a buffer, (address, nbytes) or None")


def extent(call: Call, slot: Slot, buffers: list[Slot]) -> None:
    """The count of a copy or a fill."""
    for each in buffers:
        call.bind(each)
    unit = call.translate(buffers[0].role.get("unit", "1"))
    found = ", ".join(f"{each.name}={each.kept}" for each in buffers)
    call.before.append(f"{slot.name} = _a.extent({slot.name}, {slot.quoted}, {unit}, {found})")
    call.supply(slot, slot.name)
    slot.input = model.Parameter(slot.name, "int | None", "None")
    slot.note = f"checked against the buffers; None for all of {buffers[-1].name}"


def scale(call: Call, slot: Slot) -> None:
    slot.descriptor = _descriptor(call, slot, "scale")
    descriptor = slot.descriptor.name
    slot.takes("float", f"passed as a double if {descriptor} is, else as a float")
    slot.argument = f"_a.scale({slot.name}, {slot.quoted}, {descriptor})"


def scalar(call: Call, slot: Slot) -> None:
    """Numbers behind a pointer: on the host, or on the device if the library's mode says so."""
    role, element = slot.role, _element(call, slot)
    movable = "on_device" in role
    if "out" in role and not movable and "length" not in role:
        # Its type may be another output, so there is room for the largest.
        slot.argument = call.hold(slot, "_a.characters(16)")
        slot.output = f"_a.number_in({slot.argument}, {element})", "Any"
        return
    on_device = call.compute("on_device", role.get("on_device")) if movable else "False"
    length = call.translate(role.get("length", "None"))
    given = f"{slot.quoted}, {element}, {on_device}, {length}"
    given = given.removesuffix(", None").removesuffix(", False")
    number = {'"i': "int", '"u': "int", '"f': "float"}.get(element[:2].replace("'", '"'), "complex")
    takes = (f"Sequence[{number}]" if "length" in role else number) + " | DeviceArray" * movable
    note = "a device array in device pointer mode" * movable
    if not role.any("out", "inout"):
        slot.takes(takes, note)
        given += f", least={call.compute('least', role.get('holds'))}" if "holds" in role else ""
        slot.argument = slot.or_none(f"_a.scalar({slot.name}, {given})")
        return
    source = slot.name if movable or "inout" in role else "None"
    held = call.hold(slot, f"_a.Result({source}, {given}{', read=True' * ('inout' in role)})")
    slot.argument, slot.output = f"{held}.pointer", (f"{held}.value", "Any")
    if "inout" in role:
        slot.takes(takes, note)
    elif movable:
        slot.input = model.Parameter(slot.name, "DeviceArray | None", "None", keyword_only=True)
        slot.note = "where the result goes in device pointer mode"
