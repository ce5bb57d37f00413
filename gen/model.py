"""The Python API that the passes decide on and the templates write out."""

from dataclasses import dataclass, field
from typing import Any

from .ir import Skipped


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str = ""
    default: str = ""
    keyword_only: bool = False

    def __str__(self) -> str:
        annotation = f": {self.annotation}" if self.annotation else ""
        return f"{self.name}{annotation}{f' = {self.default}' if self.default else ''}"


@dataclass(frozen=True)
class Function:
    """A function, method or property."""

    name: str
    parameters: tuple[Parameter, ...]
    returns: str
    doc: tuple[str, ...] = ()
    body: tuple[str, ...] = ()
    decorators: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        parts = [str(each) for each in self.parameters if not each.keyword_only]
        if named := [str(each) for each in self.parameters if each.keyword_only]:
            parts += ["*", *named]
        return f"({', '.join(parts)}) -> {self.returns}"

    @property
    def lines(self) -> list[str]:
        """The docstring and the body."""
        if len(self.doc) < 2:
            return [*(f'"""{line}"""' for line in self.doc), *self.body]
        return [f'"""{self.doc[0]}', *self.doc[1:], '"""', *self.body]


@dataclass
class Class:
    name: str
    base: str
    doc: str
    attributes: list[str] = field(default_factory=list)  # statements at the top of its body
    methods: list[Function] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)  # method -> a reference to a function


@dataclass
class File:
    """Definitions that load together."""

    name: str
    functions: list[Function]
    classes: list[Class]
    aliases: dict[str, str]
    names: tuple[str, ...]  # the public ones among those
    uses: set[str]  # the private names in its code
    imports: list[str]  # from the library's package
    hints: dict[str, list[str]]  # module -> names in annotations
    types: list[str]  # the library's classes in annotations
    private_types: list[str]


@dataclass(frozen=True)
class Enum:
    name: str
    c_name: str
    code: str
    members: dict[str, int]


@dataclass(frozen=True)
class Field:
    name: str
    entry: tuple[object, ...]  # its row in the table of records
    reads: str
    takes: str


@dataclass(frozen=True)
class Record:
    name: str
    c_name: str
    size: int
    alignment: int
    pieces: str
    base: str
    fields: tuple[Field, ...]

    @property
    def row(self) -> tuple[object, ...]:
        entries = tuple(each.entry for each in self.fields)
        return self.c_name, self.size, self.alignment, self.pieces, self.base, entries


@dataclass
class Raw:
    constants: dict[str, str] = field(default_factory=dict)  # name -> literal
    types: dict[str, str] = field(default_factory=dict)  # name -> type code
    hints: dict[str, str] = field(default_factory=dict)  # name -> the rest of its declaration
    functions: list[Function] = field(default_factory=list)
    renames: dict[str, str] = field(default_factory=dict)
    destroyers: dict[str, tuple[int, str]] = field(default_factory=dict)  # -> position, tag


@dataclass
class Submodule:
    """Classes for the kinds of a descriptor that is configured through attributes."""

    name: str
    source: str  # the module with their base class
    imports: list[str]
    exports: list[str]
    bases: list[str]
    classes: list[Class]
    hints: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Shim:
    """The C++ calls of a library, and the run time's tables of them."""

    arguments: dict[str, object] = field(default_factory=dict)  # of the run-time Shim
    copied: dict[str, str] = field(default_factory=dict)  # headers, by their paths in the package
    layouts: list[tuple[str, int, int]] = field(default_factory=list)
    thunks: list[str] = field(default_factory=list)
    classes: dict[str, dict[str, Any]] = field(default_factory=dict)
    functions: dict[str, object] = field(default_factory=dict)
    exported: list[str] = field(default_factory=list)


@dataclass
class Library:
    name: str
    enums: list[Enum] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    imported: dict[str, tuple[str, str]] = field(default_factory=dict)  # -> library, name there
    lazy: list[str] = field(default_factory=list)  # the public names among those three
    raw: Raw = field(default_factory=Raw)
    loader: list[str] = field(default_factory=list)  # the arguments of the run-time Library
    symbols: dict[str, tuple[str, str]] = field(default_factory=dict)
    status: str = ""  # the annotation of a failure's status, if the library has one
    constants: dict[str, str] = field(default_factory=dict)
    error: Function | None = None  # makes the exception for a status
    releases: list[Function] = field(default_factory=list)  # each destroys an address
    private: dict[str, str] = field(default_factory=dict)  # name -> expression
    functions: list[Function] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    objects: File | None = None  # the classes, and the functions that destroy
    parts: list[File] = field(default_factory=list)  # the other functions
    extras: dict[str, list[str]] = field(default_factory=dict)  # modules to copy in -> classes
    standalone: list[str] = field(default_factory=list)  # those that only the submodule imports
    submodule: Submodule | None = None
    shim: Shim | None = None
    summary: str = ""
    skipped: list[Skipped] = field(default_factory=list)
    raw_only: list[Skipped] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    api: dict[str, Any] = field(default_factory=dict)

    @property
    def public(self) -> list[str]:
        """The names other than those of enums and records."""
        defined = [each.name for each in self.functions] + [each.name for each in self.classes]
        return [*self.constants, *defined, *self.aliases, *["Error"] * bool(self.error)]
