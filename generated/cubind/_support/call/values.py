"""Pointers as the Pythonic layer sees them in sequences, attributes and callbacks.

To the codes of `c/tables.py` these add `^Name` for a handle class, `device` for a device array
and `text` for a `str`.
"""

from typing import Any

from ..c.arrays import ArrayOf
from ..c.buffers import device_buffer
from ..c.codecs import Codec
from ..c.pointers import Pointer, Text
from ..c.tables import Tables
from ..lazy import import_module
from .objects import Object, handle
from .strings import decode, text


class DecodedText(Text):
    def convert(self, value: Any) -> tuple[int, object]:
        return super().convert(text(value, "the value"))

    def load(self, owner: Any, offset: int) -> Any:
        return decode(super().load(owner, offset))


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
    if code == "text":
        return DecodedText()
    return DevicePointer() if code == "device" else tables.codec(code)
