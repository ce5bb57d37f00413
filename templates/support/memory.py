"""Memory as an argument: its kind, element type and size are checked before the call."""

from __future__ import annotations

from ctypes import c_void_p
from operator import index

from .buffers import TORCH_ELEMENTS, TORCH_TYPES, Buffer, any_buffer, device_buffer, host_buffer
from .errors import wrong_type
from .layouts import UNKNOWN, WORKSPACE, Layout
from .numbers import integer
from .objects import Object, handle
from .resources import as_pointer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ITEMSIZES = {
    **dict.fromkeys(("bool", "int8", "uint8", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"), 1),
    **dict.fromkeys(("int16", "uint16", "float16", "bfloat16"), 2),
    **dict.fromkeys(("int32", "uint32", "float32", "complex32"), 4),
    **dict.fromkeys(("int64", "uint64", "float64", "complex64"), 8),
    "complex128": 16,
}


class _Holding(c_void_p):
    """Keeps a host buffer from being resized or freed during the call."""

    found: Buffer


def pointer_to(found: Buffer) -> Any:
    pointer = _Holding(found.address)
    pointer.found = found
    return pointer


def _check(found: Buffer, name: str, element: str | None, nbytes: int) -> Any:
    if element and found.element and found.element != element:
        raise ValueError(f"{name} has {found.element} elements, but {element} is expected")
    if found.nbytes is not None and found.nbytes < nbytes:
        raise ValueError(f"{name} has {found.nbytes} bytes, but {nbytes} are needed")
    return pointer_to(found)


def device(value: Any, name: str, element: str | None = None, nbytes: int = 0) -> Any:
    if (
        type(value) in TORCH_TYPES
        and value.is_cuda
        and (element is None or TORCH_ELEMENTS.get(value.dtype) == element)
        and (nbytes <= 0 or (value.nbytes >= nbytes and value.is_contiguous()))
    ):
        return as_pointer(value.data_ptr())
    return _check(device_buffer(value, name), name, element, nbytes)


def host(value: Any, name: str, writable: bool, nbytes: int = 0) -> Any:
    return _check(host_buffer(value, name, writable), name, None, nbytes)


def host_or_device(value: Any, name: str, writable: bool, nbytes: int = 0) -> Any:
    return _check(any_buffer(value, name, writable), name, None, nbytes)


def each_holds(buffers: Any, name: str, writable: bool, sizes: Any) -> None:
    for position, (value, nbytes) in enumerate(zip(buffers, sizes, strict=True)):
        host_or_device(value, f"{name}[{position}]", writable, nbytes)


def itemsize(element: str | None) -> int:
    """Zero for an element type that is unknown or packed, which turns the size check off."""
    return ITEMSIZES.get(element or "", 0)


def strided(run: int, count: int, step: int) -> int:
    """How far `count` runs of elements reach when they start `step` apart."""
    run, count = index(run), index(count)
    return (count - 1) * abs(index(step)) + run if run > 0 and count > 0 else 0


# Host buffers that a library has been told to go on using, by address.
_REGISTERED: dict[int | None, Buffer] = {}


def register(found: Buffer) -> None:
    _REGISTERED[found.address] = found


def unregister(pointer: c_void_p) -> None:
    _REGISTERED.pop(pointer.value, None)


def layout_of(descriptor: Any) -> Layout:
    """Asks the library, unless the descriptor cannot have changed since it last did."""
    if not isinstance(descriptor, Object) and not hasattr(descriptor, "_describe"):
        raise wrong_type("a buffer's descriptor", "a descriptor", descriptor)
    resource = descriptor._resource
    found: Layout = resource.layout
    if found is UNKNOWN:
        handle(descriptor, "the descriptor", type(descriptor))
        found = Layout(*descriptor._describe())
        if not resource.escaped:
            resource.layout = found
    return found


def layout(descriptor: Any) -> tuple[str | None, int]:
    """The element type and size of the buffers that a descriptor describes."""
    found = layout_of(descriptor)
    return found.element, found.nbytes


def described(value: Any, name: str, descriptor: Any) -> Any:
    if descriptor is None:
        return device(value, name)
    wanted = layout_of(descriptor)
    pointer = device(value, name, wanted.element, wanted.nbytes)
    if type(value) in TORCH_TYPES:
        wanted.dtype, wanted.tensor = value.dtype, type(value)
    return pointer


def _whole(found: Buffer, name: str) -> int:
    if found.nbytes is None:
        raise TypeError(f"the size of {name} is unknown; give (address, nbytes)")
    if not found.dense:
        raise ValueError(f"{name} is not contiguous")
    return found.nbytes


def sized(value: Any, name: str, on_device: bool = True) -> tuple[Any, int]:
    """A buffer that goes with its size, such as a workspace: a buffer, None or a pair."""
    if value is None:
        return None, 0
    if on_device and type(value) in TORCH_TYPES and value.is_cuda and value.is_contiguous():
        WORKSPACE.tensor = type(value)
        return as_pointer(value.data_ptr()), value.nbytes
    source, nbytes = value if isinstance(value, tuple) and len(value) == 2 else (value, None)
    found = device_buffer(source, name) if on_device else host_buffer(source, name, False)
    nbytes = (
        _whole(found, name)
        if nbytes is None
        else integer(nbytes, f"the size of {name}", 0, 1 << 63)
    )
    return _check(found, name, None, nbytes), nbytes


def extent(count: int | None, name: str, unit: int, /, **buffers: Buffer) -> int:
    """The count of a copy or fill: checked if given, else that of the last buffer of known size."""
    if count is None:
        known = [key for key, found in buffers.items() if found.nbytes is not None]
        if not known:
            raise TypeError(f"{name} is needed, because an address has no size")
        sizes = [_whole(buffers[key], key) for key in known]
        count, rest = divmod(sizes[-1], unit)
        if rest:
            raise ValueError(f"the size of {known[-1]} is not a multiple of {unit} bytes")
    for key, found in buffers.items():
        _check(found, key, None, index(count) * unit)
    return count
