"""Arrays over host memory that behave as PyTorch's do on a device, in DLPack's C API too."""

import ctypes
import sys
import types

from cubind._support.interop import dlpack

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(dlpack.Tensor))
def describe(tensor, out):
    array, out = tensor.array, out[0]
    tensor.axes = [(ctypes.c_int64 * array.ndim)(*each) for each in (array.shape, tensor.stride())]
    out.data, out.byte_offset, out.ndim = array.ctypes.data, 0, array.ndim
    out.device[:] = (2, tensor.device) if tensor.is_cuda else (1, 0)
    out.code, out.bits, out.lanes = CODES[array.dtype.kind], 8 * array.itemsize, 1
    out.shape, out.strides = tensor.axes
    return 0


TABLE = (ctypes.c_uint64 * 7)(1, 0, 0, 0, 0, ctypes.cast(describe, ctypes.c_void_p).value)
NAME = b"dlpack_exchange_api"
new_capsule = dlpack.python_function(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)


class Tensor:
    __dlpack_c_exchange_api__ = new_capsule(TABLE, NAME, None)

    def __init__(self, array, device=0, negated=False, conjugated=False):
        self.array, self.device, self.is_cuda, self.is_cpu = array, device, device >= 0, device < 0
        self.negated, self.conjugated = negated, conjugated and array.dtype.kind == "c"
        self.requires_grad, self._version = False, 0
        self.nbytes, self.shape, self.dtype = array.nbytes, array.shape, f"torch.{array.dtype}"
        self.data_ptr, self.element_size = lambda: array.ctypes.data, lambda: array.itemsize
        self.is_contiguous, self.get_device = lambda: array.flags.c_contiguous, lambda: device
        self.stride = lambda: [step // array.itemsize for step in array.strides]

    def is_neg(self):
        return self.negated

    def is_conj(self):
        return self.conjugated


def increment_version(tensors):
    for each in tensors if isinstance(tensors, tuple) else [tensors]:
        each._version += 1


GRAD_MODE = [True]


def torch(streams):
    """The module, in which each device's current stream is that of `streams`."""
    return types.SimpleNamespace(
        is_grad_enabled=lambda: GRAD_MODE[0],
        autograd=types.SimpleNamespace(graph=sys.modules[__name__]),
        Tensor=Tensor,
        nn=types.SimpleNamespace(Parameter=Tensor),
        _C=types.SimpleNamespace(
            _cuda_getCurrentRawStream=streams.__getitem__, _increment_version=increment_version
        ),
        cuda=types.SimpleNamespace(is_initialized=lambda: False, _initialized=True),
    )
