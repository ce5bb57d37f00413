"""All of one library."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import ir
from ..ir import Skipped
from .classes import Class, Extra, Submodule
from .cxx import Shim, Sources
from .expressions import Node
from .functions import Destroy, Function, RawFunction, Release
from .types import Type

ORIGINS = ("$ORIGIN/", "${ORIGIN}/")


@dataclass(frozen=True)
class Enum:
    name: str
    c_name: str
    underlying: Type
    members: Mapping[str, int]
    comment: str = ""


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    type: Type
    bits: tuple[int, int] | None = None  # first bit within the byte at offset, and width
    count: str = ""  # the field that has the length of this one's array
    default: int | float | None = None
    since: tuple[int, ...] = ()  # the first version that has it, if a recorded one does not


@dataclass(frozen=True)
class Record:
    name: str
    c_name: str
    size: int
    alignment: int
    registers: str  # that carry it by value
    base: str
    fields: tuple[Field, ...]
    aliases: tuple[Field, ...] = ()
    is_transparent: bool = False
    data_size: int | None = None  # if C++ may put something else in the padding after that
    comment: str = ""
    number: str = ""  # the element type of the one number that it stands for
    padding: int = 0  # for the fields that a value leaves out
    constructors: tuple[Extra, ...] = ()  # hand-written functions, as its static methods
    former_sizes: tuple[int, ...] = ()  # with which it may have been pickled


@dataclass(frozen=True)
class Imported:
    """A class that another library has."""

    library: str
    name: str
    is_handle: bool
    package: str = ""  # if not this one


@dataclass(frozen=True)
class Layouts:
    enums: tuple[Enum, ...]
    records: tuple[Record, ...]
    imported: Mapping[str, Imported]

    @property
    def names(self) -> list[str]:
        return sorted({*(each.name for each in self.enums + self.records), *self.imported})

    @property
    def constructors(self) -> list[Extra]:
        return [each for record in self.records for each in record.constructors]

    @cached_property
    def numbers(self) -> dict[str, str]:
        """The records for which a plain number will do, with the name of its Python type."""
        ones = {each.name: "int" for each in self.records if each.padding}
        kinds = ((each.name, each.number) for each in self.records if each.number)
        return ones | {name: "complex" if "complex" in kind else "float" for name, kind in kinds}


@dataclass(frozen=True)
class Ending:
    """What a function destroys, so that `raw` can tell its owner."""

    position: int
    tag: str
    always: bool = False  # zero is not what tells of success


@dataclass(frozen=True)
class Variable:
    symbol: str
    type: Type
    const: bool


@dataclass(frozen=True)
class Image:
    """A constant that is a record or an array."""

    type: Type
    data: bytes


@dataclass(frozen=True)
class Raw:
    constants: Mapping[str, object]
    types: Mapping[str, Type]
    functions: tuple[RawFunction, ...]
    renames: Mapping[str, str]
    variables: Mapping[str, Variable]
    images: Mapping[str, Image]

    @property
    def symbols(self) -> dict[str, str]:
        """What the library is to export, by the name in C."""
        every = (
            each.symbol for each in self.functions if each.symbol.route not in ("shim", "field")
        )
        variables = {name: each.symbol for name, each in self.variables.items()}
        return {each.c_name: each.symbol for each in every} | variables


@dataclass(frozen=True)
class CShim:
    """The functions that Python cannot call without a compiler's help."""

    functions: tuple[ir.Function, ...]
    sources: Sources | None  # if any of them needs the headers


@dataclass(frozen=True)
class AttributeType:
    type: Type
    itself: bool = False  # the value is the `void *`, and not behind it
    declared: ir.Type | None = None


@dataclass(frozen=True)
class Row:
    enumerator: str
    key: int
    value: str | AttributeType


