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


@pytest.mark.skipif(cublaslt.get_version() < 130200, reason="needs cuBLASLt 13.2")
def test_a_group_with_scalars_of_its_own_takes_a_pointer_for_each():
    f32, sizes = cublaslt.DataType.R_32F, OnDevice(np.ones(3, "i4"))
    layout = cublaslt.MatrixLayout.grouped(f32, 3, sizes, sizes, sizes)
    mode = {"pointer_mode": cublaslt.PointerMode.DEVICE, "alpha_batch_stride": 1}
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, f32, **mode)
    one, pointers = OnDevice(np.ones(1, "f4")), [OnDevice(np.ones(n, "i8")) for n in (2, 3, 3)]
    a = pointers[1], layout

    def multiply(alpha, beta):
        cublaslt.Handle.borrow(8).matmul(op, alpha, *a, *a, beta, *a, pointers[2], layout)

    with pytest.raises(ValueError, match="alpha has float32 elements, but int64"):
        multiply(one, one)
    with pytest.raises(ValueError, match="alpha has 16 bytes, but 24"):
        multiply(pointers[0], one)
    with pytest.raises(ValueError, match="beta has int64 elements, but float32"):
        multiply(pointers[1], pointers[1])
