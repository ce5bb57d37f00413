"""Memory as an argument: its element type and size are checked before the call."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..c.buffers import Buffer, host_buffer
from ..c.codecs import integer
from .elements import element_in, stands_for
from .shapes import check_pattern, compare_sides


def check(
    found: Buffer, name: str, element: str | None, nbytes: int, exact: bool = False, /
) -> Buffer:
    """With `exact`, an array must have the very element type, if it has one."""
    found.needed = nbytes
    if element and found.element != element and (given := element_in(found)) not in (None, element):
        is_byte = given == "bool" and element in ("int8", "uint8")
        if not is_byte and (exact or not stands_for(str(given), element)):
            raise ValueError(f"{name} has {given} elements, but {element} is expected")
    if found.nbytes is not None:
        if found.nbytes < nbytes:
            raise _too_small(found, name, nbytes)
        if type(nbytes) is not int or not found.dense:
            check_pattern(found, name, nbytes, element)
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
