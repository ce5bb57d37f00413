"""The members of C++ classes, and the shim through which they are called."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .. import ir
from .types import Type

GroupKind: TypeAlias = Literal["init", "method", "static", "property", "function"]


@dataclass(frozen=True)
class Overload:
    thunk: int
    member: ir.Member
    parameters: Mapping[str, Type]
    result: Type


@dataclass(frozen=True)
class Group:
    """The overloads behind one Python name."""

    name: str
    kind: GroupKind
    overloads: tuple[Overload, ...]
    refused: tuple[Overload, ...] = ()  # cannot be called, but C++ may prefer them to the others


@dataclass(frozen=True)
class Class:
    name: str
    groups: Mapping[str, Group]
    types: Mapping[str, str]  # nested name -> class
    constants: Mapping[str, tuple[Type, int | float]]
    vtables: tuple[tuple[int, str], ...]
    length: int | None  # if it is one array with `operator[]` over it
    stands_for: str
    by_keyword: bool  # fields may be given by name, and never by position
    bases: Mapping[str, int]  # the offsets of those that its Python class does not inherit
    copying: Mapping[str, Overload] | None  # its "constructor" and "assignment"; None for bytes
    unbound: tuple[str, ...]  # names that must not be assigned to, or be found in a base


@dataclass(frozen=True)
class Sources:
    """Where a package finds its headers when it builds its shim."""

    headers: tuple[str, ...]
    digest: str
    defines: tuple[str, ...]
    folders: tuple[str, ...]
    site_includes: tuple[str, ...]
    install: str
    copied: Mapping[str, str]  # headers, by their paths in the package
    is_cuda: bool = False
    standard: str = ""  # of C++, if it is not the default


@dataclass(frozen=True)
class Pointer:
    """To device memory, as a kernel takes it."""

    element: str  # empty for any
    const: bool
    is_loose: bool = False  # what C programs keep such elements in will do too


@dataclass(frozen=True)
class Launcher:
    name: str
    kernel: ir.Kernel
    parameters: Mapping[str, Type | Pointer]
    inner: Mapping[str, Mapping[int, tuple[str, str]]]  # by offset, a pointer's path and element


@dataclass(frozen=True)
class Shim:
    sources: Sources
    thunks: tuple[ir.Member, ...]
    classes: Mapping[str, Class]
    functions: Mapping[str, Group]  # outside classes, operators among them
    exported: tuple[str, ...]
    enums: Mapping[str, str]  # the form of each that is not plain, which decides its conversions
    asserted: Mapping[str, ir.Record]  # the layouts that it checks, by C++'s names
    launchers: tuple[Launcher, ...]
    launchers_class: str  # empty if there are none
