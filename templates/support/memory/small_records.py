"""Records that are written as less than all their fields: one number, or a few dimensions."""

from __future__ import annotations

from numbers import Complex, Integral
from typing import Any

from .blocks import block_of
from .codecs import BFLOAT16, NUMBERS, write

_CODES = {"float16": "f16", "complex64": "c64", "complex128": "c128"}


def pad(cls: Any, padding: int) -> None:
    """Fields that are left out beside others get `padding`, and one integer is the first field."""
    initialize = cls.__init__

    def __init__(self: Any, /, *values: Any, **named: Any) -> None:
        for field in cls._cubind_fields.values() if values or named else ():
            field.__set__(self, padding)
        initialize(self, *values, **named)

    cls.__init__ = __init__
    cls._cubind_codec.from_number = cls


def stand_for_number(cls: Any, element: str) -> None:
    codec = NUMBERS[_CODES[element]] if element in _CODES else BFLOAT16
    kind = complex if "complex" in element else float
    initialize, is_equal = cls.__init__, cls.__eq__

    def from_number(value: Any) -> Any:
        write(made := cls.__new__(cls), 0, codec.pack(value, "the value"))
        return made

    def number(self: Any) -> Any:
        block_of(self)
        return codec.load(self, 0)

    def __init__(self: Any, /, *values: Any, **named: Any) -> None:
        only = values[0] if len(values) == 1 and not named else None
        if isinstance(only, Complex) and not isinstance(only, Integral):
            write(self, 0, codec.pack(only, "the value"))
        else:
            initialize(self, *values, **named)

    def __eq__(self: Any, other: object) -> Any:
        return number(self) == other if isinstance(other, Complex) else is_equal(self, other)

    cls.__init__, cls.__eq__, cls._cubind_codec.from_number = __init__, __eq__, from_number
    setattr(cls, f"__{kind.__name__}__", number)
