"""Records, and pointers to anything, as arguments."""

import ctypes
from collections.abc import Callable
from typing import Any

from ..c.blocks import block_of
from ..c.codecs import Codec
from ..c.pointers import Pointer
from ..c.records import Record
from ..errors import wrong_class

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


def record(value: Any, name: str, cls: type[Record], *, pad: int | None = None) -> Any:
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


def mutable(value: Any, name: str, cls: type[Record]) -> Any:
    """A record that C also writes."""
    if not isinstance(value, cls):
        raise wrong_class(name, cls, type(value))
    block_of(value)
    return value


def reference(value: Any) -> Any:
    return None if value is None else ctypes.byref(value)
