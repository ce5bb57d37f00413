"""How an argument is made: from a Python value of some kind, as an output, or from another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from . import types
from .expressions import Node

Place: TypeAlias = Literal["device", "host", "memory"]


@dataclass(frozen=True)
class Kind:
    """The base of the classes in gen/parameters/. A class may set a property as a constant."""

    def entry(self, row: Any) -> str:
        """In a function's table. `row` is a `parameters.row.Row`."""
        raise NotImplementedError

    def annotation(self, names: Any) -> list[str]:
        """The alternatives of its type. `names` is a `syntax.aliases.Names`."""
        raise NotImplementedError

    def help(self, text: Any) -> str:
        """Its line in the docstring, after its name. `text` is a `parameters.help.Help`."""
        raise NotImplementedError

    def refuses(self, value: Node, optional: bool) -> bool:
        """Whether a constant from the spec is one that the call would refuse."""
        return False

    @property
    def includes_none(self) -> bool:
        """Whether its annotation does."""
        return False

    @property
    def is_array(self) -> bool:
        """Whether it may be, or hold, an array that the call works on."""
        return False

    @property
    def needs_device(self) -> bool:
        """Whether it takes a device's array or stream."""
        return False

    @property
    def is_noted(self) -> bool:
        """Whether the C module notes all of it that an expression could use."""
        return False

    @property
    def replaces(self) -> bool:
        """Whether, in expressions, its C side takes the place of what the caller gave."""
        return False

    @property
    def python_type(self) -> type | None:
        """In expressions, if that is known."""
        return None

    @property
    def kept(self) -> Literal["nothing", "given", "converted", "both"]:
        """What must stay alive if C keeps a pointer to it."""
        return "converted"

    @property
    def bounds(self) -> tuple[str, ...]:
        """The buffers that it is the count of."""
        return ()


@dataclass(frozen=True)
class Converted(Node):
    """An argument as C takes it."""

    kind: Kind
    optional: bool = False  # None goes through as NULL


# Storage for C to write to, which takes no value from Python.


@dataclass(frozen=True)
class Output(Node):
    type: types.Type


@dataclass(frozen=True)
class OutputArray(Node):
    element: types.Type
    capacity: Node


@dataclass(frozen=True)
class OutputBytes(Node):
    capacity: Node


@dataclass(frozen=True)
class OutputAttribute(Node):
    table: str
    key: Node
    capacity: Node | None = None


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
