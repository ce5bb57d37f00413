"""A list of device arrays, for a call that reads their addresses from device memory."""

from _thread import get_ident
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import c_uint64, sizeof
from itertools import repeat
from typing import Any

from ..c.buffers import Buffer, Use, as_pointer
from ..call.cells import u64_cell
from ..call.elements import itemsize
from .allocations import DeviceMemory, allocated
from .captures import capture_of, hold_in_graph
from .driver import device_of, ensure_context, must
from .operands import device

_MOST_TABLES = 64  # that a handle keeps


def _room(handle: Any, stream: int, name: str, nbytes: int) -> DeviceMemory:
    """A stream's calls can share one, since each upload waits for the call before it."""
    must("cuStreamGetId", as_pointer(stream), identity := u64_cell())
    tables = handle._resource.remembered.setdefault("pointer tables", {})
    room = tables.get(key := (identity[0], get_ident(), name))
    if room is None or room.closed or room.nbytes < nbytes:
        if len(tables) >= _MOST_TABLES:
            tables.clear()
        room = tables[key] = allocated(2 * nbytes)
    return room  # type: ignore[no-any-return]


def pointer_table(
    value: Any,
    name: str,
    count: int,
    element: str | None,
    holds: int | Iterable[int] | None,
    written: bool,
) -> Buffer | list[Buffer]:
    """A device array of addresses, or the arrays of a list."""
    if not isinstance(value, list | tuple):
        return device(value, name, None, 8 * count)
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} arrays, but {count} are expected")
    needs = holds if isinstance(holds, Iterable) else repeat(holds or 0)
    return [
        device(each, f"{name}[{i}]", element, need * itemsize(element), written=written)
        for i, (each, need) in enumerate(zip(value, needs, strict=False))
    ]


def members(found: Any, name: str, written: bool) -> list[Use]:
    """Of what `pointer_table` gave. An array of addresses is itself only read."""
    if not isinstance(found, list):
        return [(name, found, False)]
    return [(f"{name}[{i}]", each, written) for i, each in enumerate(found)]


@contextmanager
def _uploaded(arrays: list[Buffer], name: str, handle: Any) -> Iterator[Buffer]:
    addresses = [each.address for each in arrays]
    ensure_context(lambda: device_of(addresses[0]))
    stream, source = handle._stream(), (c_uint64 * len(addresses))(*addresses)
    if capture_of(stream):  # each replay copies again
        hold_in_graph(stream, [room := allocated(sizeof(source)), source])
    else:
        room = _room(handle, stream, name, sizeof(source))
    target, nbytes = c_uint64(room._resource.address), c_uint64(sizeof(source))
    must("cuMemcpyHtoDAsync_v2", target, source, nbytes, as_pointer(stream))
    yield device(room, name)


def uploaded(found: Any, name: str, handle: Any) -> AbstractContextManager[Buffer | None]:
    """What `pointer_table` gave, with a list's addresses uploaded on the handle's stream."""
    if isinstance(found, list):
        return _uploaded(found, name, handle) if found else nullcontext(None)
    return nullcontext(found)
