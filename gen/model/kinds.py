"""How an argument is made. gen/emit/tables.py writes each kind as an entry of a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import types
from .expressions import Node

Place: TypeAlias = Literal["device", "host", "memory"]


@dataclass(frozen=True)
class Kind:
    pass


@dataclass(frozen=True)
class Converted(Node):
    """An argument as C takes it."""

    kind: Kind
    optional: bool = False  # None goes through as NULL


# Passed as they are.


@dataclass(frozen=True)
class Number(Kind):
    type: types.Type


@dataclass(frozen=True)
class Enum(Kind):
    type: types.Enum


@dataclass(frozen=True)
class Handle(Kind):
    type: types.Handle
    also: types.Handle | None = None
    changes: bool = False  # what it describes may be another thing afterwards
    filled_in: bool = False
    is_event: bool = False  # other libraries' events will do too


@dataclass(frozen=True)
class Stream(Kind):
    pass


@dataclass(frozen=True)
class Switch(Kind):
    """A truth that C does not get."""


@dataclass(frozen=True)
class Text(Kind):
    width: int = 1  # of a character, in bytes


@dataclass(frozen=True)
class CountedText(Kind):
    """It goes with its length in bytes, so it may have NULs."""


@dataclass(frozen=True)
class Path(Kind):
    pass


@dataclass(frozen=True)
class Address(Kind):
    pass


@dataclass(frozen=True)
class Record(Kind):
    type: types.Record
    pad: Node | None = None  # for the fields that are left out
    changes: bool = False
    by_value: bool = True


# Behind a pointer, on the host.


@dataclass(frozen=True)
class Cell(Kind):
    type: types.Type
    changes: bool = False


@dataclass(frozen=True)
class Sequence(Kind):
    element: types.Type
    length: Node | None = None
    at_least: Node | None = None


@dataclass(frozen=True)
class Options(Kind):
    """A mapping, for parallel arrays of keys and values."""

    key: types.Type


@dataclass(frozen=True)
class Attribute(Kind):
    """A value whose type is in a table, under `key`."""

    table: str
    key: Node
    key_name: str
    many: bool = False


@dataclass(frozen=True)
class CallbackArray(Node):
    """What a callback gets for a pointer that has a length. With no `element`, it is bytes."""

    position: int
    parameters: tuple[str, ...]  # of the callback, which `length` may use
    length: Node
    element: types.Type | None
    text_width: int = 0
    read: bool = True
    written: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Callback(Kind):
    type: types.Signature
    data: Node | None = None
    pinned: bool = False  # nothing else keeps it alive
    once: Node | None = None
    arrays: tuple[CallbackArray, ...] = ()
    hidden: tuple[int, ...] = ()  # the positions of their lengths
    constants: tuple[int, ...] = ()  # that the header has for a pointer of this type
    failed: Node | None = None  # what C gets if it raises, unless that is zero


@dataclass(frozen=True)
class Variadic(Kind):
    """An argument for `...`, whose type is in a table, under `key`."""

    table: str
    key: Node
    key_name: str
    callbacks: tuple[tuple[tuple[int, ...], Callback], ...] = ()  # each with its keys


@dataclass(frozen=True)
class UserData(Kind):
    """Any object, for a callback to get back. C gets the callback's token in its place."""

    callback_name: str


@dataclass(frozen=True)
class KernelArguments(Kind):
    kernel: Node


# Memory.


@dataclass(frozen=True)
class Buffer(Kind):
    place: Place
    written: bool = False
    element: Node | None = None
    nbytes: Node | None = None  # the least
    exact: bool = False  # no other element type will do, not even as storage
    text: bool = False  # a str will do too


@dataclass(frozen=True)
class Operand(Kind):
    """Device memory that a descriptor describes."""

    descriptor: Node
    written: bool = False


@dataclass(frozen=True)
class SizedBuffer(Kind):
    """Memory that supplies its own size, as a workspace does."""

    place: Place
    element: Node | None = None
    text: bool = False
    written: bool = False


@dataclass(frozen=True)
class Extent(Kind):
    """The count of a copy or a fill, which its buffers bound."""

    number: Kind
    buffers: tuple[str, ...]
    unit: Node
    touches: bool = True


@dataclass(frozen=True)
class BufferList(Kind):
    """A sequence of buffers. It is checked against `sizes` once both are converted."""

    sequence: Sequence
    written: bool
    sizes: Node
    sizes_name: str
    touches: bool = True
    other_side: str = ""  # of a batch of copies


@dataclass(frozen=True)
class PointerTable(Kind):
    """Addresses on the device. A list of arrays is put there, on the stream of `handle`."""

    handle: Node
    count: Node
    element: Node | None
    holds: Node | None  # the least of each array; or a series of them
    written: bool


# Numbers behind a pointer, in a type that the call decides.


@dataclass(frozen=True)
class Scale(Kind):
    descriptor: Node


@dataclass(frozen=True)
class Scalar(Kind):
    element: Node
    number: type[int] | type[float] | type[complex]  # the widest that it may be
    on_device: Node | None = None
    length: Node | None = None
    holds: Node | None = None


@dataclass(frozen=True)
class ScalarResult(Kind):
    scalar: Scalar
    read: bool  # it goes in as well


# Storage for C to write to, which takes no value from Python.


@dataclass(frozen=True)
class Output(Node):
    type: types.Type


@dataclass(frozen=True)
class OutputArray(Node):
    element: types.Type
    room: Node


@dataclass(frozen=True)
class OutputBytes(Node):
    room: Node


@dataclass(frozen=True)
class OutputAttribute(Node):
    table: str
    key: Node
    room: Node | None = None


@dataclass(frozen=True)
class OutputAttributes(Node):
    table: str
    keys: Node


# What one argument supplies to another.


@dataclass(frozen=True)
class Length(Node):
    array: Node
    optional: bool = False


@dataclass(frozen=True)
class Part(Node):
    holder: Node
    part: Literal["size", "sizes", "count", "keys"]
