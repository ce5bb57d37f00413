"""Fields that go with a count beside them."""

import ctypes
from ctypes import addressof, sizeof
from typing import Any

from .arrays import ArrayOf, array_class
from .blocks import block_of, view
from .codecs import Codec
from .fields import Field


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

    def _length(self, record: Any) -> int | None:
        held = block_of(record).kept.get(addressof(record) + self.offset)
        held = getattr(held, "_obj", held)  # of `byref`
        nbytes = getattr(held, "nbytes", None)  # of a buffer
        if isinstance(held, ctypes.Array | ctypes.Structure):
            nbytes = sizeof(held)
        if nbytes is None:
            return None
        return nbytes // self.codec.get_target().size  # type: ignore[attr-defined, no-any-return]

    def finish(self, record: Any, given: dict[str, Any]) -> None:
        if (length := self._length(record)) is not None:
            setattr(record, self.count, given.get(self.count, length))
            self.check(record)

    def check(self, record: Any) -> None:
        if (length := self._length(record)) is not None and getattr(record, self.count) > length:
            raise ValueError(f"{self.count} is more than the {length} items of {self.name}")


class CountedTail(Field):
    """An array that ends a record, and is as long as another field says."""

    __slots__ = ("count",)
    codec: ArrayOf

    def __init__(self, name: str, offset: int, codec: Codec, count: str) -> None:
        super().__init__(name, offset, codec)
        self.count = count

    def _of_length(self, record: Any, length: int) -> ArrayOf:
        room = self.codec.room(record, self.offset)
        if room is not None and length > room:
            raise ValueError(f"there is room for {room} items of {self.name}, not for {length}")
        return ArrayOf(self.codec.element, length)

    def __get__(self, record: Any, owner: Any = None) -> Any:
        if record is None:
            return self
        return view(self._of_length(record, getattr(record, self.count)).ctype, record, self.offset)

    def __set__(self, record: Any, value: Any) -> None:
        value = value.encode() if isinstance(value, str) else value
        if self.codec.room(record, self.offset) is None and len(value) > len(self.__get__(record)):
            raise ValueError(f"there may be no room for more of {self.name}; raise {self.count}")
        self._of_length(record, len(value)).store(record, self.offset, value)
        setattr(record, self.count, len(value))
