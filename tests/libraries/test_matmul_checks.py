"""What `matmul` asks of the arrays in its descriptor, which needs no GPU."""

import ctypes

import numpy as np
import pytest

from cubind import cublaslt

from ..toy import OnDevice


def test_an_array_that_raw_has_replaced_is_not_checked():
    f32, names = cublaslt.DataType.R_32F, cublaslt.MatmulDescAttributes
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, f32)
    op.set_attribute(names.EPILOGUE, cublaslt.Epilogue.BIAS)
    op.set_attribute(names.BIAS_POINTER, OnDevice(np.zeros(3, "f4")))
    layout = cublaslt.MatrixLayout(f32, 4, 4, 4)
    with pytest.raises(ValueError, match="BIAS_POINTER has 12 bytes"):
        op._check(layout, layout)
    other = ctypes.byref(ctypes.c_void_p(4096))
    assert not cublaslt.raw.cublasLtMatmulDescSetAttribute(op, names.BIAS_POINTER, other, 8)
    op._check(layout, layout)
