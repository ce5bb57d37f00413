"""Bounds-checked C arrays: array fields, and arrays of records."""

from __future__ import annotations

import ctypes
from ctypes import addressof, sizeof
from operator import index

from .. import PACKAGE, hints
from ..errors import wrong_type
from . import blocks
from .blocks import block_of
from .codecs import Carried, Char, Codec, WideChar, c_string, wide_string, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any, Self, TypeVar, overload

    T = TypeVar("T")

    class _Base(Sequence[T]):
        def __len__(self) -> int: ...
        def __buffer__(self, flags: int, /) -> memoryview: ...

else:

    class _Base:
        __slots__ = ()

        def __class_getitem__(cls, item):
            return cls

    T = None

_MOST_SHOWN = 16
_MOST_CLASSES = 512
_CLASSES: dict[tuple[Codec, int | None], Any] = {}


class Array(_Base[T]):
    """A C array of fixed length. It is a ctypes array, so NumPy views it without a copy."""

    __module__ = PACKAGE
    __slots__ = ()

    if TYPE_CHECKING:
        _cubind_element: Codec

    def __new__(cls, *values: Any) -> Self:
        return blocks.allocate(cls, cls._cubind_element.alignment)  # type: ignore[no-any-return]

    def __init__(self, *values: hints.Any) -> None:
        for position, value in enumerate(values):
            self[position] = value

    def _offset(self, position: int) -> int:
        block_of(self)
        length = len(self)
        if not -length <= index(position) < length:
            raise IndexError(f"index {position} is outside an array of {length}")
        return index(position) % length * self._cubind_element.size

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, position: int) -> T: ...
        @overload
        def __getitem__(self, position: slice) -> Sequence[T]: ...

    def __getitem__(self, position: Any) -> Any:
        """A slice of adjacent records is a view; any other slice is a list."""
        element = self._cubind_element
        if not isinstance(position, slice):
            return element.load(self, self._offset(position))
        picked = range(len(self))[position]
        if picked.step == 1 and hasattr(element.ctype, "_cubind_fields"):
            return blocks.view(array_class(element, len(picked)), self, picked.start * element.size)
        return [self[each] for each in picked]

    def __setitem__(self, position: int | slice, value: Any) -> None:
        element = self._cubind_element
        if not isinstance(position, slice):
            element.store(self, self._offset(position), value)
            return
        picked, values = range(len(self))[position], list(value)
        if len(values) != len(picked):
            raise ValueError(f"cannot assign {len(values)} values to a slice of {len(picked)}")
        staged, single = array_class(element, len(values))(*values), array_class(element, 1)
        for source, target in enumerate(picked):
            item = blocks.view(single, staged, source * element.size)
            element.copy_items(self, target * element.size, item)

    def __iter__(self) -> Iterator[T]:
        return (self[position] for position in range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Array | list | tuple):
            return NotImplemented
        return list(self) == list(other)

    def __repr__(self) -> str:
        element = self._cubind_element
        try:
            offsets = [self._offset(i) for i in range(min(len(self), _MOST_SHOWN))]
        except ValueError:
            return f"<freed {type(self).__name__}>"
        shown = [element.show(self, offset) for offset in offsets]
        if len(self) > _MOST_SHOWN:
            shown.append("...")
        return f"[{', '.join(shown)}]"

    def __copy__(self) -> Self:
        copy: Self = blocks.allocate(type(self), self._cubind_element.alignment)
        self._cubind_element.copy_items(copy, 0, self)
        return copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        element = self._cubind_element.ctype
        if not hasattr(element, "_cubind_codec"):
            return list, (list(self),)
        return element._cubind_unpickle_array, (list(self),)

    def index(self, value: hints.Any, *limits: int) -> int:
        return list(self).index(value, *limits)

    def count(self, value: hints.Any) -> int:
        return list(self).count(value)

    @property
    def _as_parameter_(self) -> Any:
        """For other ctypes functions, whose argtypes ask for a pointer to the element."""
        block_of(self)
        this: Any = self
        return ctypes.cast(addressof(this), ctypes.POINTER(self._cubind_element.ctype))

    def free(self) -> None:
        """Free an array from `malloc` or `calloc`."""
        blocks.free(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        blocks.free(self)


class CharArray(Array[int]):
    """A `char` array. `bytes(a)` is all of it; `a.value` and `str(a)` end at the first NUL."""

    __slots__ = ()

    @property
    def value(self) -> bytes:
        block_of(self)
        return bytes(self).partition(b"\0")[0]

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self.value.decode(encoding, errors)

    def __str__(self) -> str:
        return self.decode(errors="replace")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, bytes):
            return other in (self.value, bytes(self))
        return str(self) == other if isinstance(other, str) else super().__eq__(other)

    def __repr__(self) -> str:
        return repr(bytes(self).rstrip(b"\0"))


class WideCharArray(Array[int]):
    """An array of `wchar_t`, `char16_t` or `char32_t`."""

    __slots__ = ()

    @property
    def value(self) -> str:
        """The text up to the first NUL."""
        text = bytes(self).decode(f"utf-{8 * self._cubind_element.size}-le", "replace")
        return text.partition("\0")[0]

    def __str__(self) -> str:
        return self.value


