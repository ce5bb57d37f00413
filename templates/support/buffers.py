"""Finds the address, extent and element type of an array from any library, without copying it."""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_void_p
from operator import index

from .blocks import block_of
from .errors import wrong_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_ADDRESS_TYPES = (c_void_p, ctypes.c_uint64)

# Filled as tensors are seen, so that PyTorch is never imported here.
TORCH_TYPES: set[type] = set()
TORCH_ELEMENTS: dict[object, str] = {}


class Buffer:
    """`nbytes` runs to the end of the last element. None stands for what is not known."""

    __slots__ = ("address", "nbytes", "element", "shape", "strides", "dense", "holder")

    def __init__(self, address: int, nbytes: int | None = None, holder: object = None) -> None:
        self.address, self.nbytes, self.holder = address, nbytes, holder
        self.element: str | None = None
        self.shape: tuple[int, ...] | None = None
        self.strides: tuple[int, ...] = ()  # in bytes
        self.dense = True  # its elements fill `nbytes` with no gaps or repeats

    def laid_out(
        self, name: str, itemsize: int, shape: Sequence[int], strides: Sequence[int] | None
    ) -> Buffer:
        packed, size = [], itemsize
        for length in reversed(shape):
            packed.append(size)
            size *= length
        self.shape = tuple(shape)
        self.strides = tuple(reversed(packed) if strides is None else strides)
        steps = [(n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)]
        if size and any(step < 0 for step in steps):
            raise ValueError(f"{name} has negative strides")
        self.nbytes = size and itemsize + sum(steps)
        self.dense = self.nbytes == size
        return self


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    if type(value) not in TORCH_TYPES and isinstance(value, getattr(torch, "Tensor", ())):
        TORCH_TYPES.add(type(value))
    return type(value) in TORCH_TYPES


def _from_torch(tensor: Any, name: str) -> Buffer:
    """Not through `__cuda_array_interface__`, which refuses gradients and misnames bfloat16."""
    found, itemsize = Buffer(tensor.data_ptr(), holder=tensor), tensor.element_size()
    found.element = TORCH_ELEMENTS.setdefault(tensor.dtype, str(tensor.dtype).partition(".")[2])
    return found.laid_out(name, itemsize, tensor.shape, [s * itemsize for s in tensor.stride()])


def _from_interface(value: Any, name: str, interface: dict[str, Any]) -> Buffer:
    if interface.get("mask") is not None:
        raise ValueError(f"{name} is a masked array")
    found, typestr = Buffer(interface["data"][0] or 0, holder=value), interface["typestr"]
    kind, itemsize = typestr[1], int(typestr[2:])
    if typestr[0] == ">" and itemsize > 1:
        raise ValueError(f"{name} is big-endian")
    if kind in _KINDS or kind == "b":
        found.element = f"{_KINDS[kind]}{8 * itemsize}" if kind in _KINDS else "bool"
    else:
        found.element = getattr(getattr(value, "dtype", None), "name", None)
    return found.laid_out(name, itemsize, interface["shape"], interface.get("strides"))


def _from_address(value: Any, name: str) -> Buffer | None:
    if isinstance(value, _ADDRESS_TYPES):
        value = value.value or 0
    elif isinstance(value, getattr(sys.modules.get("numpy"), "integer", ())):
        value = index(value)  # type: ignore[arg-type]
    if type(value) is not int:
        return None
    if not 0 <= value < 1 << 64:
        raise OverflowError(f"{name} is not an address: {value}")
    return Buffer(value)


def is_device_array(value: Any) -> bool:
    if is_torch(value):
        return bool(value.is_cuda)
    if hasattr(value, "__cuda_array_interface__"):
        return True
    if not hasattr(value, "__dlpack_device__"):
        return False
    from .dlpack import ON_DEVICE

    return value.__dlpack_device__()[0] in ON_DEVICE


def device_buffer(value: Any, name: str) -> Buffer:
    if hasattr(value, "_cubind_device"):
        return value._cubind_device(name)  # type: ignore[no-any-return]
    if found := _from_address(value, name):
        return found
    if is_torch(value):
        if value.is_cuda:
            return _from_torch(value, name)
    elif (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _from_interface(value, name, interface)
    elif is_device_array(value):
        from .dlpack import from_dlpack

        return from_dlpack(value, name)
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        raise TypeError(f"{name} must be device memory, but this {type(value).__name__} is not")
    raise wrong_type(name, "a device array or an address", value)


class _PyBuffer(ctypes.Structure):
    _fields_ = [("buf", c_void_p), ("rest", c_void_p * 9)]


_python = ctypes.PyDLL(None)
_STRIDED = 0x18  # PyBUF_STRIDES


def host_buffer(value: Any, name: str, writable: bool) -> Buffer:
    if type(value) is int or isinstance(value, c_void_p):
        return _from_address(value, name)  # type: ignore[return-value]
    if is_torch(value) and value.device.type == "cpu":
        return _from_torch(value, name)
    if hasattr(value, "_cubind_block"):
        block_of(value)
    try:
        memory = memoryview(value._cubind_memory() if hasattr(value, "_cubind_memory") else value)
    except (TypeError, BufferError):
        raise wrong_type(name, "host memory (a buffer or an address)", value) from None
    except ValueError:
        if not hasattr(value, "dtype"):
            raise
        memory = memoryview(value.view(f"u{value.itemsize}"))  # no buffer format, as for bfloat16
    if writable and memory.readonly:
        raise TypeError(f"{name} must be writable, but this {type(value).__name__} is read-only")
    exported = _PyBuffer()
    _python.PyObject_GetBuffer(ctypes.py_object(memory), ctypes.byref(exported), _STRIDED)
    found = Buffer(exported.buf or 0, holder=memory)
    _python.PyBuffer_Release(ctypes.byref(exported))
    return found.laid_out(name, memory.itemsize, memory.shape or (), memory.strides)


def any_buffer(value: Any, name: str, writable: bool) -> Buffer:
    if hasattr(value, "_cubind_device") or is_device_array(value):
        return device_buffer(value, name)
    return host_buffer(value, name, writable)
