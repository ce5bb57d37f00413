"""Pointer types as the Pythonic layer sees them in sequences, attributes and callbacks."""

from __future__ import annotations

from .buffers import device_buffer
from .codecs import c_string
from .objects import handle
from .pointers import Pointer, Text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .objects import Object


def decode(data: bytes | None) -> str:
    return (data or b"").decode("utf-8", "replace")


class DecodedText(Text):
    def convert(self, value: Any) -> tuple[int, object]:
        if not isinstance(value, str | bytes):
            raise TypeError(f"expected a str, not {type(value).__name__}")
        return super().convert(c_string(value))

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
