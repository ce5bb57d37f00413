"""Lists of device arrays, as batched routines and batches of copies take them."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import c_uint64, sizeof
from itertools import repeat
from typing import Any, Unpack

from ...call.base_kinds import Options
from ...call.cells import u64_cell
from ...call.tables import Apply, Native, Term, When
from ...memory.buffers import Buffer, Use, as_pointer
from ...memory.codecs import Codec
from ...memory.elements import element_term, itemsize
from ...parameters import array, sequence
from .. import operands
from ..driver import device_of, ensure_context, must
from ..memory.allocations import DeviceMemory, allocated
from ..operands import device
from ..streams.captures import capture_of, hold_in_graph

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


class PointerTable(array.Memory):
    """`count` addresses on the device. A list of arrays is put there, on the stream of `handle`."""

    places = ("device",)

    def __init__(
        self,
        handle: str,
        count: str,
        element: str | None = None,
        length: str | None = None,
        *,
        written: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """`length` is the least of each array; or a series of them."""
        super().__init__(written, False, **options)
        self.handle, self.count = handle, count
        self.element, self.length = element_term(element), length

    def convert(self) -> Term:
        return self.applied(pointer_table, self.count, self.element, self.length, self.written)

    def unused(self) -> str:
        return super().unused() and f"({super().unused()}) or not ({self.count})"

    def uses(self) -> Term:
        return Apply(members, self.converted, repr(self.name), self.written)

    def stage(self, queue: Term) -> Term:
        return Apply(uploaded, self.converted, repr(self.name), self.handle)

    def native(self) -> Native | None:
        return Native("array", flags=("device", "shaped"))


class ArrayList(sequence.Sequence):
    """Buffers, each with as many bytes as the sequence `sizes` says."""

    replaces, is_resource = False, True

    def __init__(
        self,
        element: Codec,
        sizes: str,
        *,
        written: bool = False,
        touches: bool = True,
        other_side: str = "",
        **options: Any,
    ) -> None:
        """`other_side` is the list that a batch of copies goes to."""
        super().__init__(element, **options)
        self.sizes, self.written, self.touches, self.other_side = (
            sizes,
            written,
            touches,
            other_side,
        )

    def named(self, name: str) -> None:
        self.name = name
        listed = self.applied(sequence.listed)
        self.becomes = When(f"{name} is not None", listed) if self.optional else listed

    def check(self) -> Term:
        others = {self.other_side: self.other_side} if self.other_side else {}
        return self.applied(operands.each_holds, self.sizes, self.written, self.touches, others)

    def uses(self) -> Term:
        return self.applied(operands.listed_uses, self.sizes, self.written)

    def native(self) -> Native | None:
        return None
