"""Gives record classes their C++ members.

`classes` has for each class its `members` (by Python name: a `kind` and `overloads`), and perhaps
its nested `types`, `constants`, `vtables`, `length`, the C enum that it `stands_for`, and
`by_keyword` if its fields may be given by name but not by position.
`overloads.py` explains an overload's row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import index
from typing import Any

from ..c.arrays import ArrayOf
from ..c.blocks import block_of
from ..c.codecs import NUMBERS
from ..c.records import Record, assign, from_buffer
from ..c.tables import Tables
from ..lazy import adopt
from .overloads import CONVERTED, Overload, choose, is_complex
from .shim import Shim

_COMPARISONS = {f"__{name}__" for name in "eq ne lt le gt ge".split()}
_ARITHMETIC = "add sub mul truediv mod and or xor lshift rshift".split()
_BINARY = _COMPARISONS | {f"__{prefix}{name}__" for name in _ARITHMETIC for prefix in ("", "i")}


def _no_match(
    overloads: Sequence[Overload], values: Sequence[Any], named: dict[str, Any]
) -> TypeError:
    def shown(value: Any) -> str:
        return f"{type(value).__name__}{f' of {value.dtype}' if hasattr(value, 'dtype') else ''}"

    given = [*map(shown, values), *(f"{name}={shown(value)}" for name, value in named.items())]
    known = "".join(f"\n  {overload.display}" for overload in overloads)
    return TypeError(f"no overload takes ({', '.join(given)}); there are:{known}")


def _select(
    overloads: Sequence[Overload], values: Sequence[Any], named: dict[str, Any]
) -> tuple[Overload, list[Any]]:
    if (best := choose(overloads, values, named)) is None:
        raise _no_match(overloads, values, named)
    return best[1:]


def _method(overloads: list[Overload], has_self: bool) -> Callable[..., Any]:
    def call(*values: Any, **named: Any) -> Any:
        overload, arranged = _select(overloads, values[1:] if has_self else values, named)
        return overload(arranged, values[0] if has_self else None)

    call.__doc__ = "\n".join(f"`{overload.display}`" for overload in overloads)
    return call


def _operator(
    own: list[Overload], free: list[Overload], fallback: Any, reflected: bool = False
) -> Callable[[Any, Any], Any]:
    def call(this: Any, other: Any) -> Any:
        member = choose(own, [other], {})
        outside = choose(free, [other, this] if reflected else [this, other], {})
        if member and (not outside or member[0] <= outside[0]):
            return member[1](member[2], this)
        return outside[1](outside[2]) if outside else fallback(this, other)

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


class Bindings:
    def __init__(
        self, shim: Shim, tables: Tables, classes: dict[str, Any], functions: dict[str, Any]
    ) -> None:
        self.shim, self.tables, self.classes = shim, tables, classes
        self.functions = {name: self._overloads(rows) for name, rows in functions.items()}
        # The vtable pointers that C++ has been seen to write, for each class.
        self.genuine: set[tuple[str, int]] = set()
        tables.extend = self._extend

    def _overloads(self, rows: list[Any]) -> list[Overload]:
        return [Overload(self.shim, self.tables, row) for row in rows]

    def function(self, name: str) -> Callable[..., Any]:
        function = _method(self.functions[name], has_self=False)
        function.__name__ = function.__qualname__ = name
        function.__module__ = self.tables.package
        return function

    def _extend(self, cls: Any) -> None:
        if (row := self.classes.get(cls.__name__)) is None:  # a struct that C could have
            return
        members = {
            name: (each["kind"], self._overloads(each["overloads"]))
            for name, each in row["members"].items()
        }
        namespace: dict[str, Any] = {"__doc__": f"C++'s `{cls._cubind_c_name}`."}
        namespace |= self._lifetime(row.get("vtables", ()))
        constructors = members.pop("__init__", ("", []))[1]
        namespace |= _construction(cls, constructors, row.get("by_keyword", False))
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
            for overload in members.get("__int__", ("", []))[1]:
                if overload.result[0] == "@":
                    self.tables.get(overload.result[1:])._stands_for_ = namespace["_stands_for_"]
        for name, value in namespace.items():
            adopt(cls.__module__, name, getattr(value, "__func__", value))
            setattr(cls, name, value)

    def _lifetime(self, vtables: Sequence[dict[str, Any]]) -> dict[str, Any]:
        def found(this: Any) -> set[tuple[str, int]]:
            return {(each["owner"], NUMBERS["u64"].load(this, each["offset"])) for each in vtables}

        def made(this: Any) -> Any:
            self.genuine.update(found(this))
            return this

        def checked(this: Any) -> Any:
            block_of(this)
            if not found(this) <= self.genuine:
                name = type(this).__name__
                raise ValueError(f"this {name} has virtual functions, but was not constructed")
            return this

        return {"_cubind_made": made, "_cubind_checked": checked}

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
        if overload.result[0] != "&":
            raise TypeError(f"{overload.display} gives nothing to assign to")
        overload.assign(arranged, this, value)

    if length is None:  # Python would otherwise index until something failed
        return {"__getitem__": get, "__setitem__": put, "__iter__": None}
    each = {"__len__": lambda this: length, "__iter__": lambda this: iter(this[:])}
    return {"__getitem__": get, "__setitem__": put, **each}


def _construction(cls: Any, constructors: list[Overload], by_keyword: bool) -> dict[str, Any]:
    by_fields = not by_keyword and not any(overload.codes for overload in constructors)
    is_one_array = [type(field.codec) for field in cls._cubind_fields.values()] == [ArrayOf]
    implicit = [overload for overload in constructors if not overload.explicit]

    def spread(values: Sequence[Any], named: dict[str, Any]) -> Any:
        """Several values also suit a constructor that takes one array."""
        whole = len(values) > 1 and not named
        arrays = [
            each for each in constructors if [code.lstrip("=")[0] for code in each.codes] == ["["]
        ]
        return choose(constructors, values, named) or (
            choose(arrays, [values], {}) if whole else None
        )

    def initialize(this: Any, /, *values: Any, **named: Any) -> None:
        if len(values) == 1 and not named and isinstance(values[0], cls):
            assign(this, from_buffer(cls, values[0]._cubind_checked()))
            return
        if not by_fields:
            if best := spread(values, named):
                best[1].invoke(best[2], into=this)
                return
            if by_keyword and values and not any(overload.codes for overload in constructors):
                raise TypeError(
                    f"the constructor of {cls.__name__} is not bound, as REPORT.md explains; "
                    "give its fields by name"
                )
            if values or not by_keyword:
                raise _no_match(constructors, values, named)
        if best := choose(constructors, [], {}):
            best[1].invoke(best[2], into=this)
        Record.__init__(this, *([values] if len(values) > 1 and is_one_array else values), **named)

    def conversion(value: Any) -> int | None:
        """What it costs to make one of these from a value, or from a tuple of arguments."""
        if is_complex(value):
            return CONVERTED if hasattr(cls, "__complex__") else None
        if not isinstance(value, tuple | list):
            best = choose(implicit, [value], {}, may_construct=False)
        elif by_fields:
            return CONVERTED if len(value) <= len(cls._cubind_fields) or is_one_array else None
        else:
            best = (
                spread(value, {})
                if len(value) != 1 or not isinstance(value[0], tuple | list)
                else None
            )
        return best[0] if best else None

    return {"__init__": initialize, "_cubind_conversion": staticmethod(conversion)}
