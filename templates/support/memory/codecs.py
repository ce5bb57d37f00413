"""Each kind of C number: what fits it, how it lies in memory, and how `raw` passes it."""

from __future__ import annotations

import ctypes
import os
from operator import index
from struct import Struct
from struct import error as StructError

from ..errors import tell_apart, wrong_type
from .blocks import copy_into

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

ARM = os.uname().machine == "aarch64"

_SimpleCData = ctypes.c_int.__mro__[1]


def unwrap(value: Any) -> Any:
    """A ctypes number as a Python one."""
    return value.value if isinstance(value, _SimpleCData) else value  # type: ignore[attr-defined]


def integer(value: Any, name: str, low: int, high: int) -> int:
    try:
        number = index(value)
    except TypeError:
        raise wrong_type(name, "an integer", value) from None
    if not low <= number <= high:
        raise OverflowError(f"{name} must be from {low} to {high}, not {number}")
    return number


def c_string(value: str | bytes) -> bytes:
    data = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
    if b"\0" in data:
        raise ValueError("text for C cannot contain a NUL character")
    return data


def wide_string(text: str, width: int) -> bytes:
    """With its final NUL."""
    c_string(text.encode(errors="replace"))
    return f"{text}\0".encode(f"utf-{8 * width}-le", "surrogatepass")


def write(owner: Any, offset: int, data: bytes) -> None:
    ctypes.memmove(ctypes.addressof(owner) + offset, data, len(data))


def read(owner: Any, offset: int, size: int) -> bytes:
    return ctypes.string_at(ctypes.addressof(owner) + offset, size)


class Codec:
    """One C type. `owner` is the record or array that holds the value, at `offset`."""

    size: int
    alignment: int
    ctype: Any  # what `raw` calls the type
    letter = ""  # as `struct` has it, if the value is a plain int or float
    preset = b""  # the bytes of a new value, unless they are all zero

    @property
    def typedef(self) -> Any:
        return self.ctype

    @property
    def returned(self) -> Any:
        """The `restype` of a function that gives this type."""
        return self.ctype

    @property
    def exported(self) -> Any:
        """The ctypes type that shows the value to NumPy."""
        return self.ctype

    def pack(self, value: Any, name: str) -> bytes:
        """The bytes of a number. What does not fit is refused, never truncated."""
        raise NotImplementedError

    def load(self, owner: Any, offset: int) -> Any:
        raise NotImplementedError

    def store(self, owner: Any, offset: int, value: Any) -> None:
        write(owner, offset, self.pack(unwrap(value), "the value"))

    def copy_items(self, owner: Any, offset: int, items: Any) -> None:
        """Store a whole array of these."""
        copy_into(owner, offset, items)

    def argument(self, value: Any) -> Any:
        raise NotImplementedError

    def show(self, owner: Any, offset: int) -> str:
        """The value's repr, without following any pointer."""
        return repr(self.load(owner, offset))

    def mask(self) -> int:
        """The bits that are not padding."""
        return (1 << 8 * self.size) - 1


def limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


class Integer(Codec):
    def __init__(self, size: int, signed: bool, ctype: Any) -> None:
        self.size = self.alignment = size
        self.signed, self.ctype = signed, ctype
        self.low, self.high = limits(8 * size, signed)
        letter = {1: "b", 2: "h", 4: "i", 8: "q"}.get(size, "")
        self.letter = letter if signed else letter.upper()
        self._unpack = Struct(self.letter).unpack_from

    def checked(self, value: Any, low: int, high: int) -> int:
        if type(value) is not int:
            # A handle or an allocation may stand where C keeps an address in an integer.
            value = getattr(value, "_as_parameter_", value) if self.size == 8 else value
            value = (value.value or 0) if isinstance(value, ctypes.c_void_p) else unwrap(value)
        return integer(value, "the value", low, high)

    def pack(self, value: Any, name: str) -> bytes:
        number = integer(value, name, self.low, self.high)
        return number.to_bytes(self.size, "little", signed=self.signed)

    def wrap(self, value: int) -> Any:
        return value

    def load(self, owner: Any, offset: int) -> Any:
        if self.size > 8:
            return int.from_bytes(read(owner, offset, self.size), "little", signed=self.signed)
        return self._unpack(owner, offset)[0]

    def store(self, owner: Any, offset: int, value: Any) -> None:
        number = self.checked(value, self.low, self.high)
        write(owner, offset, number.to_bytes(self.size, "little", signed=self.signed))

    def argument(self, value: Any) -> Any:
        # As in C, -1 may stand for the largest unsigned value and the reverse.
        bits = 8 * self.size
        number = self.ctype(self.checked(value, -(1 << bits - 1), (1 << bits) - 1))
        return number if self.size >= 4 else number.value


class WideChar(Integer):
    """An element of an array that is text: `wchar_t`, `char16_t` or `char32_t`."""


class Char(Integer):
    def __init__(self, signed: bool) -> None:
        super().__init__(1, signed, ctypes.c_char)
        self.letter = ""

    def checked(self, value: Any, low: int, high: int) -> int:
        value = unwrap(value)
        if isinstance(value, bytes) and len(value) == 1:
            value = value[0]
        if self.signed and high == self.high and 128 <= index(value) <= 255:
            value -= 256
        return super().checked(value, low, high)

    def argument(self, value: Any) -> Any:
        return self.checked(value, self.low, self.high)

    @property
    def exported(self) -> Any:
        return ctypes.c_byte if self.signed else ctypes.c_ubyte

    @property
    def returned(self) -> Any:
        return self.exported


class Bool(Integer):
    def __init__(self) -> None:
        super().__init__(1, False, ctypes.c_bool)
        self.high, self.letter = 1, ""

    def wrap(self, value: int) -> Any:
        return bool(value)

    def load(self, owner: Any, offset: int) -> Any:
        return bool(super().load(owner, offset))


