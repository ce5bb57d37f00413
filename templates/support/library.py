"""Finds a shared library, checks its version and resolves its symbols, all at first call."""

from __future__ import annotations

import ctypes
import os
from _thread import RLock

from .errors import Error, LibraryError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    F = TypeVar("F", bound=Callable[..., Any])

_RTLD_DI_LINKMAP = 2


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version)) or "unknown"


def split_version(number: int, *units: int) -> tuple[int, ...]:
    """91900 with the units 10000, 100 and 1 is (9, 19, 0)."""
    parts = []
    for unit in units:
        part, number = divmod(number, unit)
        parts.append(part)
    return tuple(parts)


class Library:
    def __init__(
        self,
        package: str,
        file: str,
        *,
        find: Callable[[str], ctypes.CDLL | None] | None = None,
        install: str = "",
        header_version: tuple[int, ...] = (),
        read_version: Callable[[], int | tuple[int, ...]] | None = None,
        backward_compatible: bool = False,
    ) -> None:
        """`find` is given the file's name, and looks for it before the system's loader does."""
        self.package, self.file, self.find, self.install = package, file, find, install
        self.header_version, self.read_version = header_version, read_version
        self.backward_compatible = backward_compatible
        self.variable = f"{package.upper().replace('.', '_')}_LIBRARY"
        self.version: tuple[int, ...] = ()
        self._dll: ctypes.CDLL | None = None
        self._lock = RLock()

    def load(self) -> ctypes.CDLL:
        with self._lock:
            if self._dll is None:
                # Set first, because reading the version is a call into the library.
                self._dll = self._open()
                try:
                    self._check_version()
                except BaseException:
                    self._dll = None
                    raise
            return self._dll

    def _open(self) -> ctypes.CDLL:
        chosen = os.environ.get(self.variable)
        if not chosen and self.find and (found := self.find(self.file)):
            return found
        try:
            return ctypes.CDLL(chosen or self.file)
        except OSError as error:
            if chosen:
                raise LibraryError(f"cannot load {self.variable}={chosen}: {error}") from None
            advice = f"{self.install}, or " if self.install else ""
            raise LibraryError(
                f"{self.package} cannot load its library ({error}): "
                f"{advice}set {self.variable} to the library's path"
            ) from None

    def _check_version(self) -> None:
        if self.read_version is None or not self.header_version:
            return
        version = self.read_version()
        self.version = (version,) if isinstance(version, int) else version
        found, wanted = self.version[0], self.header_version[0]
        if found < wanted or (found > wanted and not self.backward_compatible):
            raise LibraryError(
                f"{self.path} is version {dotted(self.version)}, but {self.package} was generated "
                f"from {dotted(self.header_version)}; generate matching bindings with: cubindgen "
                f"generate {self.package.rpartition('.')[2]} --name mine -I INCLUDE_DIR -o DIR"
            )

    @property
    def path(self) -> str:
        link_map = ctypes.POINTER(ctypes.c_char_p)()
        handle = ctypes.c_void_p(self.load()._handle)
        ctypes.CDLL(None).dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map))
        return os.fsdecode(link_map[1])  # l_name

    def function(self, symbol: str, result: Any = ctypes.c_int) -> Any:
        """A function without argtypes: callers convert, which is both stricter and faster."""
        dll = self.load()
        try:
            function = dll[symbol]
        except AttributeError:
            message = f"{self.path} has no function {symbol}"
            if self.version:
                message += (
                    f": it is version {dotted(self.version)}, and {self.package} was generated "
                    f"from {dotted(self.header_version)}; install that version or a later one"
                )
            raise LibraryError(message, function=symbol) from None
        function.restype = result
        return function


class Symbols:
    """A library's functions as attributes."""

    def __init__(
        self, library: Library, ctype: Callable[[str], Any], unusual: dict[str, dict[str, str]]
    ) -> None:
        """`unusual` has the `symbol` and the `result` type where they are not the name and int."""
        self.__library, self.__ctype, self.__unusual = library, ctype, unusual

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        facts = self.__unusual.get(name, {})
        result = self.__ctype(facts.get("result", "i32"))
        function = self.__library.function(facts.get("symbol", name), result)
        setattr(self, name, function)
        return function


if TYPE_CHECKING:
    from typing_extensions import deprecated as deprecated
else:

    def deprecated(message: str) -> Callable[[F], F]:
        """PEP 702's marker without its warning, since much of a library may be deprecated."""

        def mark(function: F) -> F:
            function.__deprecated__ = message
            return function

        return mark


def describe_failure(function: str, status: Any, *remarks: Callable[[], object]) -> str:
    """The message for a failing status, with whatever the library has to say about it."""
    name = getattr(status, "name", status)
    parts = [f"{function} failed with {name}"]
    for remark in remarks:
        try:
            text = str(remark()).strip()
        except Error:
            continue
        if text and not text.endswith(f"_{name}"):
            parts.append(text)
    return ": ".join(parts)
