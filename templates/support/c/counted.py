"""A pointer field that sets the count beside it."""

import ctypes
from ctypes import addressof, sizeof
from typing import Any

from .arrays import array_class
from .blocks import block_of
from .codecs import Codec
from .records import Field


class CountedField(Field):
    """A pointer to an array, whose length another field has. It takes a sequence too.

    A sequence sets that field. An array does so only in the constructor, since a program may
    attach an empty one and count as it fills it.
    """

    __slots__ = ("count",)

    def __init__(self, name: str, offset: int, codec: Codec, count: str) -> None:
        super().__init__(name, offset, codec)
        self.count = count

    def __set__(self, record: Any, value: Any) -> None:
        if isinstance(value, tuple | list):
            element = self.codec.get_target()  # type: ignore[attr-defined]
            value = array_class(element, len(value))(*value)
            setattr(record, self.count, len(value))
        super().__set__(record, value)

    def finish(self, record: Any, given: dict[str, Any]) -> None:
        held = block_of(record).kept.get(addressof(record) + self.offset)
        held = getattr(held, "_obj", held)  # of `byref`
        if isinstance(held, ctypes.Array | ctypes.Structure):
            length = sizeof(held) // self.codec.get_target().size  # type: ignore[attr-defined]
            setattr(record, self.count, given.get(self.count, length))
            if getattr(record, self.count) > length:
                raise ValueError(f"{self.count} is more than the {length} items of {self.name}")