@dataclass(frozen=True)
class Loader:
    file: str
    pathfinder: str
    install: str
    header_version: tuple[int, ...]
    loaded_version: Node | None
    backward_compatible: bool
    keeps_errno: bool  # after every call, and not only where a role reads it
    tables: Mapping[str, Node]  # the address of each record of functions

    @property
    def is_inside(self) -> bool:
        """Whether the file is named from the package's folder."""
        return self.file.startswith(ORIGINS)


@dataclass(frozen=True)
class Form:
    """What an older version has in a function's place: another symbol, or a reason to refuse."""

    reason: str
    symbol: str = ""
    lacking: tuple[tuple[int, str], ...] = ()  # the position and name of pointers that must be NULL


@dataclass(frozen=True)
class Growth:
    """What a record has gained since the older versions."""

    since: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # each new field's version
    sizes: tuple[int, ...] = ()  # the smaller ones that it has had


@dataclass(frozen=True)
class Older:
    forms: Mapping[tuple[int, ...], Mapping[str, Form]]  # by version, of the symbols that differ
    files: tuple[str, ...]  # of the shared library, the newest first
    total: int  # of symbols
    growth: Mapping[str, Growth]  # by the record's key
    later: Mapping[
        str, Mapping[int, tuple[int, ...]]
    ]  # by enum and value, the version that adds it


@dataclass(frozen=True)
class Failure:
    """How a failing status becomes an exception. In its expressions, that is `status`."""

    has_statuses: bool
    has_others: bool  # some functions fail with a result that is no status
    is_enum: bool
    remarks: tuple[Node, ...]
    no_driver: tuple[int, ...]
    no_context: tuple[int, ...]
    clear: Node | None


@dataclass(frozen=True)
class Topic:
    """Functions that load together."""

    name: str
    functions: tuple[Function, ...]


@dataclass(frozen=True)
class Calls:
    """What a C library has besides its types."""

    raw: Raw
    loader: Loader
    failure: Failure | None
    tables: Mapping[str, tuple[Row, ...]]
    constants: Mapping[str, object]
    topics: tuple[Topic, ...]
    releases: tuple[Release, ...]
    destroys: tuple[Destroy, ...]
    endings: Mapping[str, Ending]
    classes: tuple[Class, ...]
    submodule: Submodule | None
    variables: frozenset[str]  # every name that is used within a function
    images: Mapping[str, Image]
    shim: CShim | None
    older: Older | None
    exports: tuple[Extra, ...]

    @property
    def has_statuses(self) -> bool:
        return bool(self.failure and self.failure.has_statuses)

    @property
    def takes_arrays(self) -> bool:
        """Whether a function takes a device's arrays or streams, as a model's code may call."""
        taken = (e.kind for topic in self.topics for f in topic.functions for e in f.parameters)
        return any(each.needs_device for each in taken)

    @property
    def functions(self) -> list[Function | Destroy]:
        return [*(each for topic in self.topics for each in topic.functions), *self.destroys]

    @property
    def extras(self) -> list[Extra]:
        bases = [*(cls.base for cls in self.classes if cls.base), *self.exports]
        return [*bases, self.submodule.base] if self.submodule else bases


@dataclass(frozen=True)
class Remark:
    """About the spec."""

    path: Path
    line: int
    text: str
    is_included: bool = False  # it is in a spec that this one includes


@dataclass(frozen=True)
class Report:
    summary: str
    skipped: tuple[Skipped, ...]
    raw_only: tuple[Skipped, ...]
    misfits: tuple[Remark, ...]  # entries that were written for other headers
    faults: tuple[Remark, ...]  # entries that do nothing, or would fail at the call
    cautions: tuple[Skipped, ...] = ()
    uncovered: tuple[Skipped, ...] = ()  # enumerators that the spec's tables lack
    missing: tuple[str, ...] = ()  # declared, but not in the library


@dataclass(frozen=True)
class Library:
    name: str
    layouts: Layouts
    declarations: Mapping[str, Any]  # the C side of its API record
    report: Report
    aliases: Mapping[str, str] = field(default_factory=dict)  # of functions and classes
    calls: Calls | None = None
    shim: Shim | None = None
