"""Builds a package's shim on first use, and keeps it in a cache."""

from __future__ import annotations

import ctypes
import os
import sys
from _thread import RLock
from collections.abc import Sequence
from typing import Any

from .errors import LibraryError


def _cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("CUBIND_CACHE_DIR") or os.path.join(base, "cubind")


class Builder:
    language: str
    source: str
    variable: str  # of the environment, that names the compiler
    compiler: str
    compiling: Sequence[str]
    linking: Sequence[str]

    def __init__(
        self,
        package: str,
        file: str,
        *,
        headers: Sequence[str] = (),
        digest: str = "",
        defines: Sequence[str] = (),
        folders: Sequence[str] = (),
        site_includes: Sequence[str] = (),
        install: str = "",
    ) -> None:
        """`digest` stands for the headers as they were when the package was generated."""
        self.package, self.home, self.install = package, os.path.dirname(file), install
        self.headers, self.digest, self.defines = headers, digest, defines
        self.folders, self.site_includes = folders, site_includes
        self._dll: ctypes.CDLL | None = None
        self._lock = RLock()

    def include_dirs(self) -> list[str]:
        """The folders with these types' headers, for compiling kernels that take them."""
        sites = [
            os.path.join(site, each) for each in self.site_includes for site in sys.path if site
        ]
        return [*filter(os.path.isdir, [os.path.join(self.home, "include"), *self.folders, *sites])]

    def _cached(self, libraries: Sequence[str] = ()) -> str:
        """Named without asking the compiler or the headers, which another machine may lack."""
        import hashlib

        with open(os.path.join(self.home, self.source), "rb") as source:
            inputs = [source.read(), self.digest, self.defines, self.compiling, self.linking]
        digest = hashlib.sha256(repr([*inputs, os.uname().machine, *libraries]).encode())
        return os.path.join(_cache_folder(), f"{digest.hexdigest()}.so")

    def describe(self) -> str:
        state = "is in" if os.path.exists(self._cached()) else "will be built at first use as"
        return f"{self.package}: its {self.language} shim {state} {self._cached()}"

    def _run(self, path: str, *arguments: str) -> None:
        import shlex
        import subprocess

        compiler = shlex.split(os.environ.get(self.variable) or self.compiler)
        try:
            done = subprocess.run([*compiler, *arguments], capture_output=True)
        except OSError as error:
            raise LibraryError(
                f"{self.package} needs a {self.language} compiler once, but cannot run "
                f"{compiler[0]} ({error.strerror}): install {self.compiler}, set {self.variable}, "
                f"or copy {path} from a machine that has one"
            ) from None
        if done.returncode:
            lines = os.fsdecode(done.stderr).splitlines()
            cause = next(
                (line for line in lines if "error" in line or "undefined" in line),
                " ".join(lines[:3]),
            )
            advice = f"; {self.install}" if self.install and "No such file" in cause else ""
            raise LibraryError(
                f"{self.package} cannot build its {self.language} shim: {cause}{advice}"
            )

    def _build(self, path: str, libraries: Sequence[str]) -> None:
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
                f"{error}; set CUBIND_CACHE_DIR to a folder for the {self.language} shim"
            ) from None
        # Racing processes each build their own, and whichever is renamed last stays.
        with scratch as work:
            compiled, linked = os.path.join(work, "shim.o"), os.path.join(work, "shim.so")
            self._run(
                path,
                *self.compiling,
                *flags,
                "-c",
                os.path.join(self.home, self.source),
                "-o",
                compiled,
            )
            self._run(path, *self.linking, compiled, *libraries, "-o", linked)
            with open(linked, "rb") as built:
                os.fsync(built.fileno())
            os.replace(linked, path)

    def _open(self, *libraries: str) -> ctypes.CDLL:
        with self._lock:
            if self._dll is None:
                path = os.path.abspath(self._cached(libraries))
                try:
                    self._dll = ctypes.CDLL(path)
                except OSError:
                    self._build(path, libraries)
                    try:
                        self._dll = ctypes.CDLL(path)
                    except OSError as error:
                        raise LibraryError(
                            f"{self.package} cannot load its shim: {error}"
                        ) from None
            return self._dll


class CShim(Builder):
    """Inline functions, macros, and the calls that libffi cannot make."""

    language, source, variable, compiler = "C", "_shim.c", "CC", "cc"
    linking = ("-shared",)

    @property
    def compiling(self) -> Sequence[str]:  # type: ignore[override]
        dialect = () if "-std=" in os.environ.get("CC", "") else ("-std=gnu17",)
        return *dialect, "-O2", "-w", "-fPIC"

    def load(self, library: Any) -> ctypes.CDLL:
        """What a header defines may call the library. It may also be all that there is."""
        if self._dll is not None or not self.headers:
            return self._open()
        try:
            return self._open(os.path.abspath(library.path))
        except LibraryError as missing:
            if library.is_loaded:
                raise
            try:
                return self._open()
            except LibraryError as error:
                raise missing if "undefined symbol" in str(error) else error from None
