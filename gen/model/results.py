"""How a result is read. `raw` is the C function's result, or the content of an output's cell."""

from __future__ import annotations

from dataclasses import dataclass

from . import types
from .arguments import Place
from .expressions import Node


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
    release: str = ""
    reused: bool = False  # it may be ours already
    parent: Node | None = None
    nbytes: Node | None = None
    stream: Node | None = None  # on which it is freed
    on_device: bool | None = None  # where the buffers are that go with the handle
    with_parent: bool = False  # the release takes the parent too


@dataclass(frozen=True)
class Holding(Node):
    """A record that keeps the object for the address in one of its fields."""

    type: types.Record
    field: str
    value: Wrapped


@dataclass(frozen=True)
class Freed(Node):
    """A copy of what C gave, which is then released."""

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


@dataclass(frozen=True)
class Items(Node):
    element: types.Type
    count: Node | None = None
    parent: Node | None = None

    @property
    def is_list(self) -> bool:
        return isinstance(self.element, types.Handle | types.Record)


@dataclass(frozen=True)
class Characters(Node):
    count: Node | None = None
    text: bool = False


@dataclass(frozen=True)
class Copied(Node):
    """What is at an address. With no `element`, it is bytes; with no `count`, one element."""

    element: types.Type | None
    count: Node | None


@dataclass(frozen=True)
class CopiedText(Node):
    width: int = 1
    count: Node | None = None  # or else it ends at a NUL


@dataclass(frozen=True)
class Filled(Node):
    """The count of an output whose capacity the function was told, and which it has to fit."""

    count: Node
    function: str


@dataclass(frozen=True)
class Computed(Node):
    """What a `ScalarResult` holds."""


@dataclass(frozen=True)
class NumberIn(Node):
    element: Node


@dataclass(frozen=True)
class AttributeValue(Node):
    key_name: str
    nbytes: Node | None = None
    count: Node | None = None
    several: bool = False


@dataclass(frozen=True)
class Snapshot(Node):
    """A converted sequence as a property tells it."""

    array: Node
