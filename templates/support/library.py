"""Finds a shared library, checks its version and resolves its symbols, all at first call."""

from __future__ import annotations

import ctypes
import os
from _thread import RLock

from .errors import Error, LibraryError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

DRIVER = "libcuda.so.1"
_RTLD_DI_LINKMAP = 2


def already_loaded(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file, os.RTLD_NOLOAD)
    except OSError:
        return None


def driver_hint() -> str:
    """A remark for an error that a machine without a driver would give."""
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return f"no NVIDIA driver is installed ({DRIVER} was not found)"
    return ""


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
        pathfinder: str = "",
        install: str = "",
        header_version: tuple[int, ...] = (),
        read_version: Callable[[], int | tuple[int, ...]] | None = None,
        backward_compatible: bool = False,
    ) -> None:
        self.package, self.file, self.pathfinder, self.install = package, file, pathfinder, install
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
        if not chosen and self.pathfinder:
            if loaded := already_loaded(self.file):
                return loaded
            # Even one of another major version, so that the refusal can say what is there.
            found = self._search()
            if found and not already_loaded(self.file):
                try:
                    return ctypes.CDLL(self.file)
                except OSError:
                    return ctypes.CDLL(found)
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

    def _search(self) -> str | None:
        """Load the copy that PyTorch and CuPy would take, which the loader then knows by name."""
        from cuda import pathfinder

        try:
            path: str | None = pathfinder.load_nvidia_dynamic_lib(self.pathfinder).abs_path
        except pathfinder.DynamicLibNotFoundError:
            return None  # the loader may still know it, and says why if it does not
        return path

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
        self, library: Library, ctype: Callable[[str], Any], unusual: dict[str, tuple[str, str]]
    ) -> None:
        """`unusual` has the symbol and result type of all but `int name(...)`."""
        self.__library, self.__ctype, self.__unusual = library, ctype, unusual

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        symbol, result = self.__unusual.get(name, (name, "i32"))
        function = self.__library.function(symbol, self.__ctype(result))
        setattr(self, name, function)
        return function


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
