"""Finds a shared library, checks its version and resolves its symbols, all at first call."""

from __future__ import annotations

import ctypes
import os

from .. import forks
from ..errors import Error, LibraryError
from ..lazy import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, TypeVar

    from .older_versions import Older
    from .shims import CShim

    F = TypeVar("F", bound=Callable[..., Any])

_ORIGINS = ("$ORIGIN", "${ORIGIN}")
_RTLD_DI_LINKMAP = 2
_PROCESS = ctypes.CDLL(None)


def _address_in(dll: ctypes.CDLL, symbol: str) -> int:
    return int.from_bytes(bytes(dll[symbol]), "little")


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
        keeps_errno: bool = True,
        shim: CShim | None = None,
        origin: str = "",
        older: Callable[[], Any] | None = None,
        tables: Mapping[str, Callable[[], int]] = {},
    ) -> None:
        """`find` is given the file's name, and looks for it before the system's loader does.

        `origin` is the package that `$ORIGIN` stands for. `older` gives the module with the
        facts of older versions. `tables` gives the address of each record of functions.
        """
        self._origin, self._read_older, self._tables = origin, older, tables
        if file.partition("/")[0] in _ORIGINS:
            file, find = self._placed(file), None
        self._older: Older | None = None
        self._is_unchecked = False
        self.package, self.file, self.find, self.install = package, file, find, install
        self.header_version, self.read_version = header_version, read_version
        self.backward_compatible, self._shim = backward_compatible, shim
        self.keeps_errno = keeps_errno
        self.variable = f"{package.upper().replace('.', '_')}_LIBRARY"
        self.version: tuple[int, ...] = ()
        self._dll: ctypes.CDLL | None = None

    def _placed(self, file: str) -> str:
        first, _, rest = file.partition("/")
        if first not in _ORIGINS:
            return file
        return os.path.join(os.path.dirname(import_module(self._origin).__file__), rest)

    def load(self) -> ctypes.CDLL:
        with forks.delayed(), forks.lock(self):
            if self._dll is None:
                # Set first, because reading the version is a call into the library.
                self._dll = self._open()
                try:
                    self._check_version()
                except BaseException as error:
                    # NVML, for one, may tell its version only once it has been initialized.
                    is_status = isinstance(error, Error) and error.status is not None
                    self._is_unchecked = is_status and self.backward_compatible
                    if not self._is_unchecked:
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
            for file in self._read_older().FILES if self._read_older else ():
                try:
                    return ctypes.CDLL(self._placed(file))
                except OSError:
                    continue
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
        self._is_unchecked = False
        found, wanted = self.version[:2], self.header_version[:2]
        if found >= wanted and (found[0] == wanted[0] or self.backward_compatible):
            return
        facts = self._read_older() if self._read_older else None
        if facts and (recorded := [each for each in facts.VERSIONS if each[0] == found[0]]):
            from .older_versions import Older

            # A minor version that has no record of its own has all that the one before it has.
            before = [each for each in recorded if each <= found]
            if before or found[0] == wanted[0]:
                self._older = Older(facts, max(before or recorded[:1]), wanted, self.too_old)
                return
        if found[0] != wanted[0]:
            raise LibraryError(
                f"{self._situation}; generate matching bindings with: cubindgen "
                f"generate {self.package.rpartition('.')[2]} --name mine -I INCLUDE_DIR -o DIR"
            )

    @property
    def _situation(self) -> str:
        return (
            f"{self.path} is version {dotted(self.version)}, but {self.package} was generated "
            f"from {dotted(self.header_version)}"
        )

    def too_old(self, subject: str, needed: tuple[int, ...], *remarks: str) -> LibraryError:
        first = f"{subject} needs version {dotted(needed)}: {self._situation}"
        return LibraryError("; ".join([first, *remarks]))

    def needed_for(self, member: Any) -> tuple[int, ...]:
        """The version that adds that member of an enum, if the library is older."""
        if not self.is_before(self.header_version[:2]) or not self._read_older:
            return ()
        since = self._read_older().ENUMERATORS.get(member._c_name, {}).get(member, ())
        return since if self.version < since else ()

    def is_before(self, version: tuple[int, ...]) -> bool:
        """False if the library cannot be loaded, or does not tell."""
        try:
            self.load()
            if self._is_unchecked:
                self._check_version()
        except Error:
            return False
        return () < self.version < version

    @property
    def is_loaded(self) -> bool:
        return self._dll is not None

    @property
    def path(self) -> str:
        link_map = ctypes.POINTER(ctypes.c_char_p)()
        handle = ctypes.c_void_p(self.load()._handle)
        _PROCESS.dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map))
        return os.fsdecode(link_map[1])  # l_name

    def _find(self, symbol: str, noun: str) -> int:
        dll = self.load()
        if self._is_unchecked and self._read_older and symbol in self._read_older().FORMS:
            self._check_version()
        try:
            return _address_in(dll, self._older.symbol(symbol) if self._older else symbol)
        except AttributeError:
            message = f"{self.path} has no {noun} {symbol}"
            if self.version and self.version >= self.header_version:
                message += f": its header declares it, but version {dotted(self.version)} lacks it"
            elif self.version:
                message += (
                    f": it is version {dotted(self.version)}, and {self.package} was generated "
                    f"from {dotted(self.header_version)}; a later version may have it"
                )
            elif self.read_version and self.header_version:
                message += f", so it is too old to tell its version to {self.package}"
            raise LibraryError(message, function=symbol) from None

    def address_of(self, symbol: str) -> int:
        """Its address. If the program has a copy, that is the one which the library uses."""
        own = self._find(symbol, "variable")
        return _address_in(_PROCESS, symbol) if hasattr(_PROCESS, symbol) else own

    def _in_shim(self, name: str) -> int:
        assert self._shim is not None
        return _address_in(self._shim.load(self), f"cubind_shim_{name}")

    def _in_table(self, name: str, offset: str) -> int:
        if type(table := self._tables[name]()) is not int or not table:
            raise LibraryError(f"{self.package} got {table!r} for the address of its {name}")
        if not (address := ctypes.c_void_p.from_address(table + int(offset)).value):
            raise LibraryError(f"that function is NULL in the {name} of {self.path}")
        return address

    def entry_point(self, symbol: str) -> int:
        """Where C would call a function. Before a colon, `symbol` may say how that is reached."""
        address = self._locate(symbol)
        if self._older:
            self._older.check_pointer(symbol.rpartition(":")[2])
        return address

    def _locate(self, symbol: str) -> int:
        match symbol.rpartition(":"):
            case "shim", _, name:
                if self._read_older and self.load() and self._older:
                    self._older.symbol(name)
                return self._in_shim(name)
            case "variable", _, name:
                return ctypes.c_void_p.from_address(self.address_of(name)).value or 0
            case "field", _, place:
                return self._in_table(*place.split("+"))
            case "process", _, name:
                return _address_in(_PROCESS, name)
        return self._find(symbol.removeprefix("wrapped:"), "function")

    def function(self, symbol: str, result: Any = ctypes.c_int, errno: bool = False) -> Any:
        """A function without argtypes: callers convert, which is both stricter and faster."""
        cls, address = ctypes.CFUNCTYPE(result, use_errno=errno), self._locate(symbol)
        how, _, name = symbol.rpartition(":")
        if how == "variable":  # which a program may change
            return lambda *arguments: cls(self.entry_point(symbol))(*arguments)
        if how == "wrapped":
            wrapper = cls(self._in_shim(name))
            function: Any = lambda *given: wrapper(ctypes.c_void_p(address), *given)  # noqa: E731
        else:
            function = cls(address)
            function.argtypes = None
        return self._older.adapt(name, function) if self._older else function


class Symbols:
    """A library's functions as attributes."""

    def __init__(
        self, library: Library, restype: Callable[[str], Any], unusual: dict[str, dict[str, Any]]
    ) -> None:
        """`unusual` has the `symbol` and the `result` type where they are not the name and int.

        A row may also ask for `errno`, where the library does not keep it for every call.
        """
        self.__library, self.__restype, self.__unusual = library, restype, unusual

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        facts = self.__unusual.get(name, {})
        result = self.__restype(facts.get("result", "i32"))
        errno = facts.get("errno", self.__library.keeps_errno)
        function = self.__library.function(facts.get("symbol", name), result, errno)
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
