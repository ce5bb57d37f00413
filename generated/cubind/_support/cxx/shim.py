"""Builds a package's C++ shim on first use, keeps it in a cache, and calls into it."""

from __future__ import annotations

import ctypes
import os
import sys
from _thread import RLock
from collections.abc import Sequence
from typing import Any

from ..call.strings import decode
from ..errors import Error, LibraryError

_COMPILE = (
    "-std=c++17 -O1 -w -fPIC -fvisibility=hidden -U_FORTIFY_SOURCE -fsanitize=kernel-address,"
    "integer-divide-by-zero,signed-integer-overflow,shift-exponent,bounds-strict,return,unreachable"
).split()
# Apart from compiling, so that the sanitizers' own libraries stay out.
_WRAPPED = "__assert_fail abort memcmp memcpy memmove memset strlen".split()
_LINK = ["-shared", "-Wl,--no-undefined", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
_EXCEPTIONS = (None, ZeroDivisionError, OverflowError, IndexError, ValueError, Error)


def _cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("CUBIND_CACHE_DIR") or os.path.join(base, "cubind")


class Shim:
    def __init__(
        self,
        package: str,
        file: str,
        *,
        headers: Sequence[str],
        digest: str,
        defines: Sequence[str],
        folders: Sequence[str],
        site_includes: Sequence[str],
        install: str,
    ) -> None:
        """`digest` stands for the headers as they were when the package was generated."""
        self.package, self.home, self.install = package, os.path.dirname(file), install
        self.headers, self.digest, self.defines = headers, digest, defines
        self.folders, self.site_includes = folders, site_includes
        self._entry: Any = None
        self._lock = RLock()

    def include_dirs(self) -> list[str]:
        """The folders with these types' headers, for compiling kernels that take them."""
        sites = [
            os.path.join(site, each) for each in self.site_includes for site in sys.path if site
        ]
        return [*filter(os.path.isdir, [os.path.join(self.home, "include"), *self.folders, *sites])]

    def _cached(self) -> str:
        """Named without asking the compiler or the headers, which another machine may lack."""
        import hashlib

        with open(os.path.join(self.home, "_shim.cpp"), "rb") as source:
            inputs = source.read(), self.digest, self.defines, _COMPILE, _LINK, os.uname().machine
        return os.path.join(
            _cache_folder(), f"{hashlib.sha256(repr(inputs).encode()).hexdigest()}.so"
        )

    def describe(self) -> str:
        state = "is in" if os.path.exists(self._cached()) else "will be built at first use as"
        return f"{self.package}: its C++ shim {state} {self._cached()}"

    def _run(self, *arguments: str) -> None:
        import shlex
        import subprocess

        compiler = shlex.split(os.environ.get("CXX") or "g++")
        try:
            done = subprocess.run([*compiler, *arguments], capture_output=True)
        except OSError as error:
            raise LibraryError(
                f"{self.package} needs a C++ compiler once, but cannot run {compiler[0]} "
                f"({error.strerror}): install g++, set CXX, or copy {self._cached()} "
                "from a machine that has one"
            ) from None
        if done.returncode:
            lines = decode(done.stderr).splitlines()
            cause = next(
                (line for line in lines if "error" in line or "undefined" in line),
                " ".join(lines[:3]),
            )
            advice = f"; {self.install}" if self.install and "No such file" in cause else ""
            raise LibraryError(f"{self.package} cannot build its C++ shim: {cause}{advice}")

    def _build(self, path: str) -> ctypes.CDLL:
        import tempfile

        flags = [*(f"-I{each}" for each in self.include_dirs()), *(f"-D{d}" for d in self.defines)]
        for header in self.headers:
            copied = os.path.join(self.home, "include", header)
            flags += ["-include", copied if os.path.exists(copied) else header]
        try:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=os.path.dirname(path))
        except OSError as error:
            raise LibraryError(
                f"{error}; set CUBIND_CACHE_DIR to a folder for the C++ shim"
            ) from None
        # Racing processes each build their own, and whichever is renamed last stays.
        with scratch as work:
            compiled, linked = os.path.join(work, "shim.o"), os.path.join(work, "shim.so")
            self._run(*_COMPILE, *flags, "-c", os.path.join(self.home, "_shim.cpp"), "-o", compiled)
            self._run(*_LINK, compiled, "-o", linked)
            with open(linked, "rb") as built:
                os.fsync(built.fileno())
            os.replace(linked, path)
        return ctypes.CDLL(path)

    def _load(self) -> Any:
        with self._lock:
            if self._entry is None:
                path = os.path.abspath(self._cached())
                try:
                    self._entry = ctypes.CDLL(path).cubind_call
                except OSError:
                    self._entry = self._build(path).cubind_call
            return self._entry

    def call(self, index: int, addresses: list[int], out: int, display: str) -> str:
        """Returns the text that the call produced."""
        message, arguments = ctypes.c_char_p(), (ctypes.c_void_p * len(addresses))(*addresses)
        entry = self._entry or self._load()
        if exception := _EXCEPTIONS[
            entry(index, arguments, ctypes.c_void_p(out), ctypes.byref(message))
        ]:
            raise exception(f"{display}: {decode(message.value)}")
        return decode(message.value)
