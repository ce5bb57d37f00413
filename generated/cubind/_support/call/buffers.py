"""Memory as an argument: its element type and size are checked before the call."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..c.buffers import Buffer, host_buffer
from ..c.codecs import integer
from .layouts import check_pattern, compare_sides

# By the letters of the buffer protocol's formats.
_KINDS = {
    **dict.fromkeys("hilqn", "int"),
    **dict.fromkeys("HILQN", "uint"),
    **dict.fromkeys("efdg", "float"),
    **dict.fromkeys(("Zf", "Zd", "Zg"), "complex"),
}
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def element_of(found: Buffer) -> str | None:
    if found.element or not isinstance(memory := found.holder, memoryview):
        return found.element
    if (kind := _KINDS.get(memory.format.lstrip("@=<>!"))) is None:
        return None
    order = "big-endian " if memory.format[0] in ">!" else ""
    return f"{order}{kind}{8 * memory.itemsize}"


def _stands_for(given: str, wanted: str) -> bool:
    """Whether C programs keep elements of the one type in arrays of the other."""
    if given in ("int8", "uint8"):  # bytes are any type's storage
        return True
    if {given, wanted} & {"float16", "bfloat16"} and {given, wanted} & {"int16", "uint16"}:
        return True
    given, wanted = (_PARTS.get(each, each).removeprefix("u") for each in (given, wanted))
    return given == wanted


def check(
    found: Buffer, name: str, element: str | None, nbytes: int, exact: bool = False, /
) -> Buffer:
    """With `exact`, an array must have the very element type, if it has one."""
    found.needed = nbytes
    if element and found.element != element and (given := element_of(found)) not in (None, element):
        is_byte = given == "bool" and element in ("int8", "uint8")
        if not is_byte and (exact or not _stands_for(str(given), element)):
            raise ValueError(f"{name} has {given} elements, but {element} is expected")
    if found.nbytes is not None:
        if found.nbytes < nbytes:
            raise _too_small(found, name, nbytes)
        if type(nbytes) is not int or not found.dense:
            check_pattern(found, name, nbytes)
    return found


def _too_small(found: Buffer, name: str, nbytes: int) -> ValueError:
    return ValueError(f"{name} has {found.nbytes} bytes, but {int(nbytes)} are needed")


def host(
    value: Any, name: str, element: str | None = None, nbytes: int = 0, *, written: bool = False
) -> Buffer:
    return check(host_buffer(value, name, written), name, element, nbytes)


def _whole(found: Buffer, name: str) -> int:
    if found.nbytes is None:
        raise TypeError(f"the size of {name} is unknown; give (address, nbytes)")
    if not found.dense:
        raise ValueError(f"{name} is not contiguous")
    return found.nbytes


def sized(find: Callable[[Any, str], Buffer], value: Any, name: str, element: str | None) -> Buffer:
    """A buffer that goes with its size, such as a workspace: a buffer, None or a pair."""
    if value is None:
        return Buffer(0, 0)
    if not isinstance(value, tuple) or len(value) != 2:
        found = find(value, name)
        return check(found, name, element, _whole(found, name))
    nbytes = integer(value[1], f"the size of {name}", 0, 1 << 63)
    found = check(find(value[0], name), name, element, nbytes)
    found.nbytes, found.shape = nbytes, None
    return found


def host_sized(
    value: Any, name: str, element: str | None = None, *, written: bool = False
) -> Buffer:
    return sized(partial(host_buffer, writable=written), value, name, element)


def extent(
    count: int | None, name: str, unit: int, touches: bool, buffers: dict[str, Buffer | None]
) -> int:
    """The count of a copy or fill: checked if given, else that of the last buffer of known size."""
    given: dict[str, Any] = buffers
    if None in buffers.values():
        given = {key: found for key, found in buffers.items() if found is not None}
    if count is None:
        last, size = "", 0
        for key, found in given.items():
            if found.nbytes is not None:
                last, size = key, _whole(found, key)
        if given and not last:
            raise TypeError(f"{name} is needed, because an address has no size")
        count, rest = divmod(size, unit)
        if rest:
            raise ValueError(f"the size of {last} is not a multiple of {unit} bytes")
    count = integer(count, name, -(1 << 63), (1 << 64) - 1)
    for key, found in given.items():
        found.needed = count * unit
        if found.nbytes is not None and found.nbytes < count * unit:
            raise _too_small(found, key, count * unit)
        if touches and not found.dense:
            check_pattern(found, key, count * unit)
    compare_sides(given)
    return count


# Buffers that a library has been told to go on using, by address.
_REGISTERED: dict[int, Buffer] = {}


def register(found: Buffer | None) -> None:
    if found is not None:
        _REGISTERED[found.address] = found


def unregister(found: Buffer | None) -> None:
    if found is not None:
        _REGISTERED.pop(found.address, None)
