"""Values behind a `void *` whose type depends on the attribute that is named beside it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

from ..call.tables import Apply, Native, Parameter, Term, storage_recipe
from ..memory.arrays import ArrayOf
from ..memory.buffers import Buffer, device_buffer
from ..memory.codecs import NUMBERS, Char, Codec
from .output import Storage
from .pointer_codecs import DevicePointer, Handle
from .record import ADDRESS, named
from .sequence import empty, items, sequence
from .text import text

# For an array or a string whose length only the call will tell.
MOST_ELEMENTS = 4096
# C may take the pointer for one to a union of all the types.
_LEAST_BYTES = 256


class KindAttribute(NamedTuple):
    """A row of the table of a class that is configured through attributes."""

    number: int
    types: tuple[int, ...]  # that its value may have
    depth: int = 0  # how deeply it is a sequence
    kind: str = ""  # the class of a descriptor


def check_known(table: Mapping[object, str], key: int) -> None:
    if key not in table:
        raise ValueError(f"the type of {key!r} is not known; the function in raw takes any")


class AttributeValue:
    """ctypes passes it as a pointer to the value.

    `table` maps each attribute to a type code. After `=`, the value is itself the pointer.
    """

    _as_parameter_: Any

    def __init__(
        self, codec_of: Callable[[str], Codec], table: Mapping[object, str], key: int, name: str
    ) -> None:
        check_known(table, key)
        self.name, self.itself = name, table[key].startswith("=")
        self.codec = codec_of(table[key].lstrip("="))
        self.many = isinstance(self.codec, ArrayOf)
        self.element = self.codec.element if isinstance(self.codec, ArrayOf) else self.codec
        self.length = self.codec.length if isinstance(self.codec, ArrayOf) else 1
        self.made: Any = None
        self.array: Buffer | None = None  # the device memory that it was set to

    def _allocate(self, length: int) -> None:
        self.count, self.size = length, length * self.element.size
        self._as_parameter_ = empty(self.element, max(length, _LEAST_BYTES // self.element.size))

    def write(self, value: Any, many: bool = False) -> Self:
        if value is None and isinstance(self.element, Handle) and not many:
            self._allocate(1)
            self._as_parameter_ = None if self.itself else self._as_parameter_
            return self
        if (
            isinstance(self.element, DevicePointer)
            and value is not None
            and not (many or self.many)
        ):
            self.array = device_buffer(value, self.name)
            self.array.in_use = None
        if self.itself:
            self._as_parameter_ = named(self.codec.argument, value, self.name)
            return self
        if isinstance(self.element, Char) and isinstance(value, str | bytes):
            value = list(text(value, self.name) + b"\0" if isinstance(value, str) else value)
        elif not self.many and not many:
            value = [value]
        given = sequence(value, self.name, self.element)
        shorter_text = isinstance(self.element, Char) and len(given) < (self.length or 0)
        if self.many and self.length not in (None, len(given)) and not shorter_text:
            raise ValueError(f"{self.name} must have {self.length} elements, not {len(given)}")
        self._allocate(len(given))
        ctypes.memmove(self._as_parameter_, given, self.size)
        self.given = given  # keeps text alive
        return self

    def reserve(self, length: int | None = None) -> Self:
        cls = getattr(self.element, "cls", None)
        if self.itself and cls is not None:  # the call fills in a descriptor of the caller's
            self.made = cls._create()
            self._as_parameter_ = self.made._resource.pointer
        else:
            self.many |= length is not None
            self._allocate((self.length or MOST_ELEMENTS) if length is None else length)
        return self

    def read(self, nbytes: int | None = None, count: int | None = None) -> Any:
        if self.made is not None:
            return self.made
        if nbytes is not None and self.length is None:
            count = nbytes // self.element.size
        if isinstance(self.element, Char) and self.many:
            return str(self._as_parameter_)
        values = items(self._as_parameter_, self.count if count is None else min(count, self.count))
        return tuple(values) if self.many else values[0]


class AttributeList:
    """Several attributes that one call reads. ctypes passes it as an array of pointers."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        table: Mapping[object, str],
        keys: Iterable[int],
        name: str,
    ) -> None:
        self.values = [AttributeValue(codec_of, table, key, name).reserve() for key in keys]
        self.sizes = sequence([value.size for value in self.values], name, NUMBERS["u64"])
        self._as_parameter_ = sequence(self.values, name, ADDRESS)

    def read(self) -> list[Any]:
        return [value.read() for value in self.values]


def write_attribute(
    codec_of: Callable[[str], Codec],
    table: Mapping[object, str],
    value: Any,
    name: str,
    key: int,
    many: bool,
) -> AttributeValue:
    return AttributeValue(codec_of, table, key, name).write(value, many)


def reserve_attribute(
    codec_of: Callable[[str], Codec],
    table: Mapping[object, str],
    key: int,
    name: str,
    capacity: int | None = None,
) -> AttributeValue:
    return AttributeValue(codec_of, table, key, name).reserve(capacity)


class Attribute(Parameter):
    """Its type is in `types`, under `key`."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        types: Mapping[object, str],
        key: str,
        *,
        many: bool = False,
    ) -> None:
        super().__init__()
        self.write = partial(write_attribute, codec_of, types)
        self.key, self.many = key, many

    def convert(self) -> Term:
        return self.applied(self.write, self.key, self.many)

    def native(self) -> Native | None:
        return None if self.many else Native("storage")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return storage_recipe(conversion, scope[self.converted])


class OutputAttribute(Storage):
    """Its type is in `types`, under `key`. With `several`, that is an array of keys."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        types: Mapping[object, str],
        key: str,
        capacity: str | None = None,
        *,
        nbytes: str | None = None,
        count: str | None = None,
        several: bool = False,
    ) -> None:
        super().__init__()
        self.reserve = partial(AttributeList if several else reserve_attribute, codec_of, types)
        self.key, self.capacity, self.nbytes, self.count = key, capacity, nbytes, count
        self.several = several

    def convert(self) -> Term:
        return Apply(self.reserve, self.key, repr(self.name), capacity=self.capacity)

    def result(self) -> Term:
        read = AttributeList.read if self.several else AttributeValue.read
        return Apply(read, self.converted, nbytes=self.nbytes, count=self.count)
