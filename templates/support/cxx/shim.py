"""Calls into a package's C++ shim."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..call.strings import decode
from ..errors import Error
from ..gpu import dialect
from ..shims import Builder

_COMPILE = (
    "-std=c++17 -O1 -w -fPIC -fvisibility=hidden -fwhole-program -U_FORTIFY_SOURCE "
    "-fsanitize=kernel-address,"
    "integer-divide-by-zero,signed-integer-overflow,shift-exponent,bounds-strict,return,unreachable"
).split()
# Apart from compiling, so that the sanitizers' own libraries stay out.
_WRAPPED = "__assert_fail abort memcmp memcpy memmove memset strlen".split()
_LINK = ["-shared", "-Wl,--no-undefined", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
_EXCEPTIONS = (None, ZeroDivisionError, OverflowError, IndexError, ValueError, Error)


class Shim(Builder):
    language, source, variable, compiler = "C++", "_shim.cpp", "CXX", "g++"
    compiling, linking = _COMPILE, _LINK

    def __init__(self, *where: str, has_device_code: bool = False, **facts: Any) -> None:
        super().__init__(*where, **facts)
        self.has_device_code = has_device_code

    def include_dirs(self) -> list[str]:
        """The folders with these types' headers, for compiling kernels that take them."""
        folders = super().include_dirs()
        return folders + dialect.toolkit_folders(folders) if self.has_device_code else folders

    def _prepared(self, path: str, work: str, *arguments: str) -> Sequence[str]:
        if not self.has_device_code:
            return arguments
        self._run(path, work, *self.compiling, "-E", *arguments, "-o", "shim.ii")
        text = Path(work, "shim.ii")
        text.write_bytes(dialect.without_launches(text.read_bytes()))
        return "-fpermissive", "shim.ii"

    def call(self, index: int, addresses: list[int], out: int, display: str) -> str:
        """Returns the text that the call produced."""
        message, arguments = ctypes.c_char_p(), (ctypes.c_void_p * len(addresses))(*addresses)
        entry = (self._dll or self._open()).cubind_call
        if exception := _EXCEPTIONS[
            entry(index, arguments, ctypes.c_void_p(out), ctypes.byref(message))
        ]:
            raise exception(f"{display}: {decode(message.value)}")
        return decode(message.value)
