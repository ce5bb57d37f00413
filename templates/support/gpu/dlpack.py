"""Reads the `DLTensor` of a DLPack exporter."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from ..c.buffers import Buffer

ON_DEVICE = (2, 13)  # kDLCUDA, kDLCUDAManaged

_SIZED = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_NAMED = {6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2", 14: "float8_e8m0fnu"}


class _Tensor(ctypes.Structure):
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


_open_capsule = ctypes.PYFUNCTYPE(POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(value: Any, name: str) -> Buffer:
    # The capsule is not consumed, so its own destructor releases the export.
    capsule = value.__dlpack__()
    tensor = _open_capsule(capsule, b"dltensor").contents
    found = Buffer((tensor.data or 0) + tensor.byte_offset, holder=capsule)
    code, itemsize = tensor.code, (tensor.bits * tensor.lanes + 7) // 8
    found.element = f"{_SIZED[code]}{tensor.bits}" if code in _SIZED else _NAMED.get(code)
    steps = [step * itemsize for step in tensor.strides[: tensor.ndim]] if tensor.strides else None
    return found.laid_out(name, itemsize, tensor.shape[: tensor.ndim], steps)
