"""What a header declares, as the compiler sees it. Nothing here knows about Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from .identifiers import escaped

ScalarKind: TypeAlias = Literal["int", "uint", "char", "bool", "float", "complex"]


@dataclass(frozen=True)
class Location:
    path: str
    line: int

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Void:
    pass


@dataclass(frozen=True)
class Scalar:
    kind: ScalarKind
    size: int
    spelling: str


@dataclass(frozen=True)
class Blob:
    """A type of which only the size is known."""

    size: int
    spelling: str


@dataclass(frozen=True)
class Deduced:
    """The type of a C++ function's parameter, which its template takes from the argument."""

    name: str  # those of one name must get one type
    is_pointer: bool


@dataclass(frozen=True)
class Pointer:
    target: Type
    const: bool = False  # of the target


@dataclass(frozen=True)
class Reference:
    target: Type
    const: bool = False


@dataclass(frozen=True)
class Array:
    element: Type
    length: int | None  # None for a flexible array member
    vector: bool = False


@dataclass(frozen=True)
class RecordType:
    key: str  # "struct Tag", a typedef name, or "outer.member" where C gives it no name


@dataclass(frozen=True)
class EnumType:
    key: str


@dataclass(frozen=True)
class Alias:
    """A use of a typedef name. The target is never another Alias."""

    name: str
    target: Type
    const: bool = False


@dataclass(frozen=True)
class Parameter:
    name: str  # empty where the prototype gives none
    type: Type
    array: bool = False  # written as an array
    length: int | None = None  # the literal between its brackets


@dataclass(frozen=True)
class Signature:
    result: Type
    parameters: tuple[Parameter, ...]
    variadic: bool = False

    @property
    def names(self) -> list[str]:
        """Of the parameters, with a stand-in for each that has none."""
        given = [each.name for each in self.parameters]
        return [name or escaped(f"arg{position}", given) for position, name in enumerate(given)]


Type: TypeAlias = (
    Void
    | Scalar
    | Blob
    | Pointer
    | Reference
    | Array
    | RecordType
    | EnumType
    | Alias
    | Signature
    | Deduced
)


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    offset: int
    bits: tuple[int, int] | None = None  # first bit within the byte at offset, and width


@dataclass(frozen=True)
class Record:
    key: str
    location: Location
    size: int | None = None  # None while incomplete
    alignment: int = 1
    fields: tuple[Field, ...] = ()  # those of anonymous members are in line
    union: bool = False
    padding_bits: bool = False  # has members that are not among the fields, as `int : 3;`
    base: str | None = None  # the record that this one is but for its alignment, or its C++ base
    aliases: tuple[Field, ...] = ()  # members further in, which macros give a name here
    transparent: bool = False  # a union that a parameter of any member's type stands for
    data_size: int | None = None  # of a C++ class, whose tail padding another object may be using


@dataclass(frozen=True)
class Enum:
    key: str  # empty for `enum { ... };`
    location: Location
    underlying: Scalar
    members: tuple[tuple[str, int], ...]
    form: Literal["plain", "fixed", "scoped"] = "plain"  # `enum E`, `enum E : T`, `enum class E`


@dataclass(frozen=True)
class Typedef:
    name: str
    location: Location
    type: Type


@dataclass(frozen=True)
class Attribute:
    name: str
    arguments: tuple[str, ...] = ()


# Where a function's code is. Only one that frees a result is in a variable or in the process.
# One in a record's field has the record's name and the offset as its symbol.
Home: TypeAlias = Literal[
    "library", "header", "macro", "plain macro", "variable", "process", "field"
]


@dataclass(frozen=True)
class Function:
    name: str
    location: Location
    signature: Signature
    symbol: str
    deprecated: bool = False
    home: Home = "library"
    attributes: tuple[Attribute, ...] = ()

    @cached_property
    def prototype(self) -> str:
        return spell(self.signature, self.name)