class Enumerated(Integer):
    def __init__(self, underlying: Integer, get_enum: Callable[[], Any]) -> None:
        super().__init__(underlying.size, underlying.signed, underlying.ctype)
        self.get_enum, self.letter = get_enum, ""

    def checked(self, value: Any, low: int, high: int) -> int:
        if self.get_enum()._c_name in getattr(value, "_stands_for_", ()):
            value = int(value)
        elif hasattr(value, "_c_name") and value._c_name != self.get_enum()._c_name:
            ours, theirs = tell_apart(self.get_enum(), type(value))
            raise TypeError(f"expected a {ours}, not {theirs}.{value.name}")
        return super().checked(value, low, high)

    def wrap(self, value: int) -> Any:
        return self.get_enum()(value)

    def load(self, owner: Any, offset: int) -> Any:
        return self.wrap(super().load(owner, offset))


class Real(Codec):
    def __init__(self, letter: str, ctype: Any) -> None:
        self._struct, self.ctype = Struct(f"<{letter}"), ctype
        self.size = self.alignment = self._struct.size
        self.letter = letter if self.size > 2 else ""

    def load(self, owner: Any, offset: int) -> Any:
        return self._struct.unpack_from(owner, offset)[0]

    def pack(self, value: Any, name: str) -> bytes:
        try:
            return self._struct.pack(value)
        except (StructError, OverflowError):
            if not isinstance(value, int | float) and getattr(value, "ndim", None) != 0:
                raise wrong_type(name, "a number", value) from None
            raise OverflowError(f"{name} does not fit in float{8 * self.size}: {value}") from None

    def argument(self, value: Any) -> Any:
        return self.ctype(unwrap(value))


class LongDouble(Codec):
    size = alignment = 16
    ctype = ctypes.c_longdouble
    _used = 16 if ARM else 10

    @property
    def exported(self) -> Any:
        return ctypes.c_ubyte * self.size  # NumPy reads no buffer format for it

    def load(self, owner: Any, offset: int) -> Any:
        return self.ctype.from_buffer_copy(owner, offset).value

    def store(self, owner: Any, offset: int, value: Any) -> None:
        write(owner, offset, bytes(self.argument(value))[: self._used].ljust(self.size, b"\0"))

    def argument(self, value: Any) -> Any:
        return value if isinstance(value, self.ctype) else self.ctype(unwrap(value))

    def mask(self) -> int:
        return (1 << 8 * self._used) - 1


class Carried(Codec):
    """A type that ctypes cannot pass, so a struct that travels in the same registers does."""

    _carrier: Any = None

    @property
    def pieces(self) -> list[Any]:
        raise NotImplementedError

    def unload(self, carrier: Any) -> Any:
        return self.load(carrier, 0)

    @property
    def returned(self) -> Any:
        if self._carrier is None:
            fields = [(f"_{position}", piece) for position, piece in enumerate(self.pieces)]
            namespace = {"_fields_": fields, "_check_retval_": self.unload}
            self._carrier = type("Carrier", (ctypes.Structure,), namespace)
        return self._carrier


class Complex(Carried):
    def __init__(self, part: Real) -> None:
        self.part, self.ctype = part, part.ctype * 2
        self.size, self.alignment = 2 * part.size, part.size

    def load(self, owner: Any, offset: int) -> Any:
        return complex(*(self.part.load(owner, offset + i * self.part.size) for i in (0, 1)))

    def pack(self, value: Any, name: str) -> bytes:
        if not hasattr(value, "imag"):
            raise wrong_type(name, "a number", value)
        return self.part.pack(value.real, name) + self.part.pack(value.imag, name)

    @property
    def pieces(self) -> list[Any]:
        return [self.part.ctype] * 2

    def argument(self, value: Any) -> Any:
        data = value if isinstance(value, self.ctype) else self.pack(unwrap(value), "the value")
        return self.returned.from_buffer_copy(data)


class Void(Codec):
    size, alignment, ctype = 0, 1, None


_F32, _F64 = Real("f", ctypes.c_float), Real("d", ctypes.c_double)

NUMBERS: dict[str, Codec] = {
    "void": Void(),
    "bool": Bool(),
    "char": Char(signed=not ARM),
    "schar": Char(signed=True),
    "uchar": Char(signed=False),
    "i8": Integer(1, True, ctypes.c_int8),
    "u8": Integer(1, False, ctypes.c_uint8),
    "i16": Integer(2, True, ctypes.c_int16),
    "u16": Integer(2, False, ctypes.c_uint16),
    "i32": Integer(4, True, ctypes.c_int32),
    "u32": Integer(4, False, ctypes.c_uint32),
    "i64": Integer(8, True, ctypes.c_int64),
    "u64": Integer(8, False, ctypes.c_uint64),
    "i128": Integer(16, True, ctypes.c_uint64 * 2),
    "u128": Integer(16, False, ctypes.c_uint64 * 2),
    "f16": Real("e", ctypes.c_uint16),
    "f32": _F32,
    "f64": _F64,
    "f128": LongDouble(),
    "c64": Complex(_F32),
    "c128": Complex(_F64),
}


class _BFloat16(Codec):
    size = alignment = 2

    def pack(self, value: Any, name: str) -> bytes:
        bits = int.from_bytes(NUMBERS["f32"].pack(value, name), "little")
        rounded = bits if value != value else bits + 0x7FFF + (bits >> 16 & 1)  # to nearest even
        return (rounded >> 16).to_bytes(2, "little")

    def load(self, owner: Any, offset: int) -> Any:
        return NUMBERS["f32"].load(b"\0\0" + read(owner, offset, 2), 0)


BFLOAT16 = _BFloat16()
