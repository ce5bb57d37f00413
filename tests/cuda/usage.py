"""For mypy alone, beside the package that `kernels.toml` gives."""

from typing import Any, Generic, TypeVar

import numpy as np
from made import kernels as k

from cubind import driver

T = TypeVar("T", bound=np.generic)


class LikeCuPy(Generic[T]):
    dtype: np.dtype[T]

    def __dlpack_device__(self) -> Any: ...


def use(it: k.Kernels, f32: LikeCuPy[np.float32], f64: LikeCuPy[np.float64]) -> None:
    memory = driver.mem_alloc(16)
    doubles = memory.view("float64")
    it.saxpy(2, f32, memory.view("float32"), n=4, grid=1, block=(4, 1))
    it.saxpy(2, None, memory, 4, grid=k.Dim3(1), block=4)
    it.fill_f64(f64, 1.5, (True, [1, 2]), grid=1, block=1)
    it.mixed(1.5, 2, (1, 2), 3, k.Edge.EDGE_WRAP, True, None, grid=1, block=1)
    it.saxpy(2, f64, f32, 4, grid=1, block=4)  # wrong
    it.saxpy(2, f32, doubles, 4, grid=1, block=4)  # wrong
    it.saxpy(2, f32, f32, 4.5, grid=1, block=4)  # wrong
    it.saxpy(2, f32, f32, count=4, grid=1, block=4)  # wrong
    it.saxpy(2, f32, f32, 4, block=4)  # wrong