@dataclass(frozen=True)
class Variable:
    name: str
    location: Location
    type: Type
    symbol: str
    const: bool = False


@dataclass(frozen=True)
class Image:
    """The value of a record or an array."""

    type: Type
    data: bytes


# The `type_name` of a constant that is cast to a function pointer with no typedef.
ANY_FUNCTION = "(*)()"


@dataclass(frozen=True)
class Constant:
    name: str
    location: Location
    value: int | float | str | bytes
    type_name: str = ""  # the typedef that a pointer constant is cast to


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


STRING, STREAM = Blob(0, "std::string"), Blob(0, "std::ostream")
C_STRING = Pointer(Scalar("char", 1, "char"), const=True)
CONSTRUCTOR, CONVERSION = "<constructor>", "<conversion>"
COPY, ASSIGNMENT = "<copy constructor>", "<copy assignment>"

FOR_DEVICE = "it is for the device only"
NOT_DEFINED = "not defined in the header"
NOT_PUBLIC = "it is not public"
DELETED = "it is deleted"


@dataclass(frozen=True)
class Member:
    """One way to call a C++ function. One with default arguments has several."""

    name: str
    display: str
    signature: Signature
    owner: str = ""  # the key of its class
    callee: str = ""  # its name in the class, its qualified name, or an operator's symbol
    has_self: bool = False
    const: bool = False
    explicit: bool = False
    refusal: str = ""  # why it cannot be called. It still takes part in choosing an overload


def as_scope(key: str) -> str:
    """The key of a C++ type that a function hides has a keyword, which cannot come before `::`."""
    keyword, _, name = key.partition(" ")
    return name if keyword in ("struct", "union", "enum") else key


def constructed_by(members: Iterable[Member]) -> set[str]:
    """The classes that some of these make from arguments."""
    return {m.owner for m in members if m.name == CONSTRUCTOR and m.signature.parameters}


@dataclass(frozen=True)
class Class:
    """What a C++ record has besides its layout."""

    members: list[Member]
    vtables: tuple[tuple[int, str], ...]  # where each pointer is, and which class writes it
    bases: tuple[tuple[str, int], ...] = ()  # the public ones besides `Record.base`, with offsets
    hiding: tuple[str, ...] = ()  # the names with which it hides members of `Record.base`
    statics: list[str] = field(default_factory=list)  # static data members that are no constants
    types: dict[str, Type] = field(default_factory=dict)
    constants: dict[str, tuple[Type, int | float]] = field(default_factory=dict)
    lacks_a_constructor: bool = False  # with parameters, since the host cannot run it


@dataclass(frozen=True)
class Kernel:
    """A pointer is to a number, to nothing, or to an Array of the numbers that make up its target.

    A number that is a class is a Blob with that class's name.
    """

    name: str
    location: Location
    signature: Signature
    symbol: str
    display: str
    instance: str = ""  # how C++ names it, if the spec did
    inner: tuple[tuple[Field, ...], ...] = ()  # for each parameter, the pointers that it contains


