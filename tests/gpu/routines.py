"""Calls LAPACK-like routines by their parameters' names, and works out what follows from those."""

import inspect
import itertools

import numpy as np
import torch
from torch.utils.weak import WeakTensorKeyDictionary

PRECISIONS = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
VARIANTS = [*PRECISIONS, "d with no workspace"]
_GAPS = WeakTensorKeyDictionary()  # the storage of each padded matrix, and what its gaps hold
_FILLS = itertools.cycle(range(20, 120))
_TYPES = {"float32": "R_32F", "float64": "R_64F", "complex64": "C_32F", "complex128": "C_64F"}


def device(array, dtype=None):
    """A matrix is column-major and padded, and nothing follows its last element.

    Each has another number in its gaps, so that even a copy of one's into another's shows.
    """
    array = np.asarray(array, dtype)
    if array.ndim != 2:
        return torch.from_numpy(array.copy()).cuda()
    rows, columns = array.shape
    fill = next(_FILLS)
    flat = torch.from_numpy(np.full((rows + 1) * columns - 1, fill, array.dtype)).cuda()
    matrix = flat.as_strided(array.shape, (1, rows + 1)).copy_(torch.from_numpy(array.copy()))
    _GAPS[matrix] = flat, fill
    return matrix


def packed(matrix):
    """Without its padding."""
    return matrix.T.contiguous().T


def _check_gaps(name):
    for matrix, (flat, fill) in list(_GAPS.items()):
        if (host(flat)[len(matrix) :: len(matrix) + 1] != fill).any():
            del _GAPS[matrix]
            raise AssertionError(f"{name} wrote between the columns of a {matrix.shape}")


def host(tensor):
    return tensor.cpu().numpy()


def scratch(nbytes):
    return torch.zeros(nbytes, dtype=torch.uint8, device="cuda") if nbytes else None


class Routines:
    def __init__(self, module, variant):
        letter, self.has_workspace = variant[0], variant in PRECISIONS
        self.module, self.letter, self.handle = module, letter, module.Handle()
        self.dtype = np.dtype(PRECISIONS[letter])
        self.real, self.random = np.finfo(self.dtype).dtype, np.random.default_rng(0)
        self.type = self.type_of(self.dtype)

    def type_of(self, dtype):
        return self.module.DataType[_TYPES[str(dtype).removeprefix("torch.")]]

    def randn(self, *shape):
        parts = self.random.standard_normal((2, *shape))
        return (parts[0] + 1j * parts[1] if self.dtype.kind == "c" else parts[0]).astype(self.dtype)

    def zeros(self, *shape, dtype=None):
        return device(np.zeros(shape, dtype or self.dtype))

    def same(self, found, wanted, slack=1):
        found = host(found) if hasattr(found, "cpu") else found
        tolerance = slack * (2e-3 if self.real == np.float32 else 1e-8)
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)

    def call(self, name, given):
        function = getattr(self.module, name)
        known = {"handle": self.handle, "compute_type": self.type}
        for key, each in given.items():
            if hasattr(each, "stride") and each.ndim == 2:
                known |= dict.fromkeys((f"ld{key}", f"ld_{key}"), each.stride(1))
            if hasattr(each, "stride") and (each.is_complex() or each.is_floating_point()):
                known[f"data_type_{key}"] = self.type_of(each.dtype)
        known |= given
        if not self.has_workspace and "csrgeam2" not in name:  # whose first step has no query
            known |= dict.fromkeys(
                ("work", "workspace", "buffer", "buffer_on_device", "buffer_on_host")
            )
        result = function(
            **{k: known[k] for k in inspect.signature(function).parameters if k in known}
        )
        _check_gaps(name)
        return result
