"""Values behind a `void *` whose type depends on the attribute that is named beside it."""

from __future__ import annotations

import ctypes

from .arrays import ArrayOf
from .codecs import Char
from .numbers import named, text
from .sequences import array, empty, items
from .values import Handle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .tables import Tables

# For an array or a string whose length only the call will tell.
MOST_ELEMENTS = 4096
# C may take the pointer for one to a union of all the types.
_LEAST_BYTES = 256


class Attribute:
    """`table` maps each attribute to a type code. After `=`, the value is itself the pointer."""

    def __init__(self, tables: Tables, table: dict[int, str], key: int, name: str) -> None:
        if key not in table:
            raise ValueError(f"the type of {key!r} is not known; the function in raw takes any")
        self.name, self.itself = name, table[key].startswith("=")
        self.codec = tables.codec(table[key].lstrip("="))
        self.many = isinstance(self.codec, ArrayOf)
        self.element = self.codec.element if isinstance(self.codec, ArrayOf) else self.codec
        self.length = self.codec.length if isinstance(self.codec, ArrayOf) else 1
        self.made: Any = None

    def _allocate(self, length: int) -> None:
        self.count, self.size = length, length * self.element.size
        self.pointer = empty(self.element, max(length, _LEAST_BYTES // self.element.size))

    def write(self, value: Any, many: bool = False) -> Attribute:
        if value is None and isinstance(self.element, Handle) and not many:
            self._allocate(1)
            self.pointer = None if self.itself else self.pointer
            return self
        if self.itself:
            self.pointer = named(self.codec.argument, value, self.name)
            return self
        if isinstance(self.element, Char) and isinstance(value, str | bytes):
            value = list(text(value, self.name) + b"\0" if isinstance(value, str) else value)
        elif not self.many and not many:
            value = [value]
        given = array(value, self.name, self.element)
        shorter_text = isinstance(self.element, Char) and len(given) < (self.length or 0)
        if self.many and self.length not in (None, len(given)) and not shorter_text:
            raise ValueError(f"{self.name} must have {self.length} elements, not {len(given)}")
        self._allocate(len(given))
        ctypes.memmove(self.pointer, given, self.size)
        self.given = given  # keeps text alive
        return self

    def reserve(self, length: int | None = None) -> Attribute:
        cls = getattr(self.element, "cls", None)
        if self.itself and cls is not None:  # the call fills in a descriptor of the caller's
            self.made = cls._create()
            self.pointer = self.made._resource.pointer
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
            return str(self.pointer)
        values = items(self.pointer, self.count if count is None else min(count, self.count))
        return tuple(values) if self.many else values[0]
