"""From CUDA source to a result, with nothing but cubind and NumPy."""

import numpy as np

from cubind import driver, nvrtc

SOURCE = """
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""


def main() -> None:
    driver.init()
    major, minor = driver.device_compute_capability(0)
    program = nvrtc.create_program(SOURCE, "saxpy.cu")
    nvrtc.compile_program(program, [f"-arch=sm_{major}{minor}"])

    n = 100_000
    x, y = np.random.default_rng().random((2, n), np.float32)
    result = np.empty_like(y)
    with driver.Context(None, 0, 0):
        saxpy = driver.Module(nvrtc.get_cubin(program)).get_function("saxpy")
        saxpy.declare("int", "float", "const float *", "float *")
        on_x, on_y = driver.mem_alloc(x.nbytes), driver.mem_alloc(y.nbytes)
        driver.memcpy_htod(on_x, x)
        driver.memcpy_htod(on_y, y)
        saxpy.launch_kernel((n + 255) // 256, 1, 1, 256, 1, 1, kernel_params=(n, 2.0, on_x, on_y))
        driver.memcpy_dtoh(result, on_y)
    np.testing.assert_allclose(result, 2 * x + y, rtol=1e-6)
    print(f"saxpy of {n} elements matches NumPy")


if __name__ == "__main__":
    main()
