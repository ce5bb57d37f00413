"""What a value is. The run time has a codec for each."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Type:
    pass


@dataclass(frozen=True)
class Void(Type):
    pass


@dataclass(frozen=True)
class Integer(Type):
    bits: int
    signed: bool


@dataclass(frozen=True)
class Char(Type):
    signed: bool | None = field(default=None, compare=False)  # None for the platform's own way


@dataclass(frozen=True)
class Bool(Type):
    pass


@dataclass(frozen=True)
class Real(Type):
    bits: int


@dataclass(frozen=True)
class Complex(Type):
    bits: int


@dataclass(frozen=True)
class Enum(Type):
    name: str
    underlying: Type
    has_cxx_class: bool = False  # which converts to it
    members: tuple[str, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Record(Type):
    name: str
    is_transparent: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Array(Type):
    element: Type
    length: int | None  # None for a flexible member
    is_text: bool = False  # of wide characters


@dataclass(frozen=True)
class Address(Type):
    """`void *`, or a pointer to what Python cannot look into."""


@dataclass(frozen=True)
class String(Type):
    """`const char *`, as bytes."""


@dataclass(frozen=True)
class Pointer(Type):
    target: Type
    is_text: bool = field(default=False, compare=False)  # of wide characters


@dataclass(frozen=True)
class Signature(Type):
    """A function, or a pointer to one."""

    result: Type
    parameters: tuple[Type, ...]
    variadic: bool = False


# Pointers as the Pythonic layer sees them.


@dataclass(frozen=True)
class Handle(Type):
    name: str
    is_stream: bool = False


@dataclass(frozen=True)
class Text(Type):
    width: int = 1  # of a character, in bytes
    optional: bool = False  # NULL is None


@dataclass(frozen=True)
class DevicePointer(Type):
    pass


@dataclass(frozen=True)
class AnyPointer(Type):
    """To memory on the host or on a device."""


@dataclass(frozen=True)
class Opaque(Type):
    """A pointer that a callback gets as a number, or its user data."""

    may_be_data: bool


@dataclass(frozen=True)
class Reference(Type):
    """In C++, or to a record that a callback may change."""

    target: Type
    const: bool


# Of C++ alone.


@dataclass(frozen=True)
class ArrayPointer(Type):
    """A pointer parameter, which takes an array."""

    element: Type
    const: bool


@dataclass(frozen=True)
class OutputStream(Type):
    pass


@dataclass(frozen=True)
class Deduced(Type):
    """A template's parameter, which any argument matches."""

    name: str
    is_pointer: bool


def stored(type_: Type) -> Type:
    """The type, but for an enum the integer under it."""
    return type_.underlying if isinstance(type_, Enum) else type_


def referent(type_: Type) -> Type:
    return type_.target if isinstance(type_, Reference) else type_


def is_writable(type_: Type) -> bool:
    return isinstance(type_, Reference) and not type_.const
