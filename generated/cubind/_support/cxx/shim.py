"""Calls into a package's C++ shim."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..cuda.kernels import dialect
from ..errors import Error
from ..loading.shims import Builder

_COMPILE = (
    "-O1 -w -fno-nonansi-builtins -fPIC -fvisibility=hidden -fwhole-program -U_FORTIFY_SOURCE "
    "-fsanitize=kernel-address,"
    "integer-divide-by-zero,signed-integer-overflow,shift-exponent,bounds-strict,return,unreachable"
).split()
# Apart from compiling, so that the sanitizers' own libraries stay out.
_WRAPPED = "__assert_fail abort memcmp memcpy memmove memset strlen".split()
_LINK = ["-shared", "-Wl,--no-undefined", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
_EXCEPTIONS = (None, ZeroDivisionError, OverflowError, IndexError, ValueError, Error)


class String:
    """A `std::string`, which lives as long as this does."""

    def __init__(self, dll: ctypes.CDLL, text: str) -> None:
        data, spans = text.encode(errors="surrogateescape"), (ctypes.c_size_t * 4)()
        dll.cubind_new_string(data, ctypes.c_size_t(len(data)), spans)
        self.address, self.spans = spans[0], [(spans[0], spans[1]), (spans[2], spans[3])]
        weakref.finalize(self, dll.cubind_delete_string, ctypes.c_void_p(self.address))


class Shim(Builder):
    language, source, variable, compiler = "C++", "_shim.cpp", "CXX", "g++"
    compiling, linking = _COMPILE, _LINK

    def __init__(
        self, *where: str, has_device_code: bool = False, standard: str = "c++17", **facts: Any
    ) -> None:
        super().__init__(*where, **facts)
        self.has_device_code, self.compiling = has_device_code, [f"-std={standard}", *_COMPILE]
        self.held: dict[int, object] = {}  # what its static variables point at, by id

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

    def call(
        self, index: int, addresses: list[int], out: int, fences: list[int], display: str
    ) -> str:
        """Returns the text that the call produced."""
        arguments, ranges = ((ctypes.c_void_p * (len(e) + 1))(*e) for e in (addresses, fences))
        entry, message = (self._dll or self._open()).cubind_call, (ctypes.c_size_t * 2)()
        outcome = entry(index, arguments, ctypes.c_void_p(out), ranges, message)
        text = ctypes.string_at(*message).decode(errors="surrogateescape")
        if exception := _EXCEPTIONS[outcome]:
            raise exception(f"{display}: {text}")
        return text

    def string(self, text: str) -> String:
        return String(self._dll or self._open(), text)

    def is_static(self, address: int) -> bool:
        """Whether it is that of one of the shim's own variables or constants."""
        return bool((self._dll or self._open()).cubind_is_static(ctypes.c_size_t(address)))

    def has_static_pointer(self, spans: Sequence[tuple[int, int]]) -> bool:
        """Whether one of its variables may point into these."""
        look = (self._dll or self._open()).cubind_has_static_pointer
        return any(start and look(*map(ctypes.c_size_t, (start, end))) for start, end in spans)
