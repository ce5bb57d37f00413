"""Pointers as the Pythonic layer sees them in sequences, attributes and callbacks.

To the codes of `c/tables.py` these add `^Name` for a handle class, `device` for a device array
and `text` for a `str`: `text16` and `text32` if it is wide, after `?` if NULL is None. `&T` is a
pointer to a record that a callback may change.
"""

from typing import Any

from ..call.objects import Object, handle
from ..lazy import import_module
from ..memory.arrays import ArrayOf
from ..memory.buffers import device_buffer
from ..memory.codecs import Codec
from ..memory.pointers import Pointer, PointerTo, Text
from ..memory.type_tables import Tables
from .text import text, text_at, wide_text


class DecodedText(Text):
    def __init__(self, width: int, optional: bool) -> None:
        self.width, self.optional = width, optional

    def convert(self, value: Any) -> tuple[int, object]:
        if value is None and self.optional:
            return 0, None
        if self.width > 1:
            return super().convert(wide_text(value, "the value", self.width))
        return super().convert(text(value, "the value"))

    def load(self, owner: Any, offset: int) -> Any:
        address = Pointer.load(self, owner, offset)
        return text_at(address, width=self.width) if address or not self.optional else None


class Changed(PointerTo):
    """To a record that a callback may change."""


class DevicePointer(Pointer):
    def convert(self, value: Any) -> tuple[int, object]:
        return (0 if value is None else device_buffer(value, "the value").address), value

    def load(self, owner: Any, offset: int) -> Any:
        return super().load(owner, offset) or 0


class Handle(Pointer):
    def __init__(self, cls: type[Object]) -> None:
        self.cls = cls

    def convert(self, value: Any) -> tuple[int, object]:
        handle(value, "the value", self.cls)
        return value._resource.address, value

    def load(self, owner: Any, offset: int) -> Any:
        address = super().load(owner, offset)
        return address and self.cls._borrowed(address)


def codec_of(tables: Tables, code: str) -> Codec:
    return tables.codecs.get(code) or tables.codecs.setdefault(code, _parse(tables, code))


def _parse(tables: Tables, code: str) -> Codec:
    if code[0] == "^":
        return Handle(getattr(import_module(tables.package), code[1:]))
    if code[0] == "[":
        length, _, element = code[1:].partition("]")
        return ArrayOf(codec_of(tables, element), int(length) if length else None)
    if code[0] in "*&":
        return (PointerTo if code[0] == "*" else Changed)(lambda: codec_of(tables, code[1:]))
    if (bare := code.lstrip("?")).startswith("text"):
        return DecodedText(int(bare[4:] or 8) // 8, optional=bare != code)
    return DevicePointer() if code == "device" else tables.codec(code)
