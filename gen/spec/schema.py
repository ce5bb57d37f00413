"""Every key of a spec. docs/spec-keys.md describes each."""

from dataclasses import dataclass, field

FORMAT = 1


@dataclass(frozen=True)
class Library:
    file: str = ""
    pathfinder: str = ""
    install: str = ""
    header_version: list[str] = field(default_factory=list)
    loaded_version: str = ""
    backward_compatible: bool = False
    disjoint: bool = False


@dataclass(frozen=True)
class Older:
    record: str = ""
    forms: dict[str, str] = field(default_factory=dict)
    single: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Status:
    type: str = ""
    success: list[str] = field(default_factory=list)
    explain: list[str] = field(default_factory=list)
    no_driver: list[str] = field(default_factory=list)
    no_context: list[str] = field(default_factory=list)
    clear: str = ""
    field: str = ""


@dataclass(frozen=True)
class Names:
    prefixes: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    suffixes: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    counts: str = "n* *len *length *count *size"


@dataclass(frozen=True)
class Pattern:
    role: str
    function: str = "*"
    parameter: str = "*"
    type: str = ""


@dataclass(frozen=True)
class Handle:
    create: str = ""
    destroy: str = ""
    setters: dict[str, str] = field(default_factory=dict)
    constructors: dict[str, str] = field(default_factory=dict)
    aliases: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    base: str = ""
    properties: bool = False
    host: list[str] = field(default_factory=list)
    borrowed: bool = False
    describes: bool = False
    stream: bool = False
    kernel: bool = False
    in_context: bool = False
    event: bool = False
    queues: bool = False
    synchronizes: bool = False


@dataclass(frozen=True)
class Kind:
    name: str
    prefix: str
    base: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Kinds:
    module: str
    base: str
    types: str
    type_prefix: str
    classes: dict[str, Kind]
    exports: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cxx:
    standard: str = ""
    types: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, str] = field(default_factory=dict)
    functions: dict[str, list[str]] = field(default_factory=dict)
    stands_for: dict[str, str] = field(default_factory=dict)
    skip: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Spec:
    format: int
    include: list[str] = field(default_factory=list)
    header: str = ""
    headers: list[str] = field(default_factory=list)
    pkg_config: str = ""
    only: list[str] = field(default_factory=list)
    allow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    shim: list[str] = field(default_factory=list)
    macros: list[str] = field(default_factory=list)
    comments: bool = False
    defines: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)
    wheel: str = ""
    site_includes: list[str] = field(default_factory=list)
    library: Library = field(default_factory=Library)
    older: Older = field(default_factory=Older)
    status: Status = field(default_factory=Status)
    names: Names = field(default_factory=Names)
    patterns: list[Pattern] = field(default_factory=list)
    functions: dict[str, dict[str, str]] = field(default_factory=dict)
    callbacks: dict[str, dict[str, str]] = field(default_factory=dict)
    dispatch: dict[str, str] = field(default_factory=dict)
    handles: dict[str, Handle] = field(default_factory=dict)
    fields: dict[str, dict[str, str]] = field(default_factory=dict)
    constructors: dict[str, list[str]] = field(default_factory=dict)
    topics: dict[str, str] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    enums: dict[str, str] = field(default_factory=dict)
    elements: dict[str, str] = field(default_factory=dict)
    expressions: dict[str, str] = field(default_factory=dict)
    tables: dict[str, dict[str, str]] = field(default_factory=dict)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    kinds: Kinds | None = None
    cxx: Cxx | None = None
