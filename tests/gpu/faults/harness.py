from contextlib import contextmanager

import numpy as np
import torch

from cubind import cublas, cudnn, driver
from cubind.cudnn import backend

from ..support import compile_cubin

describe = cudnn.TensorDescriptor.from_array
FLOAT, N = cudnn.DataType.FLOAT, cublas.Operation.N
SOURCE = """
extern "C" __global__ void late(int *x, int value, long cycles) {
    for (long start = clock64(); clock64() - start < cycles;) {}
    *x = value;
}
"""
LONG = 1_000_000_000  # cycles


def start():
    """Makes the primary context current, and returns a way to write a value after a delay."""
    driver.init()
    driver.device_primary_ctx_retain(0).set_current()
    kernel = (
        driver.Module(compile_cubin(SOURCE)).get_function("late").declare("int *", "int", "long")
    )

    def late(memory, value, cycles=0, stream=None):
        kernel.launch_kernel(1, 1, 1, 1, 1, 1, 0, stream, (memory, value, cycles))

    return late


def first_int(memory):
    found = np.zeros(1, np.int32)
    driver.ctx_synchronize()
    driver.memcpy_dtoh(found, memory, 4)
    return int(found[0])


def is_allocated(address):
    """For a block of 4 MiB. A small one that has its address now is another's."""
    try:
        return driver.mem_get_address_range(address) == (address, 4 << 20)
    except driver.Error:
        return False


@contextmanager
def not_silent():
    """The block must raise ValueError or TypeError."""
    try:
        yield
    except (ValueError, TypeError):
        return
    raise AssertionError("it was accepted in silence")


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype, device="cuda")


def pointwise(mode, **tensors):
    op = backend.Pointwise(mode=cudnn.PointwiseMode[mode], math_prec=FLOAT)
    return backend.Plan(cudnn.Handle(), [backend.OperationPointwise(pw_descriptor=op, **tensors)])
