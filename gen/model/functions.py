"""A function of either layer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import types
from .arguments import Kind, Place
from .expressions import Node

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
class Workspace:
    """What C gets for a buffer that is None."""

    size: Node | None  # if it is not the least that the buffer must have
    unused: Node | None  # when it gets NULL
    is_volatile: bool  # the size may differ between calls with such arguments


@dataclass(frozen=True)
class Entry:
    """A row of a function's table: one of C's parameters, or a switch."""

    name: str
    argument: Node  # a conversion, storage for an output, or a value that needs neither
    is_given: bool  # by the caller
    value: Node | None = None  # of one that is not, and is no output
    result: Node | None = None
    becomes: Node | None = None
    unused: Node | None = None  # when an optional argument may be None
    alignment: Node | None = None  # C gets a copy of a buffer that lacks it
    staged: tuple[Node, ...] = ()  # a handle that may give C other memory, and what it is told
    in_place: tuple[Node, ...] = ()  # the output that it may be; a condition; an offset
    reports: Node | None = None  # what a positive number in it means
    workspace: Workspace | None = None
    written: bool = False  # the arrays that a handle carries
    measured: bool = False  # a first call, in which it is zero, tells its size
    anyway: bool = False  # a call that fails gives it too
    omit: str = ""  # the switch with which C is not asked for it


@dataclass(frozen=True)
class Result:
    name: str  # empty for the C function's own
    made_by: Node


@dataclass(frozen=True)
class Check:
    """When a call has failed, and what is raised then."""

    failed: Node
    status: Node  # what the exception carries
    is_status: bool = True  # it is one of the library's, which [status] explains
    errno: Node | None = None
    remark: Node | None = None
    null_is_zero: bool = False  # for those expressions, the result is a number even if NULL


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
    entries: tuple[Entry, ...]
    rules: tuple[Node, ...]
    check: Check | None
    results: tuple[Result, ...]


@dataclass(frozen=True)
class Release:
    """Destroys an address, for whichever object owns it."""

    name: str
    symbol: Symbol
    indirect: bool  # C takes a pointer to the handle
    owner: int | None  # the position of the handle that it belongs to, if C takes that too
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
