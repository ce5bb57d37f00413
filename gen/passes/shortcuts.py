"""Lets the usual arguments through in line, since a call to convert one costs far more.

Whatever fails a test here goes to the support code, which converts it or says what is wrong.
"""

from collections.abc import Callable

from .call import Call, Slot


def _type_of(call: Call) -> Callable[[str], str]:
    shadowed = call.context.hides_type or any(slot.name == "type" for slot in call.slots.values())
    return "{}.__class__".format if shadowed else "type({})".format


def numbers(call: Call) -> list[str]:
    """Enums' own members, and small integers."""
    type_of = _type_of(call)
    lines, integers = [], [name for name, (_, enum) in call.guarded.items() if not enum]
    for name, (conversion, enum) in call.guarded.items():
        if enum:
            lines += [f"if {type_of(name)} is not {enum}:", f"    {name} = {conversion}"]
    if integers:
        types, bits = " is ".join(map(type_of, integers)), " | ".join(integers)
        lines.append(f"if not ({types} is int and 0 <= {bits} <= 0x3FFFFFFF):")
        lines += [f"    {name} = {call.guarded[name][0]}" for name in integers]
    return lines


def takes_operands(call: Call) -> bool:
    """Such a function computes, so it is called in loops, and has many arguments to check."""
    return any("described" in slot.role for slot in call.slots.values())


def operands(call: Call) -> list[str]:
    """Open handles, PyTorch tensors that fit their descriptors, and floats that scale them."""
    type_of, lines = _type_of(call), []
    slots = call.slots.values() if takes_operands(call) else ()

    def hoist(slot: Slot) -> tuple[str, str]:
        """A local to be the argument, and the statement that sets it the long way."""
        local = call.local(f"c_{slot.name.rstrip('_')}")
        converted, slot.argument = slot.argument, local
        return local, f"    {local} = {converted}"

    for slot in (slot for slot in slots if slot.handle_class):
        local, converted = hoist(slot)
        closed = f"({local} := {slot.name}._resource.pointer) is None"
        lines += [f"if {type_of(slot.name)} is not {slot.handle_class} or {closed}:", converted]
    layouts: dict[str, str] = {}
    for slot in slots:
        if slot.descriptor is None or not slot.descriptor.handle_class:
            continue
        name, descriptor = slot.name, slot.descriptor.name
        if descriptor not in layouts:
            hint = f"{descriptor.removesuffix('_desc')}_layout"
            layouts[descriptor] = call.assign(hint, f"{descriptor}._resource.layout", lines)
        layout = layouts[descriptor]
        if "scale" in slot.role:
            tests = f"{type_of(name)} is float and {layout}.low < {name} < {layout}.high"
            usual = f"{layout}.pack({name})"
        else:
            tests = (
                f"{type_of(name)} is {layout}.tensor and {name}.dtype is {layout}.dtype and "
                f"{name}.is_cuda and {name}.nbytes >= {layout}.nbytes and {name}.is_contiguous()"
            )
            usual = f"_a.as_pointer({name}.data_ptr())"
        local, converted = hoist(slot)
        lines += [f"if {tests}:", f"    {local} = {usual}", "else:", converted]
    return lines


def workspace(call: Call, name: str, targets: str, converted: str) -> list[str]:
    """None, or a PyTorch tensor. `targets` are the locals for its address and its size."""
    tensor = f"{_type_of(call)(name)} is _a.WORKSPACE.tensor"
    return [
        f"if {name} is None:",
        f"    {targets} = None, 0",
        f"elif {tensor} and {name}.is_cuda and {name}.is_contiguous():",
        f"    {targets} = _a.as_pointer({name}.data_ptr()), {name}.nbytes",
        "else:",
        f"    {targets} = {converted}",
    ]
