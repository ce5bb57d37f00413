"""Parameters that C writes and Python returns, and values whose type an attribute decides."""

from .. import ir
from . import codes
from .call import Call, Slot
from .context import Unbindable
from .expressions import Mismatch
from .handles import pointee
from .roles import Role
from .values import TEXT

MEMORY_CLASSES = {"device": "DeviceMemory", "host": "HostMemory", "memory": "ManagedMemory"}


def release_name(call: Call, c_name: str) -> str:
    return f"_release_{call.context.function_names[c_name]}"


def wrapped(call: Call, role: Role, cls: str, address: str, destroy: str) -> str:
    """The object for a handle or an allocation that the call has given."""
    parent = f", _a.parent({call.translate(role.get('within'))})" if "within" in role else ""
    if "owned" not in role:
        return f"{cls}._borrowed({address}{parent})"
    destroy = call.context.header.renames.get(role.get("owned"), role.get("owned")) or destroy
    if destroy not in call.context.function_names:
        raise Mismatch(f"no function is known to destroy a {cls.rpartition('.')[2]}")
    if cls.startswith("_a.") and any(h.destroy == destroy for h in call.context.handles.values()):
        raise Mismatch(f"{destroy} destroys a handle, and not memory")
    method = "_owning_once" if "reused" in role else "_owning"
    return f"{cls}.{method}({address}, _o.{release_name(call, destroy)}{parent})"


def single(call: Call, slot: Slot) -> None:
    role, value = slot.role, call.element(slot)
    cell = call.hold(slot, value.cell)
    slot.argument, slot.single = value.pointer_to(cell), True
    read, gives = value.read.format(cell), value.gives
    if place := role.any(*MEMORY_CLASSES):
        gives = MEMORY_CLASSES[place]
        read = wrapped(call, role, f"_a.{gives}", f"{cell}.value", "")
        if "bytes" in role:
            read += f"._sized({call.translate(role.get('bytes'))})"
    elif value.handle:
        read = wrapped(call, role, value.handle.reference, f"{cell}.value", value.handle.destroy)
    elif "flag" in role:
        read, gives = f"bool({read})", "bool"
    if "optional" in role:
        read, gives = f"{read} if {cell}.value else None", f"{gives} | None"
    if place or value.handle:
        slot.note = "the caller's, to close" if "owned" in role else "borrowed"
        # At once, so that nothing later can fail and leak it.
        call.after.append(f"{slot.name} = {read}")
        read = slot.name
    slot.value, slot.output = read, (read, gives)


def array(call: Call, slot: Slot) -> None:
    role, lines = slot.role, call.before
    count = ""
    if counter := role.get("measured") or role.get("count"):
        count = call.counter(call.slot(counter))
    if "measured" in role:
        lines, capacity, slot.first_argument = call.between, count, "None"
        if "length" in role:
            room = call.slot(role.get("length"))
            call.supply(room, "0")
            room.first_argument = room.argument
            call.supply(room, count)
    else:
        capacity = call.compute(f"{slot.name}_length", role.get("length"))
    target = codes.code(call.context, pointee(slot.type) or ir.Void())
    if target in ("char", "void") and "as" not in role:
        held = call.hold(slot, f"_a.characters({capacity})", lines)
        raw = f"{held}.raw[:{count}]" if count else f"{held}.raw"
        slot.output = (f"_a.text_of({held})", "str") if "text" in role else (raw, "bytes")
    else:
        value = call.element(slot)
        held = call.hold(slot, f"_a.empty({value.codec}, {capacity})", lines)
        within = f", _a.parent({call.translate(role.get('within'))})" if "within" in role else ""
        items = f"_a.items({held}, {count or None}{within})"
        if value.handle or value.is_record:
            slot.output = items, f"list[{value.gives}]"
        else:
            slot.output = f"tuple({items})", f"tuple[{value.gives}, ...]"
    slot.argument = f"{held} or None" if "measured" in role else held


def copied(call: Call, slot: Slot) -> None:
    """A pointer to an array that the library goes on owning."""
    count = call.counter(call.slot(slot.role.get("copied")))
    target = pointee(pointee(slot.type) or ir.Void())
    if target is None:
        raise Mismatch(f"{slot.c_name} is not a pointer to a pointer")
    cell = call.hold(slot, "_a.c_void_p()")
    slot.argument = f"_a.byref({cell})"
    if codes.code(call.context, target) in ("char", "void"):
        slot.output = f"_a.string_at({cell}, {count})", "bytes"
    else:
        value = call.value(target)
        slot.output = f"_a.items_at({cell}.value, {value.codec}, {count})", f"list[{value.gives}]"


def attribute_table(call: Call, key: Slot) -> str:
    enum = ir.resolve(pointee(key.type) or key.type)
    name = call.context.attribute_tables.get(enum.key) if isinstance(enum, ir.EnumType) else None
    if name is None:
        raise Unbindable(f"the spec has no table of attributes for {ir.spell(key.type)}")
    return name


def attribute(call: Call, slot: Slot) -> None:
    role = slot.role
    key = call.slot(role.get("attribute"))
    call.bind(key)
    table = attribute_table(call, key)
    if pointee(key.type):
        _attributes(call, slot, key, table)
        return
    made = f"_a.Attribute(_t._tables, {table}, {key.argument}, {slot.quoted})"
    length = call.slot(role.get("length")) if "length" in role else None
    if "out" in role:
        held = call.hold(slot, f"{made}.reserve({call.translate(length.c_name) if length else ''})")
        count = call.counter(call.slot(role.get("count"))) if "count" in role else ""
        slot.output = f"{held}.read({'count=' * bool(length and count)}{count})", "Any"
        slot.note = f"of the type that {key.name} has"
    else:
        slot.takes("Sequence[Any]" if length else "Any", f"of the type that {key.name} has")
        held = call.hold(slot, f"{made}.write({slot.name}{', True' * bool(length)})")
        if length:
            call.supply(length, f"{held}.count")
    slot.argument = f"{held}.pointer"
    if "size" in role:
        call.supply(call.slot(role.get("size")), f"{held}.size")


def _attributes(call: Call, slot: Slot, keys: Slot, table: str) -> None:
    """Several attributes that are read in one call."""
    each = f"_a.Attribute(_t._tables, {table}, _key, {slot.quoted}).reserve()"
    held = call.hold(slot, f"[{each} for _key in {keys.value}]")
    slot.argument = f"_a.pointers_to({held})"
    slot.output = f"[_value.read() for _value in {held}]", "list[Any]"
    if "size" in slot.role:
        call.slot(slot.role.get("size")).argument = f"_a.sizes_of({held})"


def result(call: Call, role: Role, name: str) -> tuple[str, str] | None:
    """The expression and annotation for a result that is not a status."""
    type_ = call.function.signature.result
    if isinstance(ir.resolve(type_), ir.Void):
        return None
    value = call.value(type_)
    if value.handle:
        read = wrapped(call, role, value.handle.reference, name, value.handle.destroy)
        return f"{read} if {name} else None", f"{value.gives} | None"
    if pointee(type_) and value is not TEXT and "address" not in role:
        raise Unbindable(f"the role of its result, {ir.spell(type_)}, is not known")
    return (
        (f"bool({name})", "bool") if "flag" in role else (value.returned.format(name), value.gives)
    )
