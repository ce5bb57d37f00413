"""Keeps alive whatever C++ has stored a pointer to, in a record or in a static variable."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator
from ctypes import addressof, sizeof
from functools import lru_cache
from typing import Any

from ..memory.arrays import Array, ArrayOf
from ..memory.blocks import block_of, kept_by
from ..memory.buffers import Buffer
from ..memory.codecs import Codec
from ..memory.pointers import Pointer
from ..memory.records import Nested, Record
from .shim import Shim, String

_NEAR = 4096  # bytes, by which a pointer may miss its array, as that of a view that counts from 1


def parts(codec: Codec, start: int = 0) -> Iterator[tuple[int, Codec]]:
    """A type and all that is in it, but for the numbers in arrays."""
    yield start, codec
    if isinstance(codec, Nested):
        for field in codec.ctype._cubind_fields.values():
            yield from parts(field.codec, start + field.offset)
    elif isinstance(codec, ArrayOf) and isinstance(codec.element, Nested | Pointer | ArrayOf):
        for at in range(start, start + codec.size, codec.element.size or 1):
            yield from parts(codec.element, at)


@lru_cache(1024)
def _offsets(codec: Codec) -> list[int]:
    return [at for at, part in parts(codec) if isinstance(part, Pointer)]


def pointers_in(value: Any) -> list[int]:
    """The addresses of the pointer fields in a record, or in an array of them."""
    codec = value._cubind_element if isinstance(value, Array) else value._cubind_codec
    if not (offsets := _offsets(codec)):
        return []
    starts = range(addressof(value), addressof(value) + sizeof(value), codec.size)
    return [start + offset for start in starts for offset in offsets]


def _target(at: int) -> int:
    return ctypes.c_void_p.from_address(at).value or 0


def _spans(holder: Any) -> list[tuple[int, int]]:
    """The host memory that it keeps valid, as far as is known."""
    if isinstance(holder, String):
        return holder.spans
    if isinstance(holder, Buffer):
        return [(holder.address, holder.address + holder.size)]
    if hasattr(holder, "_cubind_block"):
        return [(addressof(holder), holder._cubind_block.end)]
    if isinstance(holder, ctypes.Array):
        return [(addressof(holder), addressof(holder) + sizeof(holder))]
    return []


def _is_alive(record: Any) -> bool:
    return not hasattr(record, "_cubind_block") or bool(record._cubind_block.alive)


def _each(held: object) -> tuple[object, ...]:
    return held if isinstance(held, tuple) else () if held is None else (held,)


class Reach:
    """All that a call can get at: its arguments, what they point at, and so on."""

    def __init__(self, shim: Shim, given: Iterable[object], pointers: dict[int, object]) -> None:
        """`pointers` has, for each address that is passed as a pointer, what keeps it valid."""
        self.shim, self.pointers = shim, pointers
        self.holders: dict[int, Any] = {}
        self.records: list[Any] = []  # and arrays
        pending = [*shim.held.values(), *pointers.values(), *given]
        while pending:
            if (holder := pending.pop()) is None or id(holder) in self.holders:
                continue
            self.holders[id(holder)] = holder
            if isinstance(holder, Record | Array) and _is_alive(holder):
                self.records.append(holder)
                for at, held in kept_by(holder).items():
                    pointers.setdefault(_target(at), held)
                    pending += _each(held)
        self._before = self._targets()

    def _targets(self) -> dict[int, int]:
        return {at: _target(at) for record in self.records for at in pointers_in(record)}

    @property
    def has_host_arrays(self) -> bool:
        return any(isinstance(each, Buffer) for each in self.holders.values())

    def around(self, address: int, size: int = 0, margin: int = 0) -> list[Any]:
        """The holders of those bytes. A pointer may be just past what it is meant for."""
        return [
            holder
            for holder in self.holders.values()
            if any(
                start - margin <= address <= end + margin - size for start, end in _spans(holder)
            )
        ]

    def _holders_of(self, address: int) -> tuple[object, ...]:
        found = [*self.around(address), *_each(self.pointers.get(address))]
        if not found and address not in self.pointers:  # C++ has moved it, perhaps on a device
            ours = Record, Array, String, ctypes.Array
            found = [each for each in self.holders.values() if not isinstance(each, ours)]
            found += self.around(address, margin=_NEAR)
        return tuple({id(each): each for each in found}.values())

    def keep(self, result: Any) -> None:
        """After the call."""
        if isinstance(result, Record):  # it may point into itself
            self.holders[id(result)] = result
            self.records.append(result)
        for record in self.records:
            kept = block_of(record).kept
            for at in pointers_in(record):
                if (address := _target(at)) == self._before.get(at, 0) and record is not result:
                    continue
                if address and (held := self._holders_of(address)):
                    kept[at] = held[0] if len(held) == 1 else held
                else:
                    kept.pop(at, None)
        passed = {id(held): [(address, address)] for address, held in self.pointers.items()}
        for key, holder in self.holders.items():
            if self.shim.has_static_pointer(_spans(holder) or passed.get(key, [])):
                self.shim.held[key] = holder
            else:
                self.shim.held.pop(key, None)