@dataclass(frozen=True)
class Header:
    """The declarations of the bound files, and the types from other files that they need."""

    records: Mapping[str, Record] = field(default_factory=dict)
    enums: tuple[Enum, ...] = ()
    typedefs: Mapping[str, Typedef] = field(default_factory=dict)
    functions: Mapping[str, Function] = field(default_factory=dict)
    constants: Mapping[str, Constant] = field(default_factory=dict)
    renames: Mapping[str, str] = field(default_factory=dict)  # macro -> function or typedef
    forwards: frozenset[str] = frozenset()  # the renames that pass their arguments on
    minor: frozenset[str] = frozenset()  # names and keys that give way when Python names clash
    variables: Mapping[str, Variable] = field(default_factory=dict)
    images: Mapping[str, Image] = field(default_factory=dict)
    comments: Mapping[str, str] = field(default_factory=dict)  # by a function's name or a key
    char_signed: bool | None = None  # if plain `char` is not as the platform usually has it
    unmatched_globs: tuple[str, ...] = ()  # of those asked for by symbol, the ones that match none
    skipped: tuple[Skipped, ...] = ()
    files: tuple[str, ...] = ()  # paths of the bound files
    version: tuple[int, ...] = ()
    classes: Mapping[str, Class] = field(default_factory=dict)
    overloads: tuple[Member, ...] = ()  # C++ functions outside classes
    kernels: tuple[Kernel, ...] = ()
    cxx_keys: frozenset[str] = frozenset()  # the records and enums that are bound by C++'s rules
    spellings: Mapping[str, str] = field(default_factory=dict)  # C++'s, of the records asked for
    sources: tuple[str, ...] = ()  # paths of the files that a C++ shim is built from
    standard: str = ""  # of C++, if it is not the default
    has_cuda: bool = False  # it was read as CUDA C++
    needs_cuda: bool = False  # and g++ must read it so too

    @property
    def has_c(self) -> bool:
        """Whether anything in it is bound by C's rules."""
        keys = {*self.records, *(each.key for each in self.enums)}
        return bool(self.functions or self.variables or self.constants or keys - self.cxx_keys)


def resolve(type_: Type) -> Type:
    return type_.target if isinstance(type_, Alias) else type_


def pointee(type_: Type) -> Type | None:
    resolved = resolve(type_)
    return resolved.target if isinstance(resolved, Pointer) else None


def plain(type_: Type) -> Type:
    """Without typedefs, qualifiers and parameters' names, for comparing."""
    match type_ := resolve(type_):
        case Pointer(target=target):
            return Pointer(plain(target))
        case Array(element=element):
            return Array(plain(element), type_.length, type_.vector)
        case Signature(result=result, parameters=parameters, variadic=variadic):
            unnamed = tuple(Parameter("", plain(each.type)) for each in parameters)
            return Signature(plain(result), unnamed, variadic)
    return type_


def children(type_: Type) -> tuple[Type, ...]:
    match type_:
        case Pointer(target=inner) | Alias(target=inner) | Array(element=inner):
            return (inner,)
        case Signature():
            return (type_.result, *(parameter.type for parameter in type_.parameters))
    return ()


def walk(type_: Type) -> Iterator[Type]:
    """The type and all that it is built from, without entering records."""
    yield type_
    for child in children(type_):
        yield from walk(child)


def spell(type_: Type, declarator: str = "", const: bool = False) -> str:
    """The C declaration of `declarator`, or with none the type's name."""
    match type_:
        case Pointer():
            inner = f"*const {declarator}".rstrip() if const else f"*{declarator}"
            if isinstance(type_.target, Array | Signature):
                inner = f"({inner})"
            return spell(type_.target, inner, type_.const)
        case Reference():
            return spell(type_.target, f"&{declarator}", type_.const)
        case Array():
            length = "" if type_.length is None else type_.length
            return spell(type_.element, f"{declarator}[{length}]", const)
        case Signature():
            parts = [spell_parameter(parameter) for parameter in type_.parameters]
            if type_.variadic:
                parts.append("...")
            return spell(type_.result, f"{declarator}({', '.join(parts) or 'void'})")
        case Scalar() | Blob():
            name = type_.spelling
        case RecordType() | EnumType():
            name = type_.key
        case Alias():
            name = type_.name
        case Void():
            name = "void"
        case Deduced():
            name = "auto"
    qualified = f"const {name}" if const else name
    return f"{qualified} {declarator}".rstrip()


def untagged(type_: Type) -> str:
    """As a spec names a status type: without `enum` or `struct`."""
    return re.sub(r"^(enum|struct) ", "", spell(type_))


def spell_parameter(parameter: Parameter) -> str:
    if parameter.array and isinstance(pointer := parameter.type, Pointer):
        return spell(Array(pointer.target, parameter.length), parameter.name, pointer.const)
    return spell(parameter.type, parameter.name)
