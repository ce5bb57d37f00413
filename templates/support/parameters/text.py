"""Text and paths, to C and back."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from operator import index
from typing import Any, TypeVar, Unpack

from ..call.base_kinds import Options, Simple
from ..call.tables import Native, Parameter, Term
from ..errors import wrong_type
from ..memory.codecs import c_string, wide_string
from ..memory.pointers import wide_string_at
from ..memory.resources import Claim

T = TypeVar("T")


def text(value: Any, name: str) -> bytes:
    if not isinstance(value, str | bytes):
        raise wrong_type(name, "a str", value)
    return c_string(value)


def wide_text(value: Any, name: str, width: int) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    return wide_string(value, width)


def counted_text(value: Any, name: str) -> bytes:
    if not isinstance(value, str | bytes):
        raise wrong_type(name, "a str or bytes", value)
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def path(value: Any, name: str) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise wrong_type(name, "a path", value)
    return c_string(os.fsencode(value))


def encoded(value: Any) -> Any:
    """For a buffer that may also be given as text."""
    return c_string(value) + b"\0" if isinstance(value, str) else value


def characters(length: int) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(index(length))


def decode(data: bytes | None) -> str:
    return (data or b"").decode("utf-8", "replace")


def checked_count(count: int) -> int:
    if count < 0:
        raise ValueError(f"the library gave {count} as a length")
    return count


def bytes_at(address: int | None, count: int) -> bytes:
    if not address:
        return b""
    if checked_count(count) < 1 << 31:  # the most that `string_at` takes
        return ctypes.string_at(address, count)
    return (ctypes.c_char * count).from_address(address).raw


def text_at(address: int | None, count: int | None = None, *, width: int = 1) -> str:
    """`count` is in characters of that width. Without one, it ends at a NUL."""
    if not address:
        return ""
    if width > 1:
        return wide_string_at(address, width, count and checked_count(count))
    return decode(ctypes.string_at(address) if count is None else bytes_at(address, count))


def freeing(address: int | None, claim: Claim, copy: Callable[[], T]) -> T:
    """A copy of something that is the caller's to free."""
    try:
        return copy()
    finally:
        for release in claim[:] if address else ():
            release(address or 0, claim)


class Text(Parameter):
    def __init__(self, width: int = 1, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.width = width

    def convert(self) -> Term:
        if self.width > 1:
            return self.applied(wide_text, self.width)
        return self.applied(text)

    def native(self) -> Native | None:
        return Native("text") if self.width == 1 and self.is_plain else None


class CountedText(Simple):
    """It goes with its length in bytes, so it may have NULs."""

    _convert = counted_text


class Path(Simple):
    _convert = path
