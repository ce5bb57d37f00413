"""The descriptors through which a record's fields are read and written."""

from __future__ import annotations

from struct import Struct

from .blocks import block_of
from .codecs import Codec, Integer, limits, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from ctypes import Structure
    from typing import Any, Generic, Self, TypeVar, overload

    Read = TypeVar("Read", covariant=True)
    Written = TypeVar("Written", contravariant=True)

    class FieldOf(Generic[Read, Written]):
        """How the stubs describe a field."""

        offset: int
        size: int

        @overload
        def __get__(self, record: None, owner: Any) -> Self: ...
        @overload
        def __get__(self, record: Structure, owner: Any) -> Read: ...
        def __get__(self, record: Any, owner: Any) -> Any: ...
        def __set__(self, record: Structure, value: Written) -> None: ...


class Field:
    __slots__ = ("name", "offset", "size", "codec")

    def __init__(self, name: str, offset: int, codec: Codec) -> None:
        self.name, self.offset, self.size, self.codec = name, offset, codec.size, codec

    def __get__(self, record: Any, owner: Any = None) -> Any:
        if record is None:
            return self
        block_of(record)
        return self.codec.load(record, self.offset)

    def __set__(self, record: Any, value: Any) -> None:
        block_of(record)
        try:
            self.codec.store(record, self.offset, value)
        except (TypeError, OverflowError) as error:
            raise type(error)(f"{type(record).__name__}.{self.name}: {error}") from None

    def __delete__(self, record: Any) -> None:
        raise AttributeError(f"{type(record).__name__}.{self.name} cannot be deleted")

    def finish(self, record: Any, given: dict[str, Any]) -> None:
        """The constructor has stored all that it was given, this field included."""

    def show(self, record: Any) -> str:
        return self.codec.show(record, self.offset)

    def __repr__(self) -> str:
        return f"<field {self.name}, offset {self.offset}, size {self.size}>"


class NumberField(Field):
    """An int, a float or an address. What is not plainly one goes the way of any field."""

    __slots__ = ("letter", "_type", "_low", "_high", "_struct")

    def __init__(self, name: str, offset: int, codec: Any, letter: str) -> None:
        super().__init__(name, offset, codec)
        self.letter, self._struct = letter, Struct(letter)
        self._type: type = float if letter in "fd" else int
        self._low, self._high = limits(8 * codec.size, letter.islower())

    def __set__(self, record: Any, value: Any) -> None:
        block = block_of(record)
        # Eight bytes may be an address, which keeps an object alive.
        is_plain = type(value) is self._type and (self.size < 8 or not block.kept)
        if is_plain and self._low <= value <= self._high:
            self._struct.pack_into(record, self.offset, value)
        else:
            super().__set__(record, value)


class LaterField(Field):
    """One that older versions of the library lack. With those it is None, and stays as preset."""

    __slots__ = ("_field", "_since", "_library")

    def __init__(self, field: Field, since: tuple[int, ...], library: Callable[[], Any]) -> None:
        super().__init__(field.name, field.offset, field.codec)
        self._field, self._since, self._library = field, since, library

    def __get__(self, record: Any, owner: Any = None) -> Any:
        if record is None:
            return self
        return None if self._library().is_before(self._since) else self._field.__get__(record)

    def __set__(self, record: Any, value: Any) -> None:
        if not self._library().is_before(self._since):
            self._field.__set__(record, value)
        elif value is not None:
            self._field.__set__(trial := type(record)(), value)
            if trial != type(record)():
                raise self._library().too_old(f"{type(record).__name__}.{self.name}", self._since)

    def finish(self, record: Any, given: dict[str, Any]) -> None:
        self._field.finish(record, given)

    def show(self, record: Any) -> str:
        return "None" if self._library().is_before(self._since) else super().show(record)


class Bits(Codec):
    """A bit-field, as the bytes that it touches."""

    def __init__(self, declared: Integer, shift: int, width: int) -> None:
        self.declared, self.shift, self.width = declared, shift, width
        self.size, self.alignment, self.ctype = (shift + width + 7) // 8, 1, None

    def mask(self) -> int:
        return (1 << self.width) - 1 << self.shift

    def load(self, owner: Any, offset: int) -> Any:
        value = (
            int.from_bytes(read(owner, offset, self.size), "little") & self.mask()
        ) >> self.shift
        if self.declared.signed and value >> self.width - 1:
            value -= 1 << self.width
        return self.declared.wrap(value)

    def store(self, owner: Any, offset: int, value: Any) -> None:
        number = self.declared.checked(value, *limits(self.width, self.declared.signed))
        others = int.from_bytes(read(owner, offset, self.size), "little") & ~self.mask()
        merged = others | number << self.shift & self.mask()
        write(owner, offset, merged.to_bytes(self.size, "little"))
