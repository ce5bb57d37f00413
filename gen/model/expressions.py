"""Expression trees. An operator is named as in Python's `ast`: Add, Eq, Not."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """Anything that has a value: an expression, a converted argument, a result."""


@dataclass(frozen=True)
class Literal(Node):
    value: object


@dataclass(frozen=True)
class Variable(Node):
    """A parameter. After an underscore, it is what the argument has been converted to."""

    name: str


@dataclass(frozen=True)
class Member(Node):
    enum: str
    name: str


@dataclass(frozen=True)
class FunctionCall(Node):
    """Of one of the library's Pythonic functions."""

    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Setting(Node):
    """A question about a handle, whose answer holds until the handle is changed."""

    asked: FunctionCall | Property


@dataclass(frozen=True)
class Answer(Node):
    """A question whose answer holds for the same numbers, until one of its handles is changed."""

    asked: FunctionCall


@dataclass(frozen=True)
class HelperCall(Node):
    """Of one of the few functions that every spec may use."""

    helper: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Lookup(Node):
    """In one of the spec's tables. A key that it lacks gives None."""

    table: str
    key: Node


@dataclass(frozen=True)
class Property(Node):
    owner: Node
    name: str


@dataclass(frozen=True)
class Item(Node):
    owner: Node
    key: Node


@dataclass(frozen=True)
class Slice(Node):
    start: Node | None
    stop: Node | None
    step: Node | None = None


@dataclass(frozen=True)
class Group(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True)
class Binary(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True)
class Logical(Node):
    operator: str
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Comparison(Node):
    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Conditional(Node):
    test: Node
    then: Node
    otherwise: Node


@dataclass(frozen=True)
class Name(Node):
    """As the spec has it, before it is resolved."""

    name: str


@dataclass(frozen=True)
class Apply(Node):
    """A call as the spec has it, before it is resolved."""

    name: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Keyword(Node):
    """An argument of a call that is given by name."""

    name: str
    value: Node


NONE, ZERO = Literal(None), Literal(0)
# What C has returned, `errno` after that, and the Python value of the former.
RETURNED, ERRNO, MADE = Variable("RESULT"), Variable("ERRNO"), Variable("MADE")


def items_of(node: Node) -> tuple[Node, ...]:
    """Of a role's argument, which may be several expressions or one."""
    return node.items if isinstance(node, Group) else (node,)


def first(array: Node) -> Node:
    return Item(array, ZERO)
