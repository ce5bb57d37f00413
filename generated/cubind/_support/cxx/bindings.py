"""Gives record classes their C++ members.

`classes` has for each class its `members` (by Python name: a `kind` and `overloads`), and perhaps:

    types, constants   those that are nested in it
    unbound            the names of its members that could not be bound
    bases              the offsets of those that its Python class does not inherit
    copying            its copy `constructor` and `assignment`, unless its bytes are its copy
    vtables            where their pointers are
    length             if it is one array
    stands_for         a C enum
    by_keyword         if its fields may be given by name but not by position

`overloads.py` explains an overload's row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import index
from typing import Any

from ..lazy import adopt
from ..memory.blocks import block_of
from ..memory.codecs import NUMBERS
from ..memory.records import Record, assign, from_buffer
from ..memory.type_tables import Tables
from .constructors import Constructors
from .copies import CopiedByCxx
from .overloads import Overload, choose, no_match
from .ranking import Ranking
from .shim import Shim

_COMPARISONS = {f"__{name}__" for name in "eq ne lt le gt ge".split()}
_ARITHMETIC = "add sub mul truediv mod and or xor lshift rshift".split()
_BINARY = _COMPARISONS | {f"__{prefix}{name}__" for name in _ARITHMETIC for prefix in ("", "i")}


def _select(
    overloads: Sequence[Overload], values: Sequence[Any], named: dict[str, Any]
) -> tuple[Overload, list[Any]]:
    if (best := choose(overloads, values, named)) is None:
        raise no_match(overloads, values, named)
    return best[1:]


def _method(overloads: list[Overload], has_self: bool) -> Callable[..., Any]:
    def call(*values: Any, **named: Any) -> Any:
        overload, arranged = _select(overloads, values[1:] if has_self else values, named)
        return overload(arranged, values[0] if has_self else None)

    call.__doc__ = "\n".join(
        f"`{overload.display}`" for overload in overloads if not overload.refusal
    )
    return call


def _operator(
    own: list[Overload], free: list[Overload], fallback: Any, reflected: bool = False
) -> Callable[[Any, Any], Any]:
    def call(this: Any, other: Any) -> Any:
        member = choose(own, [other], {})
        outside = choose(free, [other, this] if reflected else [this, other], {})
        if member and (not outside or member.cost <= outside.cost):
            return member.overload(member.values, this)
        return outside.overload(outside.values) if outside else fallback(this, other)

    return call


def _in_place(operator: Callable[[Any, Any], Any], binary: str) -> Callable[[Any, Any], Any]:
    """Whatever C++ returns. With no overload of its own, `a *= b` stores `a * b` if it fits."""

    def call(this: Any, other: Any) -> Any:
        if operator(this, other) is NotImplemented:
            result = getattr(this, binary, lambda other: None)(other)
            if not isinstance(result, Record) or not isinstance(this, type(result)):
                return NotImplemented
            assign(from_buffer(type(result), this), result)
        return this

    return call


class _Later:
    """A class attribute that is looked up when read, since nested types may refer to each other."""

    def __init__(self, get: Callable[[], Any]) -> None:
        self.get = get

    def __get__(self, record: Any, owner: Any = None) -> Any:
        return self.get()


class _Unbound:
    """Stands where C++ has a member that is not bound, so that none of a base is found there."""

    def __init__(self, name: str) -> None:
        self.message = f"{name} is not bound; REPORT.md says why"

    def __get__(self, record: Any, owner: Any = None) -> Any:
        raise AttributeError(self.message)

    def __set__(self, record: Any, value: Any) -> None:
        raise AttributeError(self.message)


class Bindings:
    def __init__(
        self,
        shim: Shim,
        tables: Tables,
        classes: dict[str, Any],
        functions: dict[str, Any],
        enums: dict[str, str],
    ) -> None:
        """`enums` says which are `scoped`, and which others have a `fixed` underlying type."""
        self.shim, self.tables, self.classes = shim, tables, classes
        self.ranking = Ranking(tables, enums)
        self.functions = {name: self._overloads(rows) for name, rows in functions.items()}
        # The vtable pointers that C++ has been seen to write, for each class.
        self.genuine: set[tuple[str, int]] = set()
        tables.extend = self._extend

    def _overloads(self, rows: Iterable[Any]) -> list[Overload]:
        return [Overload(self.shim, self.ranking, row) for row in rows]

    def function(self, name: str) -> Callable[..., Any]:
        function = _method(self.functions[name], has_self=False)
        function.__name__ = function.__qualname__ = name
        function.__module__ = self.tables.package
        return function

    def _extend(self, cls: Any) -> None:
        if (row := self.classes.get(cls.__name__)) is None:  # a struct that C could have
            for name, operator in self._operators(cls, {}).items():
                setattr(cls, name, operator)
            return
        members = {
            name: (each["kind"], self._overloads(each["overloads"]))
            for name, each in row["members"].items()
        }
        namespace: dict[str, Any] = {"__doc__": f"C++'s `{cls._cubind_c_name}`."}
        namespace |= self._lifetime(row.get("vtables", ()))
        namespace |= self._construction(cls, row, members.pop("__init__", ("", []))[1])
        namespace["_cubind_bases"] = [
            (self.tables.get(n), at) for n, at in row.get("bases", {}).items()
        ]
        namespace |= {name: _Unbound(f"{cls.__name__}.{name}") for name in row.get("unbound", ())}
        for name, target in row.get("types", {}).items():
            namespace[name] = _Later(lambda target=target: self.tables.get(target))  # type: ignore[misc]
        for name, each in row.get("constants", {}).items():
            namespace[name] = getattr(self.tables.codec(each["type"]), "wrap", float)(each["value"])
        for name, (kind, overloads) in members.items():
            namespace |= _member(name, kind, overloads, row.get("length"))
        namespace |= self._operators(cls, {name: each[1] for name, each in members.items()})
        if "to_string" in members:
            namespace["__str__"] = lambda this: str(this.to_string())
        if "stands_for" in row:
            namespace["_stands_for_"] = (row["stands_for"],)
            for overload in members.get("__int__", ("", []))[1][:1]:
                if overload.result[0] == "@":
                    self.tables.get(overload.result[1:])._stands_for_ = namespace["_stands_for_"]
        inherited, cls._cubind_statics = cls._cubind_statics, frozenset()
        for name, value in namespace.items():
            adopt(cls.__module__, name, getattr(value, "__func__", value))
            setattr(cls, name, value)
        cls._cubind_statics = inherited.union(row.get("constants", ()), row.get("unbound", ()))

    def _construction(
        self, cls: Any, row: dict[str, Any], overloads: list[Overload]
    ) -> dict[str, Any]:
        constructors = Constructors(cls, overloads, row.get("by_keyword", False))

        def initialize(this: Any, /, *values: Any, **named: Any) -> None:
            constructors.initialize(this, values, named)

        found: dict[str, Any] = {
            "__init__": initialize,
            "_cubind_conversion": staticmethod(lambda value: constructors.conversion(value)),
        }
        if (rows := row.get("copying")) is not None:
            copying = dict(zip(rows, self._overloads(rows.values()), strict=True))
            cls._cubind_codec = codec = CopiedByCxx(cls._cubind_codec, copying)
            found["__copy__"] = lambda this: codec.duplicate(this)
        return found

    def _lifetime(self, vtables: Sequence[dict[str, Any]]) -> dict[str, Any]:
        def found(this: Any) -> set[tuple[str, int]]:
            return {(each["owner"], NUMBERS["u64"].load(this, each["offset"])) for each in vtables}

        def made(this: Any) -> Any:
            self.genuine.update(found(this))
            return this

        def is_constructed(this: Any) -> bool:
            block_of(this)
            return found(this) <= self.genuine

        def checked(this: Any) -> Any:
            if not is_constructed(this):
                name = type(this).__name__
                raise ValueError(f"this {name} has virtual functions, but was not constructed")
            return this

        return {
            "_cubind_made": made,
            "_cubind_is_constructed": is_constructed,
            "_cubind_checked": checked,
        }

    def _operators(self, cls: Any, own: dict[str, list[Overload]]) -> dict[str, Any]:
        def refuse(this: Any, other: Any) -> Any:
            return NotImplemented

        found: dict[str, Any] = {}
        for name in _BINARY & {*own, *self.functions}:
            free = self.functions.get(name, [])
            # Not with getattr, which would find the `*` and `|` of types themselves.
            in_bases = (vars(base)[name] for base in cls.__mro__ if name in vars(base))
            inherited = refuse if name in own else next(in_bases, refuse)
            found[name] = _operator(own.get(name, []), free, inherited)
            if free and name[2:-2] in _ARITHMETIC:
                found[f"__r{name[2:]}"] = _operator([], free, refuse, reflected=True)
        for name in _ARITHMETIC:
            if changing := found.get(f"__i{name}__"):
                found[f"__i{name}__"] = _in_place(changing, f"__{name}__")
        for name in self.functions.keys() & {"__neg__", "__pos__", "__invert__"} - own.keys():
            found[name] = _method(self.functions[name], has_self=False)
        if "__int__" in own and not own["__int__"][0].explicit:  # then C++ compares it as a number
            equal = found.get("__eq__", cls.__eq__)
            found["__eq__"] = lambda a, b: int(a) == b if isinstance(b, int) else equal(a, b)
            if "__bool__" not in own:
                found["__bool__"] = lambda this: bool(int(this))
        return found


def _member(name: str, kind: str, overloads: list[Overload], length: int | None) -> dict[str, Any]:
    first = overloads[0]
    if kind == "property":
        setter = (
            (lambda this, value: first.assign([], this, value)) if first.result[0] == "&" else None
        )
        return {name: property(lambda this: first([], this), setter, doc=f"`{first.display}`")}
    if name == "__getitem__":
        return _indexing(overloads, length)
    if name == "__int__":
        return {name: lambda this: int(first([], this))}
    method = _method(overloads, has_self=kind == "method")
    method.__name__ = method.__qualname__ = name
    return {name: method if kind == "method" else staticmethod(method)}


def _indexing(overloads: list[Overload], length: int | None) -> dict[str, Any]:
    def select(key: Any) -> tuple[Overload, list[Any]]:
        if length is not None and hasattr(key, "__index__"):
            if not -length <= index(key) < length:
                raise IndexError(f"index {key} is outside a length of {length}")
            key = index(key) % length
        return _select(overloads, [key], {})

    def get(this: Any, key: Any) -> Any:
        if length is not None and isinstance(key, slice):
            return [this[position] for position in range(length)[key]]
        overload, arranged = select(key)
        return overload(arranged, this)

    def put(this: Any, key: Any, value: Any) -> None:
        overload, arranged = select(key)
        if overload.result[0] != "&" and not overload.refusal:
            raise TypeError(f"{overload.display} gives nothing to assign to")
        overload.assign(arranged, this, value)

    if length is None:  # Python would otherwise index until something failed
        return {"__getitem__": get, "__setitem__": put, "__iter__": None}
    each = {"__len__": lambda this: length, "__iter__": lambda this: iter(this[:])}
    return {"__getitem__": get, "__setitem__": put, **each}
