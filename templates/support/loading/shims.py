"""Builds a package's shim on first use and keeps it in a cache, unless it was built ahead."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Sequence
from typing import Any

from .. import forks
from ..checksummed import cache_folder, checksum, store, stored
from ..errors import LibraryError

_FAILURES = ("error", "undefined", "cannot find")


def _is_whole(path: str) -> bool:
    """Loading a part of a shim would end the process."""
    return stored(path) is not None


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
        built: str = "",
    ) -> None:
        """`digest` stands for the headers as they were when the package was generated.

        `built` is the name of a file in the package, if the shim was compiled then.
        """
        self.package, self.home, self.install = package, os.path.dirname(file), install
        self.headers, self.digest, self.defines = headers, digest, defines
        self.folders, self.site_includes = folders, site_includes
        self._dll: ctypes.CDLL | None = None
        self.built = built and os.path.join(self.home, built)

    def include_dirs(self) -> list[str]:
        """The folders with these types' headers, for compiling kernels that take them."""
        sites = [
            os.path.join(site, each) for each in self.site_includes for site in sys.path if site
        ]
        return [*filter(os.path.isdir, [os.path.join(self.home, "include"), *self.folders, *sites])]

    def _cached(self, libraries: Sequence[str] = ()) -> str:
        """Named without asking the compiler or the headers, which another machine may lack."""
        try:
            with open(os.path.join(self.home, self.source), "rb") as source:
                inputs = [source.read(), self.digest, self.defines, self.compiling, self.linking]
        except OSError as error:
            raise LibraryError(f"{self.package} lacks a file of its own: {error}") from None
        digest = checksum(repr([*inputs, os.uname().machine, *libraries]).encode())
        name = f"{digest.hex()}.so"
        bundled = os.path.join(self.home, name)  # as in a frozen program
        return bundled if _is_whole(bundled) else os.path.join(cache_folder(), name)

    def compiled(self) -> str:
        """The path of the shim, which is built now if need be."""
        return self._open()._name

    def describe(self) -> str:
        if self.built:
            return f"{self.package}: its {self.language} shim was built ahead, as {self.built}"
        state = "is in" if _is_whole(self._cached()) else "will be built at first use as"
        return f"{self.package}: its {self.language} shim {state} {self._cached()}"

    def _run(self, path: str, work: str, *arguments: str) -> None:
        import shlex
        import subprocess

        compiler = shlex.split(os.environ.get(self.variable) or self.compiler)
        compiler[0] = os.path.abspath(compiler[0]) if os.sep in compiler[0] else compiler[0]
        try:
            plain = os.environ | {"LC_ALL": "C"}
            done = subprocess.run([*compiler, *arguments], capture_output=True, cwd=work, env=plain)
        except OSError as error:
            raise LibraryError(
                f"{self.package} needs a {self.language} compiler once, but cannot run "
                f"{compiler[0]} ({error.strerror}): install {self.compiler}, set {self.variable}, "
                f"or copy {path} from a machine that has one"
            ) from None
        if done.returncode:
            lines = os.fsdecode(done.stderr).splitlines()
            cause = next(
                (line for line in lines if any(word in line for word in _FAILURES)),
                " ".join(lines[:3]),
            )
            advice = f"; {self.install}" if self.install and "No such file" in cause else ""
            failure = LibraryError(
                f"{self.package} cannot build its {self.language} shim: {cause}{advice}"
            )
            vars(failure)["output"] = os.fsdecode(done.stderr)
            raise failure

    def _prepared(self, path: str, work: str, *arguments: str) -> Sequence[str]:
        """What to compile, for the source and the flags that say how to read it."""
        return arguments

    def compile(self, work: str, path: str, libraries: Sequence[str]) -> bytes:
        """In the empty folder `work`. `path` is where the result is meant to go."""
        flags = [f"-D{each}" for each in self.defines]
        # The compiler sees the folders through links, since it writes files' names into the result.
        os.symlink(os.path.abspath(self.home), os.path.join(work, "package"))
        for number, folder in enumerate(self.include_dirs()):
            os.symlink(os.path.abspath(folder), os.path.join(work, f"include{number}"))
            flags.append(f"-Iinclude{number}")
        for header in self.headers:
            is_copied = os.path.exists(os.path.join(self.home, "include", header))
            flags += ["-include", os.path.join("package/include", header) if is_copied else header]
        given = self._prepared(path, work, *flags, os.path.join("package", self.source))
        self._run(path, work, *self.compiling, "-c", *given, "-o", "shim.o")
        self._run(path, work, *self.linking, "shim.o", *libraries, "-o", "shim.so")
        with open(os.path.join(work, "shim.so"), "rb") as linked:
            return linked.read()

    def _build(self, path: str, libraries: Sequence[str]) -> None:
        import tempfile

        try:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            with tempfile.TemporaryDirectory() as work:
                store(path, self.compile(work, path, libraries))
        except OSError as error:
            raise LibraryError(
                f"cannot write {path}: {error.strerror}; "
                f"set CUBIND_CACHE_DIR to a folder for the {self.language} shim"
            ) from None

    def _open(self, *libraries: str) -> ctypes.CDLL:
        with forks.delayed(), forks.lock(self):
            if self._dll is None:
                path = os.path.abspath(self.built or self._cached(libraries))
                if not self.built:
                    with contextlib.suppress(OSError):  # as for one that another system built
                        if _is_whole(path):
                            self._dll = ctypes.CDLL(path)
                            return self._dll
                    self._build(path, libraries)
                try:
                    self._dll = ctypes.CDLL(path)
                except OSError as error:
                    raise LibraryError(f"{self.package} cannot load its shim: {error}") from None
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
        if self._dll is not None or not (self.headers or self.built):
            return self._open()
        try:
            dll = self._open(os.path.abspath(library.path))
        except LibraryError as missing:
            if library.is_loaded:
                raise
            try:
                return self._open()
            except LibraryError as error:
                raise missing if "undefined symbol" in str(error) else error from None
        if self.built and _is_another_copy(os.path.basename(library.file), library.load()):
            self._dll = None
            raise LibraryError(
                f"the shim of {self.package} would call another copy of {library.path}: "
                "link that with -soname, or generate without --build-shim"
            )
        return dll


def _is_another_copy(name: str, loaded: ctypes.CDLL) -> bool:
    """A shim that was built ahead asks for a library that has no soname by its file's name."""
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD)._handle != loaded._handle
    except OSError:
        return False
