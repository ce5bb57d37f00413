"""How a result is read, and what else follows a call. Each has a macro of its name.

`raw` is what ctypes gives: the C function's result, or the content of an output's cell.
"""

from __future__ import annotations

from dataclasses import dataclass

from . import types
from .expressions import Node
from .kinds import Place


@dataclass(frozen=True)
class Read(Node):
    type: types.Type
    raw: Node


@dataclass(frozen=True)
class Flag(Node):
    raw: Node


@dataclass(frozen=True)
class Ready(Node):
    succeeded: Node


@dataclass(frozen=True)
class Wrapped(Node):
    """The object for a handle or an allocation. It is borrowed unless it has a `release`."""

    of: types.Handle | Place
    raw: Node
    release: str = ""
    reused: bool = False  # it may be ours already
    parent: Node | None = None
    nbytes: Node | None = None
    stream: Node | None = None  # on which it is freed
    on_device: bool | None = None  # where the buffers are that go with the handle
    storage: Node | None = None  # the record that C has made it in
    with_parent: bool = False  # the release takes the parent too


@dataclass(frozen=True)
class AddressOf(Node):
    record: Node


@dataclass(frozen=True)
class Freed(Node):
    """A copy of what is at `raw`, which is then released."""

    raw: Node
    release: str
    value: Node


@dataclass(frozen=True)
class Nullable(Node):
    raw: Node
    value: Node


@dataclass(frozen=True)
class Content(Node):
    """Of a `Cell`, which its codec has read already."""

    type: types.Type
    cell: Node


@dataclass(frozen=True)
class Items(Node):
    element: types.Type
    array: Node
    count: Node | None = None
    parent: Node | None = None

    @property
    def is_list(self) -> bool:
        return isinstance(self.element, types.Handle | types.Record)


@dataclass(frozen=True)
class Characters(Node):
    array: Node
    count: Node | None = None
    text: bool = False


@dataclass(frozen=True)
class Copied(Node):
    """What is at an address. With no `element`, it is bytes; with no `count`, one element."""

    element: types.Type | None
    raw: Node
    count: Node | None


@dataclass(frozen=True)
class CopiedText(Node):
    raw: Node
    width: int = 1
    count: Node | None = None  # or else it ends at a NUL


@dataclass(frozen=True)
class Filled(Node):
    """The function's result as the count of an output, which it has to fit."""

    count: Node
    array: Node
    function: str


@dataclass(frozen=True)
class Errno(Node):
    """As the call has left it."""


@dataclass(frozen=True)
class Computed(Node):
    """What a `ScalarResult` holds."""

    holder: Node


@dataclass(frozen=True)
class NumberIn(Node):
    array: Node
    element: Node


@dataclass(frozen=True)
class AttributeValue(Node):
    holder: Node
    key_name: str
    nbytes: Node | None = None
    count: Node | None = None
    several: bool = False


@dataclass(frozen=True)
class Snapshot(Node):
    """A converted sequence as a property tells it."""

    array: Node


# Effects, which have no value.


@dataclass(frozen=True)
class IfGiven(Node):
    """An effect on something that may be None."""

    subject: Node
    effect: Node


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
    value: Node
    is_device_memory: bool = False


@dataclass(frozen=True)
class Register(Node):
    buffer: Node


@dataclass(frozen=True)
class Unregister(Node):
    buffer: Node


@dataclass(frozen=True)
class Unpin(Node):
    callback: Node
