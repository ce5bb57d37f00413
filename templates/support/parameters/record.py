"""Records, and pointers to anything, as arguments."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from ctypes import byref
from typing import Any, Unpack

from ..call.base_kinds import Options, Simple
from ..call.tables import Apply, Native, Parameter, Term
from ..errors import wrong_class
from ..memory import records
from ..memory.blocks import block_of
from ..memory.codecs import Codec
from ..memory.counted import CountedField
from ..memory.pointers import Pointer

ADDRESS = Pointer()


def named(convert: Callable[[Any], Any], value: Any, name: str) -> Any:
    """`convert(value)`, with the parameter's name in its complaint."""
    try:
        return convert(value)
    except (TypeError, OverflowError) as error:
        raise type(error)(f"{name}: {error}") from None


def address(value: Any, name: str) -> Any:
    return named(ADDRESS.argument, value, name)


def carried(value: Any, name: str, codec: Codec) -> Any:
    """A complex number, or a vector."""
    return named(codec.argument, value, name)


def record(value: Any, name: str, cls: type[records.Record], *, pad: int | None = None) -> Any:
    """A record that C reads. A tuple or dict of its fields will do.

    With `pad` for the rest, so will its first field or its first few.
    """
    if type(value) is cls:
        block_of(value)
        return value
    if pad is not None:
        value = (value,) if hasattr(value, "__index__") else value
        if isinstance(value, tuple | list):
            value = (*value, *[pad] * (len(cls._cubind_fields) - len(value)))
    return named(cls._cubind_codec.argument, value, name)


def mutable(value: Any, name: str, cls: type[records.Record]) -> Any:
    """A record that C also writes."""
    if not isinstance(value, cls):
        raise wrong_class(name, cls, type(value))
    block_of(value)
    return value


def reference(value: Any) -> Any:
    return None if value is None else ctypes.byref(value)


class Address(Simple):
    _convert = address

    def native(self) -> Native | None:
        return Native("number", "Q") if self.is_plain else None


class Record(Parameter):
    replaces = True

    def __init__(
        self,
        cls: type[records.Record],
        *,
        by_value: bool = False,
        changes: bool = False,
        pad: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        """`pad` is for the fields that are left out."""
        super().__init__(**options)
        self.cls, self.by_value, self.changes, self.pad = cls, by_value, changes, pad
        self.counted = [
            each for each in cls._cubind_fields.values() if isinstance(each, CountedField)
        ]

    def convert(self) -> Term:
        return self.applied(mutable if self.changes else record, self.cls, pad=self.pad)

    def check(self) -> Term:
        return [Apply(each.check, self.name) for each in self.counted] or None

    def argument(self) -> Term:
        if self.by_value:
            return self.name
        return Apply(reference if self.optional else byref, self.name)

    def native(self) -> Native | None:
        flags = ("shaped",) * bool(self.counted)
        return Native("record", flags=flags) if self.is_plain and not self.by_value else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return NotImplemented if conversion and conversion.args[0] is not scope[self.name] else None
