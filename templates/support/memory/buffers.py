"""Finds the address and extent of an array, on the host or on a device, without copying it."""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_void_p
from functools import lru_cache
from operator import index

from .. import foreign_arrays, pinned_arrays
from ..errors import wrong_type
from .blocks import block_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

as_pointer: Callable[[int | None], Any] = c_void_p.from_param

MOST_REMEMBERED = 1024  # layouts, by each function that works them out

# What the C module knows of arrays. Each type goes in when one of its arrays has been read here.
EXPORTERS: dict[type, bool] = {}  # types that have only the buffer protocol to offer
EXCHANGES: dict[type, tuple[object, ...]] = {}  # types that C can ask; see interop/arrays.py
# Each gives an array's address, what keeps it valid, its element type, its bytes, whether it is
# contiguous, its shape, its strides, and its device or else -1. A tuple of further numbers
# that matter may follow.
DESCRIBERS: dict[type, Callable[[Any], tuple[Any, ...]]] = {}


class Copy:
    """Holds a copy that an exporter made in place of a view."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule


class Buffer:
    """Memory that `holder` keeps valid. ctypes passes it as its address.

    `nbytes` runs to the end of the last element. None stands for what is not known.
    """

    __slots__ = (
        *("address", "nbytes", "holder", "element", "shape", "dense", "read_only", "in_use"),
        *("is_contiguous", "is_tracked", "needed", "_strides", "_itemsize"),
    )

    def __init__(
        self,
        address: int,
        nbytes: int | None = None,
        holder: object = None,
        element: str | None = None,
        shape: Sequence[int] | None = None,
    ) -> None:
        self.address, self.nbytes, self.holder = address, nbytes, holder
        self.element, self.shape = element, shape
        self.dense = True  # its elements fill `nbytes` with no gaps or repeats
        self.is_contiguous = True  # and are in C's order
        self.read_only = False  # and so says a protocol that knows
        self.is_tracked = False  # the library of its holder keeps track of gradients
        self.in_use: object = None  # puts off the release of our own memory
        self.needed = 0  # the bytes that the call uses, as far as its checks tell
        self._strides: tuple[int, ...] | None = None
        self._itemsize = 0

    @property
    def _as_parameter_(self) -> Any:
        return as_pointer(self.address)

    @property
    def size(self) -> int:
        return self.nbytes or 0

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes. An array that gave none is contiguous."""
        if self._strides is not None:
            return self._strides
        steps, step = [], self.nbytes or 0
        for length in self.shape or ():
            steps.append(step := step // (length or 1))
        return tuple(steps)

    @property
    def itemsize(self) -> int:
        return self._itemsize or (self.strides or (self.size,))[-1]

    def laid_out(
        self, name: str, itemsize: int, shape: Sequence[int], strides: Sequence[int] | None
    ) -> Buffer:
        self.shape, self._itemsize = tuple(shape), itemsize
        found = _geometry(itemsize, self.shape, None if strides is None else tuple(strides))
        if found is None:
            raise ValueError(f"{name} has negative strides")
        self._strides, self.nbytes, self.dense, self.is_contiguous = found
        return self


# An array of a call: its name, its memory, and whether the call writes to it.
Use = tuple[str, Buffer, bool]


@lru_cache(MOST_REMEMBERED)
def _geometry(
    itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...] | None
) -> tuple[tuple[int, ...], int, bool, bool] | None:
    packed, size = [], index(itemsize)
    shape = tuple(map(index, shape))
    for length in reversed(shape):
        packed.append(size)
        size *= length
    strides = tuple(reversed(packed) if strides is None else map(index, strides))
    if not size:
        return strides, 0, True, True
    axes = [(length, step) for length, step in zip(shape, strides, strict=True) if length > 1]
    steps = [step for _, step in axes]
    if min(steps, default=0) < 0:
        return None
    nbytes = index(itemsize) + sum((length - 1) * step for length, step in axes)
    return strides, nbytes, nbytes == size, nbytes == size and steps == sorted(steps, reverse=True)


def checked_address(value: int, name: str) -> int:
    if not 0 <= value < 1 << 64:
        raise OverflowError(f"{name} is not an address: {value}")
    return value


def _from_address(value: Any, name: str) -> Buffer | None:
    if isinstance(value, c_void_p | ctypes.c_uint64):
        value = value.value or 0
    elif isinstance(value, getattr(sys.modules.get("numpy"), "integer", ())):
        value = index(value)  # type: ignore[arg-type]
    return Buffer(checked_address(value, name)) if type(value) is int else None


def device_buffer(value: Any, name: str) -> Buffer:
    found: Buffer | None = foreign_arrays.device_array(value, name) or _from_address(value, name)
    if found is not None or (found := pinned_arrays.pinned_array(value, name)):
        return found
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        raise TypeError(f"{name} must be device memory, but this {type(value).__name__} is not")
    raise wrong_type(name, "a device array or an address", value)


class _PyBuffer(ctypes.Structure):
    _fields_ = [("buf", c_void_p), ("rest", c_void_p * 9)]


_python = ctypes.PyDLL(None)
_STRIDED = 0x18  # PyBUF_STRIDES
_Start = ctypes.c_char * 0


def _address_of(memory: memoryview) -> int:
    if memory.c_contiguous and not memory.readonly:
        return ctypes.addressof(_Start.from_buffer(memory))
    exported = _PyBuffer()
    _python.PyObject_GetBuffer(ctypes.py_object(memory), ctypes.byref(exported), _STRIDED)
    address = exported.buf or 0
    _python.PyBuffer_Release(ctypes.byref(exported))
    return address


def host_buffer(value: Any, name: str, writable: bool) -> Buffer:
    if type(value) is int or isinstance(value, c_void_p):
        return _from_address(value, name)  # type: ignore[return-value]
    if hasattr(value, "_cubind_block"):
        block_of(value)
    element = None
    try:
        memory = memoryview(value._cubind_memory() if hasattr(value, "_cubind_memory") else value)
    except (TypeError, BufferError):
        if (foreign := foreign_arrays.host_array(value, name)) is None:
            raise wrong_type(name, "host memory (a buffer or an address)", value) from None
        return writable_buffer(foreign, name) if writable else foreign
    except ValueError:
        if not hasattr(value, "dtype"):
            raise
        # The buffer protocol has no format for its elements, as for bfloat16.
        memory, element = memoryview(value.view(f"u{value.itemsize}")), value.dtype.name
    if writable and memory.readonly:
        raise TypeError(f"{name} must be writable, but this {type(value).__name__} is read-only")
    if not hasattr(type(value), "_cubind_block") and not hasattr(value, "_cubind_memory"):
        EXPORTERS[type(value)] = True
    found = Buffer(_address_of(memory), None, memory, element)
    found.read_only = memory.readonly
    return found.laid_out(name, memory.itemsize, memory.shape or (), memory.strides)


def any_buffer(value: Any, name: str, writable: bool) -> Buffer:
    found: Buffer | None = foreign_arrays.device_array(value, name)
    if found is None:
        return host_buffer(value, name, writable)
    return writable_buffer(found, name) if writable else found


def writable_buffer(found: Buffer, name: str) -> Buffer:
    if found.read_only:
        why = "its exporter gave a copy" if isinstance(found.holder, Copy) else "it is read-only"
        raise TypeError(f"{name} must be writable, but {why}")
    return found
