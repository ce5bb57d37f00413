"""Checks that involve several arguments, and the order of a call. Each has a macro of its name."""

from __future__ import annotations

from dataclasses import dataclass

from .expressions import Node


@dataclass(frozen=True)
class Needed(Node):
    """An optional parameter may be None only if it is `unused`."""

    name: str
    unused: Node


@dataclass(frozen=True)
class Required(Node):
    name: str
    condition: Node
    complaint: str


@dataclass(frozen=True)
class WholeImage(Node):
    """Compiled code, or the path of it."""

    name: str
    image: Node


@dataclass(frozen=True)
class CarriedArrays(Node):
    """An object checks the arrays that it keeps against other arguments."""

    holder: Node
    others: tuple[Node, ...]


@dataclass(frozen=True)
class FieldSizes(Node):
    """The least bytes behind a record's pointers. With `each`, `record` is an array of them."""

    name: str
    record: Node
    sizes: tuple[tuple[str, Node], ...]  # by the path of each field
    each: str = ""  # the variable that goes through the array
    optional: bool = False


@dataclass(frozen=True)
class Placed(Node):
    """A buffer is on a device or on the host, as a condition or a handle says."""

    name: str
    on_device: Node


@dataclass(frozen=True)
class Aligned(Node):
    name: str
    buffer: Node
    alignment: Node


@dataclass(frozen=True)
class Switch(Node):
    name: str


@dataclass(frozen=True)
class ClearErrno(Node):
    pass


@dataclass(frozen=True)
class SameArrangement(Node):
    sides: tuple[tuple[str, Node], ...]  # of a copy


# What a call runs within, so that it is in order with the work on its arrays.


@dataclass(frozen=True)
class OnStream(Node):
    name: str
    arrays: tuple[Node, ...]
    kernel: Node | None = None


@dataclass(frozen=True)
class OnHandle(Node):
    handle: Node
    arrays: tuple[Node, ...]


@dataclass(frozen=True)
class OnField(Node):
    record: Node
    field: str
    arrays: tuple[Node, ...]
    kernel: Node | None = None


@dataclass(frozen=True)
class OnDefaultStream(Node):
    arrays: tuple[Node, ...]


@dataclass(frozen=True)
class AlignedCopy(Node):
    """Gives the buffer, or a copy if it is misaligned. `queue` is a stream, or a handle of one."""

    buffer: Node
    nbytes: Node
    queue: Node
    alignment: Node
    written: bool


@dataclass(frozen=True)
class Staged(Node):
    """Gives what the first of `arguments`, a handle, wants C to have in place of the buffer."""

    buffer: Node
    nbytes: Node
    queue: Node
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class BeginCapture(Node):
    stream: Node
    graph: Node | None = None


@dataclass(frozen=True)
class Settle(Node):
    """A safe point: what was waiting to be destroyed may be now."""
