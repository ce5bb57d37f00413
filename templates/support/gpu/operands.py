"""Device memory as an argument: its place, element type and size are checked before the call."""

from functools import partial
from typing import Any

from ..c.buffers import Buffer, any_buffer, device_buffer
from ..call.buffers import check, sized
from ..call.objects import Object, handle
from ..errors import wrong_type


def device(
    value: Any, name: str, element: str | None = None, nbytes: int = 0, *, as_storage: bool = False
) -> Buffer:
    """`as_storage` lets in the other element types that C programs keep `element` in."""
    return check(device_buffer(value, name), name, element, nbytes, not as_storage)


def memory(
    value: Any, name: str, element: str | None = None, nbytes: int = 0, *, written: bool = False
) -> Buffer:
    """On the host or on a device."""
    return check(any_buffer(value, name, written), name, element, nbytes)


def device_sized(value: Any, name: str, element: str | None = None) -> Buffer:
    return sized(device_buffer, value, name, element)


def memory_sized(
    value: Any, name: str, element: str | None = None, *, written: bool = False
) -> Buffer:
    return sized(partial(any_buffer, writable=written), value, name, element)


def each_holds(buffers: Any, name: str, sizes: Any, *, written: bool = False) -> None:
    if buffers is not None and sizes is not None:
        for position, (value, nbytes) in enumerate(zip(buffers, sizes, strict=True)):
            memory(value, f"{name}[{position}]", None, nbytes, written=written)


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


def operand(value: Any, name: str, descriptor: Any) -> Buffer:
    """A device buffer that a descriptor describes."""
    element, nbytes = (None, 0) if descriptor is None else layout(descriptor)
    return check(device_buffer(value, name), name, element, nbytes, True)
