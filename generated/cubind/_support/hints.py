"""What annotations are made of. It loads when they are read, since `typing` is slow to import."""

# ruff: noqa: F401
# mypy: implicit-reexport

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSequence, Sequence
from typing import Any, ClassVar, Protocol, Self, SupportsFloat, SupportsIndex, TypeAlias, TypeVar


class PlainInt(Protocol):
    """An `int` that is no enum's member, so that type checkers catch the wrong enum."""

    def __getnewargs__(self) -> tuple[int]: ...

    def __index__(self) -> int: ...


class StandsForEnum(Protocol):
    """A C++ value that converts to a C enum."""

    @property
    def _stands_for_(self) -> tuple[str, ...]: ...

    def __int__(self) -> int: ...


class Writer(Protocol):
    def write(self, text: str, /) -> object: ...


class ForeignArrays(Protocol):
    """Reads other libraries' arrays. A result is a `Buffer`, or None for any other value."""

    def is_device_array(self, value: Any) -> bool: ...

    def device_array(self, value: Any, name: str) -> Any: ...

    def host_array(self, value: Any, name: str) -> Any: ...

    def check_gradients(self, uses: Any, runs_code: bool) -> None: ...

    def note_write(self, tensor: Any) -> None: ...


class PinnedArrays(Protocol):
    def pinned_array(self, value: Any, name: str) -> Any: ...


class _Record(Protocol):
    _cubind_codec: Any


class _NumPyArray(Protocol):
    @property
    def __array_interface__(self) -> Mapping[str, Any]: ...


class _Buffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class _Parameter(Protocol):
    @property
    def _as_parameter_(self) -> Any: ...


R = TypeVar("R", bound=_Record)

HostBuffer: TypeAlias = _Buffer | _NumPyArray | int
Address: TypeAlias = int | ctypes.Structure | _Parameter | _Buffer | None
Fields: TypeAlias = tuple[Any, ...] | dict[str, Any]
PathLike: TypeAlias = str | bytes | os.PathLike[str]
RawInt: TypeAlias = SupportsIndex | ctypes._SimpleCData | _Parameter | bytes  # type: ignore[type-arg]
RawFloat: TypeAlias = SupportsFloat | ctypes.c_float | ctypes.c_double | ctypes.c_longdouble
# What a C++ constructor may turn into a parameter's type.
Convertible: TypeAlias = ctypes.Structure | tuple[Any, ...] | list[Any] | int
