"""Puts the arguments of a C++ call into memory."""

from __future__ import annotations

import ctypes
from ctypes import addressof, sizeof
from typing import Any

from ..interop.arrays import is_device_array
from ..memory import blocks
from ..memory.arrays import Array, ArrayOf, array_class
from ..memory.buffers import any_buffer
from ..memory.codecs import Codec, c_string
from ..memory.records import Nested
from ..memory.type_tables import Tables
from .ranking import as_class
from .shim import Shim

_FENCE = 4096  # bytes around a sequence's items, in which the shim lets nothing be read or written


def checked(record: Any) -> Any:
    """It has not been freed, and is constructed if it has virtual functions."""
    blocks.block_of(record)
    return record._cubind_checked() if hasattr(record, "_cubind_checked") else record


def converted(codec: Nested, value: Any) -> Any:
    """The record itself, its part that is of this class, or one that is constructed from it."""
    if found := as_class(value, codec.ctype):
        checked(value)
        return found[0]
    return codec.ctype(*value) if isinstance(value, tuple | list) else codec.ctype(value)


class Arguments:
    def __init__(self, shim: Shim, tables: Tables) -> None:
        self.shim, self.tables = shim, tables
        self.addresses: list[int] = []
        self.holders: list[Any] = []  # of those addresses
        self.pointers: dict[int, object] = {}  # what keeps each pointer's target valid
        self.fences: list[int] = []  # the start and end of each
        self._sequences: list[tuple[Any, Any, bytes]] = []  # that C++ may write to

    def add(self, code: str, value: Any) -> None:
        """A record or an array stays where it is."""
        bare = code.lstrip("&=")
        if bare == "stream":
            self.place(ctypes.c_char())
        elif code == "=text":
            string = self.shim.string(value)
            self.place(string, string.address)
        elif bare == "text" and value is None:
            self.place(ctypes.c_void_p())
        elif bare == "text":
            text = ctypes.create_string_buffer(c_string(value))
            self.pointers[addressof(text)] = text
            self.place(ctypes.c_void_p(addressof(text)))
        elif bare[0] == "*":
            if "@" in bare and (found := as_class(value, self.tables.get(bare.lstrip("*=@")))):
                checked(value)
                value = found[0]
            self.place(ctypes.c_void_p(self._address(value, bare[1] != "=")))
        elif isinstance(codec := self.tables.codec(bare), ArrayOf):
            self._array(codec, value, code[0] == "&")
        elif isinstance(codec, Nested):
            self.place(converted(codec, value))
        else:
            is_bool = getattr(value, "dtype", None) == "bool"  # which is no integer to NumPy
            self.place(array_class(codec, 1)(bool(value) if is_bool else value))

    def place(self, holder: Any, address: int | None = None) -> None:
        self.holders.append(holder)
        self.addresses.append(addressof(holder) if address is None else address)

    def _address(self, value: Any, is_written: bool, least: int = 0) -> int:
        found = any_buffer(0 if value is None else value, "the array", is_written)
        if least and found.size < least:
            raise ValueError(f"the array has {found.size} bytes, but needs {least}")
        is_plain = found.holder is not None and not is_device_array(value)
        holder = found if is_plain and not hasattr(value, "_cubind_block") else value
        self.pointers[found.address] = None if type(value) is int else holder
        return found.address

    def _array(self, codec: ArrayOf, value: Any, is_written: bool) -> None:
        element: Codec = codec.element
        is_ours = isinstance(value, Array) and value._cubind_element is element
        if is_ours or not isinstance(value, tuple | list | Array):
            if not any_buffer(value, "the array", is_written).is_contiguous:
                raise ValueError("the array is not contiguous")
            self.place(None, self._address(value, is_written, codec.size))
            return
        spare = _FENCE // element.size + 1
        room = array_class(element, len(value) + 2 * spare)()
        items = blocks.view(array_class(element, len(value)), room, spare * element.size)
        for position, item in enumerate(value):
            items[position] = converted(element, item) if isinstance(element, Nested) else item
        self.place(items)
        self.fences += addressof(room), addressof(items)
        self.fences += addressof(items) + sizeof(items), addressof(room) + sizeof(room)
        if is_written:
            self._sequences.append((value, items, bytes(items)))

    def write_back(self, display: str) -> None:
        for sequence, items, before in self._sequences:
            if bytes(items) != before:
                if isinstance(sequence, tuple):
                    raise TypeError(f"{display} writes to its array: give a list, not a tuple")
                sequence[:] = items