class OpenArray(Array[T]):
    """An array of which only C knows the length. It takes an index, or a slice with an end."""

    __slots__ = ()

    def _part(self, start: int, length: int) -> Any:
        if index(start) < 0:
            raise IndexError("an array of unknown length has no end to count from")
        element = self._cubind_element
        return blocks.view(array_class(element, length), self, start * element.size)

    def _reach(self, position: Any) -> tuple[Any, Any]:
        if not isinstance(position, slice):
            return self._part(position, 1), 0
        if position.stop is None or min(position.start or 0, position.stop, position.step or 0) < 0:
            raise IndexError("a slice of an array of unknown length must go up to a given end")
        return self._part(0, position.stop), position

    def __getitem__(self, position: Any) -> Any:
        part, position = self._reach(position)
        return part[position]

    def __setitem__(self, position: int | slice, value: Any) -> None:
        part, position = self._reach(position)
        part[position] = value

    def __len__(self) -> int:
        raise TypeError("the length of this array is not known; take a slice, such as [:count]")

    def __bytes__(self) -> bytes:
        return bytes(len(self))

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return "[...]"


class OpenCharArray(OpenArray[int], CharArray):
    __slots__ = ()

    @property
    def value(self) -> bytes:
        block_of(this := self)
        return ctypes.string_at(addressof(this))  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        return self.value == other if isinstance(other, bytes) else super().__eq__(other)


def _make_class(element: Codec, length: int | None) -> Any:
    if length is None:
        base: Any = OpenCharArray if isinstance(element, Char) else OpenArray
    elif index(length) < 0:
        raise ValueError(f"an array cannot have {length} elements")
    elif isinstance(element, WideChar):
        base = WideCharArray
    else:
        base = CharArray if isinstance(element, Char) else Array
    namespace = {
        "__module__": PACKAGE,
        "__slots__": blocks.SLOTS,
        "_type_": element.exported,
        "_length_": index(length or 0),
        "_cubind_element": element,
        "_cubind_preset": element.preset * index(length or 0),
    }
    name = f"{element.ctype.__name__}[{'' if length is None else length}]"
    metaclass: Any = type(ctypes.Array)
    return metaclass(name, (base, ctypes.Array), namespace)


def array_class(element: Codec, length: int | None) -> Any:
    key = element, length if length is None else index(length)
    if (cls := _CLASSES.get(key)) is None:
        if len(_CLASSES) >= _MOST_CLASSES:
            _CLASSES.clear()
        cls = _CLASSES[key] = _make_class(*key)
    return cls


class ArrayOf(Carried):
    """In a call it is a vector, since an array decays."""

    def __init__(self, element: Codec, length: int | None) -> None:
        self.element, self.length = element, length
        self.size, self.alignment = element.size * (length or 0), element.alignment
        self.preset = element.preset * (length or 0)

    @property
    def ctype(self) -> Any:
        return array_class(self.element, self.length or 0)

    @property
    def exported(self) -> Any:
        return self.element.exported * (self.length or 0)

    def load(self, owner: Any, offset: int) -> Any:
        length = self.length
        if length is None:  # a flexible member takes the rest of the memory under its record
            length = self.room(owner, offset)
        return blocks.view(array_class(self.element, length), owner, offset)

    def room(self, owner: Any, offset: int) -> int | None:
        """How many elements there is memory for from `offset` on, if that is known."""
        block = block_of(owner)
        if isinstance(getattr(owner, "_cubind_owner", None), Array):  # the rest is the next one's
            return self.length or 0
        if block.is_open:
            return None
        return max(block.end - addressof(owner) - offset, 0) // (self.element.size or 1)

    @property
    def pieces(self) -> list[Any]:
        """A vector of 16 bytes goes to the shim, which takes it as two integers."""
        return [ctypes.c_double] if self.size == 8 else [ctypes.c_uint64] * 2

    def unload(self, carrier: Any) -> Any:
        write(vector := self.ctype(), 0, bytes(carrier))
        return vector

    def argument(self, value: Any) -> Any:
        if not hasattr(value, "__len__"):
            raise wrong_type("the value", f"a sequence of {self.length} numbers", value)
        if len(value) != self.length:
            raise TypeError(f"the value must have {self.length} elements, not {len(value)}")
        return self.returned.from_buffer_copy(self.ctype(*value))

    def _text(self, value: object) -> bytes | None:
        if isinstance(value, str) and isinstance(self.element, WideChar):
            return wide_string(value, self.element.size)
        if self.element.size == 1 and isinstance(value, str | bytes | bytearray):
            return c_string(value) + b"\0" if isinstance(value, str) else bytes(value)
        return None

    def store(self, owner: Any, offset: int, value: Iterable[Any]) -> None:
        """Whole or not at all. Elements that `value` does not reach become zero."""
        staged = type(self.load(owner, offset))()
        if (data := self._text(value)) is not None:
            if len(data) > sizeof(staged):
                count, unit = len(data) // self.element.size, (
                    "units" if self.element.size > 1 else "bytes"
                )
                raise ValueError(f"{count} {unit} do not fit in an array of {len(staged)}")
            write(staged, 0, data)
        elif not hasattr(value, "__iter__") and not hasattr(value, "__getitem__"):
            raise wrong_type("the value", "a sequence", value)
        else:
            for position, item in enumerate(value):
                if position == len(staged):
                    raise ValueError(f"too many values for an array of {len(staged)}")
                staged[position] = item
        self.copy_items(owner, offset, staged)

    def copy_items(self, owner: Any, offset: int, items: Any) -> None:
        self.element.copy_items(owner, offset, items)

    def mask(self) -> int:
        one = self.element.mask().to_bytes(self.element.size, "little")
        return int.from_bytes(one * (self.length or 0), "little")
