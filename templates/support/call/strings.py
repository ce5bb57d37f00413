"""Text and paths, to C and back."""

import ctypes
import os
from collections.abc import Callable
from operator import index
from typing import Any

from ..c.codecs import c_string
from ..errors import wrong_type


def text(value: Any, name: str) -> bytes:
    if not isinstance(value, str | bytes):
        raise wrong_type(name, "a str", value)
    return c_string(value)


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


def bytes_at(address: int | None, count: int) -> bytes:
    return ctypes.string_at(address, count) if address else b""


def take_text(address: int | None, release: Callable[[int], None]) -> str:
    """Text that is the caller's to free."""
    if not address:
        return ""
    try:
        return decode(ctypes.string_at(address))
    finally:
        release(address)
