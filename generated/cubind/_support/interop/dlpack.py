"""DLPack's structures, and the reading of an exporter's."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from math import prod
from typing import Any

from ..memory.buffers import Buffer, Copy

ON_DEVICE = (2, 13)  # kDLCUDA, kDLCUDAManaged
ON_HOST = (1, 3)  # kDLCPU, kDLCUDAHost
LEGACY, VERSIONED = b"dltensor", b"dltensor_versioned"
VERSION = (1, 1)
READ_ONLY, _COPIED, _PADDED = 1, 2, 4  # flags; the last gives each narrow element a byte

_SIZED = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_NAMED = {_BOOL: "bool", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2"}
_NAMED |= {13: "float8_e5m2fnuz", 14: "float8_e8m0fnu", 17: "float4_e2m1fn_x2"}


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


class Managed(ctypes.Structure):
    _fields_ = [("tensor", Tensor), ("context", c_void_p), ("deleter", c_void_p)]


class ManagedVersioned(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    ]


def python_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


capsule_name = python_function("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
_open_capsule = python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, ctypes.c_char_p)


def type_code(element: str) -> int:
    named = {name: code for code, name in _NAMED.items()}
    sized = {name: code for code, name in _SIZED.items()}
    return named[element] if element in named else sized[element.rstrip("0123456789")]


def _export(value: Any) -> tuple[Any, bool]:
    """The capsule, and whether the exporter could only give a copy."""
    try:
        return value.__dlpack__(max_version=VERSION, copy=False), False
    except TypeError:  # from before there were versions
        return value.__dlpack__(), False
    except BufferError:
        return value.__dlpack__(max_version=VERSION), True


def _in_bytes(name: str, bits: int, shape: list[int], strides: list[int] | None) -> Any:
    """The shape of an array whose elements are packed, as bytes."""
    axes = reversed(range(len(shape)))
    if strides and any(shape[a] > 1 and strides[a] != prod(shape[a + 1 :]) for a in axes):
        raise ValueError(f"{name} has elements of {bits} bits, so it must be contiguous")
    if shape and not shape[-1] * bits % 8:
        return [*shape[:-1], shape[-1] * bits // 8]
    return [-(-prod(shape) * bits // 8)]


def from_dlpack(value: Any, name: str) -> Buffer:
    # The capsule is not consumed, so its own destructor releases the export.
    capsule, is_copy = _export(value)
    is_versioned = capsule_name(capsule) == VERSIONED
    cls = ManagedVersioned if is_versioned else Managed
    managed = cls.from_address(_open_capsule(capsule, VERSIONED if is_versioned else LEGACY))
    if is_versioned and managed.version[0] != VERSION[0]:
        raise TypeError(f"{name} exports DLPack {managed.version[0]}, which is not supported")
    tensor = managed.tensor
    found = Buffer((tensor.data or 0) + tensor.byte_offset, holder=capsule)
    flags = managed.flags if is_versioned else 0
    found.read_only = bool(flags & READ_ONLY)
    if is_copy or flags & _COPIED:
        found.read_only, found.holder = True, Copy(capsule)
    code, bits = tensor.code, tensor.bits * tensor.lanes
    found.element = f"{_SIZED[code]}{tensor.bits}" if code in _SIZED else _NAMED.get(code)
    shape = tensor.shape[: tensor.ndim]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    if bits % 8 and code != _BOOL and not flags & _PADDED:
        return found.laid_out(name, 1, _in_bytes(name, bits, shape, strides), None)
    if bits % 8 and found.element == "float4_e2m1fn_x2":  # one to a byte, and so not that type
        found.element = "float4_e2m1fn"
    itemsize = (bits + 7) // 8
    return found.laid_out(name, itemsize, shape, strides and [e * itemsize for e in strides])
