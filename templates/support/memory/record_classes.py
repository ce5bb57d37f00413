"""Makes a record's class from its layout."""

from __future__ import annotations

import ctypes
from ctypes import sizeof

from .. import speedups
from . import blocks
from .codecs import ARM
from .fields import Bits, Field, NumberField
from .records import Nested, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_UNSIGNED = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}
_PIECES = {"f": ctypes.c_float, "d": ctypes.c_double, "i": ctypes.c_uint32, "q": ctypes.c_uint64}


def _carrier(size: int, alignment: int, pieces: str) -> list[tuple[str, Any]]:
    """`pieces` is "x86-64/Arm", and empty where integer registers or memory carry the record."""
    alignment = min(alignment, size & -size or alignment)  # a typedef can align beyond the size
    unit = _UNSIGNED[min(alignment, 8)]
    kinds: list[Any] = [_PIECES[piece] for piece in pieces.split("/")[-1 if ARM else 0]]
    if not kinds:
        count = size // sizeof(unit)
        kinds = [unit] * count if size <= 32 else [unit * count]
    if alignment >= 16:
        kinds.append(ctypes.c_longdouble * 0)
    return [(f"_cubind_{position}", kind) for position, kind in enumerate(kinds)]


def _descriptor(field: Field) -> Field:
    if speedups.module is None or not isinstance(field, NumberField):
        return field
    classes = {"Record": Record, "Block": blocks.Block}
    return speedups.module.field(classes, field, field.offset, field.letter)  # type: ignore[no-any-return]


def _positions(fields: dict[str, Field]) -> list[str]:
    """As in C's initializers, a union takes values for its first member alone."""
    names, end = [], 0
    for name, field in fields.items():
        start, length = 8 * field.offset, 8 * field.size
        if isinstance(field.codec, Bits):
            start, length = start + field.codec.shift, field.codec.width
        if start >= end:
            names.append(name)
        end = max(end, start + length)
    return names


def make_record(
    name: str,
    module: str,
    c_name: str,
    size: int,
    alignment: int,
    pieces: str,
    fields: dict[str, Field],
    aliases: dict[str, Field],
    base: type[Record],
) -> Any:
    namespace = {
        "__slots__": (),
        "__module__": module,
        "__doc__": f"C's `{c_name}`.",
        "SIZEOF": size,
        "ALIGNOF": alignment,
        "_cubind_c_name": c_name,
        "_cubind_fields": fields,
        "_cubind_positions": _positions(fields),
        "_cubind_keywords": aliases | fields,
        **{name: field for name, field in aliases.items() if not hasattr(base, name)},
        **{name: _descriptor(field) for name, field in fields.items()},
    }
    if not sizeof(base):
        namespace["_fields_"] = _carrier(size, alignment, pieces)
    elif size > sizeof(base):  # a C++ class that adds to its base
        namespace["_fields_"] = [(f"_cubind_to_{size}", ctypes.c_ubyte * (size - sizeof(base)))]
    metaclass: Any = type(Record)
    cls = metaclass(name, (base,), namespace)
    cls._cubind_codec = Nested(cls, size, alignment)
    return cls


def _shares_bytes(field: Field, fields: list[Field]) -> bool:
    others = (each for each in fields if each is not field)
    return any(-each.size < each.offset - field.offset < field.size for each in others)


def preset(cls: Any, defaults: dict[str, object]) -> None:
    """Let new records start with these fields, and with their members' outside of unions."""
    fields = list(cls._cubind_fields.values())
    inner = [each for each in fields if each.codec.preset and not _shares_bytes(each, fields)]
    if defaults or inner:
        record = blocks.allocate(cls, cls._cubind_codec.alignment)
        for field in inner:
            field.__set__(record, ())
        for name, value in defaults.items():
            cls._cubind_fields[name].__set__(record, value)
        cls._cubind_preset = cls._cubind_codec.preset = bytes(record)
