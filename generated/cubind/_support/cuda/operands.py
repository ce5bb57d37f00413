"""Device memory as an argument: its place, element type and size are checked before the call."""

from functools import partial
from typing import Any

from ..call.objects import Object, handle
from ..call.shapes import compare_sides
from ..errors import wrong_type
from ..interop.arrays import READERS, is_device_array
from ..memory.buffers import Buffer, Use, any_buffer, device_buffer, writable_buffer
from ..memory.elements import BITS
from ..parameters.array import check, sized
from ..parameters.count import extent


def device(
    value: Any,
    name: str,
    element: str | None = None,
    nbytes: int = 0,
    /,
    *,
    written: bool = False,
    as_storage: bool = False,
) -> Buffer:
    """`as_storage` lets in the other element types that C programs keep `element` in."""
    read = READERS.get(type(value))
    found = (read and read(value, name)) or device_buffer(value, name)
    if written and found.read_only:
        writable_buffer(found, name)
    return check(found, name, element, nbytes, not as_storage)


def memory(
    value: Any, name: str, element: str | None = None, nbytes: int = 0, *, written: bool = False
) -> Buffer:
    """On the host or on a device."""
    return check(any_buffer(value, name, written), name, element, nbytes)


def check_place(value: Any, name: str, on_device: object) -> None:
    """`on_device` is a truth, or a handle. One that is borrowed may not know."""
    if isinstance(on_device, Object):
        on_device = on_device._resource.owner.remembered.get("buffers on device")
    value = value[0] if isinstance(value, tuple) and value else value
    if value is None or on_device is None:
        return
    if on_device:
        device_buffer(value, name)
    elif is_device_array(value) and not hasattr(value, "_cubind_memory"):
        raise TypeError(f"{name} must be host memory for this call, but it is a device array")


def device_sized(
    value: Any, name: str, element: str | None = None, *, written: bool = False
) -> Buffer:
    found = sized(device_buffer, value, name, element)
    return writable_buffer(found, name) if written else found


def memory_sized(
    value: Any, name: str, element: str | None = None, *, written: bool = False
) -> Buffer:
    return sized(partial(any_buffer, writable=written), value, name, element)


def each_holds(
    buffers: Any, name: str, sizes: Any, written: bool, touches: bool, others: dict[str, Any]
) -> None:
    """`others` has the list that is the other side of a batch of copies."""
    if buffers is None or sizes is None:
        return
    for i, (value, nbytes) in enumerate(zip(buffers, sizes, strict=True)):
        sides = {f"{key}[{i}]": any_buffer(each[i], key, False) for key, each in others.items()}
        found = any_buffer(value, f"{name}[{i}]", written)
        extent(nbytes, "the size", 1, touches, {f"{name}[{i}]": found})
        compare_sides(sides | {f"{name}[{i}]": found})


def listed_uses(buffers: Any, name: str, sizes: Any, written: bool) -> list[Use]:
    """Of a list that `each_holds` has passed."""
    uses = []
    for i, (value, nbytes) in enumerate(zip(buffers or (), sizes or (), strict=False)):
        uses.append(
            (f"{name}[{i}]", check(any_buffer(value, name, False), name, None, nbytes), written)
        )
    return uses


def layout(descriptor: Any) -> tuple[str | None, int]:
    """The element type and size of the buffers that a descriptor describes.

    Asks the library, unless the descriptor cannot have changed since it last did.
    """
    if not isinstance(descriptor, Object) and not hasattr(descriptor, "_describe"):
        raise wrong_type("a buffer's descriptor", "a descriptor", descriptor)
    resource = descriptor._resource
    found: tuple[str | None, int] | None = resource.layout
    if found is None:
        handle(descriptor, "the descriptor", type(descriptor))
        found = descriptor._describe()
        if not resource.escaped:
            resource.layout = found
    return found


def operand(value: Any, name: str, descriptor: Any, *, written: bool = False) -> Buffer:
    """A device buffer that a descriptor describes."""
    element, nbytes = (None, 0) if descriptor is None else layout(descriptor)
    if element != BITS:
        return device(value, name, element, nbytes, written=written)
    found = device_buffer(value, name)
    if found.element == "bool":
        raise ValueError(f"{name} has a byte for each value, but is described as eight to a byte")
    return device(value, name, "uint8", nbytes, written=written)
