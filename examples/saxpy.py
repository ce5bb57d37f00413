"""From CUDA source to a result, with nothing but cubind and NumPy."""

import numpy as np

from cubind import driver

SOURCE = """
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""


def main() -> None:
    saxpy, n = driver.Kernel.from_source(SOURCE, "saxpy"), 100_000
    x, y = np.random.default_rng().random((2, n), np.float32)
    on_x, on_y = driver.mem_alloc(x.nbytes), driver.mem_alloc(y.nbytes)
    driver.memcpy_htod(on_x, x)
    driver.memcpy_htod(on_y, y)
    saxpy(n, 2, on_x, on_y, grid=(n + 255) // 256, block=256)
    driver.memcpy_dtoh(result := np.empty_like(y), on_y)
    np.testing.assert_allclose(result, 2 * x + y, rtol=1e-6)
    print(f"saxpy of {n} elements matches NumPy")


if __name__ == "__main__":
    main()
