"""A function of either layer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import types
from .expressions import Node
from .kinds import Kind, Place

# Other than straight into the library. A `wrapped` function is called through the shim.
Route: TypeAlias = Literal["", "shim", "wrapped", "variable", "process", "field"]


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    optional: bool = False
    default: Node | None = None
    keyword_only: bool = False
    kept_by: Node | None = None
    consumed: bool = False
    omits: str = ""  # the output that C is not asked for if this is true


@dataclass(frozen=True)
class Step:
    """One statement. With a `target`, the value is kept under that name."""

    value: Node
    target: str = ""


@dataclass(frozen=True)
class Result:
    name: str  # empty for the C function's own
    value: Node
    made_by: Node  # the value, or what the variable that it names was set to


@dataclass(frozen=True)
class Check:
    """When a call has failed, and what is raised then."""

    failed: Node
    status: Node  # what the exception carries
    is_status: bool = True  # it is one of the library's, which [status] explains
    errno: Node | None = None
    remark: Node | None = None
    undo: tuple[Node, ...] = ()
    closed: tuple[Node, ...] = ()  # what the call gave all the same, once the remark has used it


@dataclass(frozen=True)
class Call:
    steps: tuple[Step, ...]  # before it
    arguments: tuple[Node, ...]
    within: tuple[Step, ...] = ()  # contexts, each with the name for what it gives
    then: tuple[Step, ...] = ()  # before its result is checked


@dataclass(frozen=True)
class Symbol:
    """How a C function is reached."""

    c_name: str
    attribute: str  # of the library's table of symbols
    symbol: str
    result: types.Type
    prototype: str
    deprecated: bool
    route: Route = ""
    errno: bool = False  # a role reads it
    comment: str = ""


@dataclass(frozen=True)
class Function:
    name: str
    symbol: Symbol
    parameters: tuple[Parameter, ...]
    calls: tuple[Call, ...]  # a second fills in what the first has measured
    target: str  # the variable for the C function's result, if that is used
    check: Check | None
    after: tuple[Step, ...]
    results: tuple[Result, ...]


@dataclass(frozen=True)
class Release:
    """Destroys an address, for whichever object owns it."""

    name: str
    symbol: Symbol
    indirect: bool  # C takes a pointer to the handle
    owner: int | None  # the position of the handle that it belongs to, if C takes that too
    target: str
    call: Call  # with no arguments
    check: Check | None


@dataclass(frozen=True)
class Destroy:
    """A function that goes through its argument's `close()`."""

    name: str
    symbol: Symbol
    parameter: str
    of: types.Handle | Place
    release: str


@dataclass(frozen=True)
class RawFunction:
    name: str
    symbol: Symbol
    type: types.Signature
    parameters: tuple[str, ...]
    rest: str = ""  # the name for its variadic arguments
