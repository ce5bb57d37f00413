"""The rules of a table: checks of several arguments, the choice of a stream, and effects."""

from __future__ import annotations

from dataclasses import dataclass

from .expressions import Node


@dataclass(frozen=True)
class AlwaysChecked(Node):
    """An expression asks what may have changed since an earlier call with such arguments."""


@dataclass(frozen=True)
class Required(Node):
    name: str
    condition: Node
    complaint: str


@dataclass(frozen=True)
class WholeImage(Node):
    """Compiled code, or the path of it."""

    name: str


@dataclass(frozen=True)
class Carries(Node):
    """An object checks the arrays that it keeps against other arguments."""

    name: str
    others: tuple[Node, ...]


@dataclass(frozen=True)
class FieldSizes(Node):
    """The least bytes behind a record's pointers. With `each`, it is an array of records."""

    name: str
    sizes: tuple[tuple[str, Node], ...]  # by the path of each field
    each: str = ""  # the variable that goes through the array
    written: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placed(Node):
    """A buffer is on a device or on the host, as a condition or a handle says."""

    name: str
    on_device: Node


@dataclass(frozen=True)
class Aligned(Node):
    name: str
    alignment: Node


@dataclass(frozen=True)
class SameArrangement(Node):
    sides: tuple[str, ...]  # of a copy


@dataclass(frozen=True)
class SameOrder(Node):
    sides: tuple[str, ...]  # that are taken element by element


@dataclass(frozen=True)
class Together(Node):
    arrays: tuple[str, ...]
    disjoint: bool  # no output may overlap another array


@dataclass(frozen=True)
class OnDevice(Node):
    owner: str  # the handle or kernel whose GPU it is


# The choice of a stream. `arrays` are the parameters that are, or hold, the call's arrays.


@dataclass(frozen=True)
class OnStream(Node):
    name: str
    arrays: tuple[str, ...]


@dataclass(frozen=True)
class OnHandle(Node):
    name: str
    arrays: tuple[str, ...]


@dataclass(frozen=True)
class OnField(Node):
    name: str
    field: str
    arrays: tuple[str, ...]


@dataclass(frozen=True)
class OnDefaultStream(Node):
    arrays: tuple[str, ...]


@dataclass(frozen=True)
class TellsStream(Node):
    """The handle must have the stream that it was given, and not that of its last call."""

    name: str


@dataclass(frozen=True)
class InTurn(Node):
    """The call changes a handle that has a stream, so it excludes that handle's other calls."""

    name: str


# Effects, which follow a success.


@dataclass(frozen=True)
class GivesStream(Node):
    name: str
    stream: str


@dataclass(frozen=True)
class BeginCapture(Node):
    name: str
    graph: Node | None = None


@dataclass(frozen=True)
class KernelTypes(Node):
    """What has been loaded notes the types in its PTX."""

    loaded: Node
    image: Node


@dataclass(frozen=True)
class Settle(Node):
    """A safe point: what was waiting to be destroyed may be now."""


@dataclass(frozen=True)
class Keep(Node):
    holder: Node
    key: Node
    value: Node


@dataclass(frozen=True)
class Share(Node):
    holder: Node
    key: Node
    source: Node


@dataclass(frozen=True)
class HandOver(Node):
    address: Node
    holder: Node


@dataclass(frozen=True)
class Remember(Node):
    holder: Node
    values: tuple[tuple[str, Node], ...]


@dataclass(frozen=True)
class Consume(Node):
    name: str
    tag: str = ""  # of what an address is the address of


@dataclass(frozen=True)
class Register(Node):
    buffer: Node


@dataclass(frozen=True)
class Unregister(Node):
    buffer: Node
