"""Types that appear in annotations only. Never imported at run time."""

# ruff: noqa: F401
# mypy: implicit-reexport

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, SupportsFloat, SupportsIndex, TypeAlias

from .arrays import Array, CharArray
from .enums import Enum
from .records import FieldOf, Record
from .tables import Tables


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


class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Mapping[str, Any]: ...


class TorchTensor(_CudaArray):
    """What generated functions ask of a tensor."""

    dtype: object
    is_cuda: bool
    nbytes: int
    is_contiguous: Callable[[], bool]
    data_ptr: Callable[[], int]


class _DLPackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _NumPyArray(Protocol):
    @property
    def __array_interface__(self) -> Mapping[str, Any]: ...


class _Buffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class _Stream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class _Parameter(Protocol):
    @property
    def _as_parameter_(self) -> Any: ...


DeviceArray: TypeAlias = _CudaArray | _DLPackArray | int
HostBuffer: TypeAlias = _Buffer | _NumPyArray | int
Workspace: TypeAlias = _CudaArray | _DLPackArray | tuple[int, int] | None
StreamLike: TypeAlias = _Stream | _TorchStream | int | None
Address: TypeAlias = int | Record | _Parameter | _Buffer | None
Fields: TypeAlias = tuple[Any, ...] | dict[str, Any]
PathLike: TypeAlias = str | bytes | os.PathLike[str]
RawInt: TypeAlias = SupportsIndex | ctypes._SimpleCData[Any] | _Parameter | bytes
RawFloat: TypeAlias = SupportsFloat | ctypes._SimpleCData[float]
# What a C++ constructor may turn into a parameter's type.
Convertible: TypeAlias = Record | tuple[Any, ...] | list[Any] | int
