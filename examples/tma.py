"""Copies one tile of a matrix with the Tensor Memory Accelerator. Needs Hopper or later."""

import numpy as np

from cubind import driver, nvrtc

ROWS, COLUMNS = 16, 32  # of the tile

SOURCE = r"""
struct alignas(128) TensorMap { unsigned long long opaque[16]; };

extern "C" __global__ void copy_tile(const __grid_constant__ TensorMap map, int row, int column,
                                     float *out) {
    __shared__ alignas(128) float tile[TILE];
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), arrived = __cvta_generic_to_shared(&barrier);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(arrived));
        asm volatile("fence.proxy.async.shared::cta;");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     ::"r"(arrived), "r"(4 * TILE));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(to), "l"(&map), "r"(column), "r"(row), "r"(arrived) : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
                     " selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(arrived) : "memory");
    out[threadIdx.x] = tile[threadIdx.x];
}
"""


def main() -> None:
    driver.init()
    program = nvrtc.Program(SOURCE, "tma.cu")
    program.compile(
        ["-arch=sm_{}{}".format(*driver.device_compute_capability(0)), f"-DTILE={ROWS * COLUMNS}"]
    )

    matrix = np.random.default_rng().random((256, 512), np.float32)
    tile = np.empty((ROWS, COLUMNS), np.float32)
    with driver.Context(None, 0, 0):
        source, out = driver.mem_alloc(matrix.nbytes), driver.mem_alloc(tile.nbytes)
        driver.memcpy_htod(source, matrix)
        # Dimensions go fastest first, and the first has no stride.
        tensor_map = driver.tensor_map_encode_tiled(
            driver.TensorMapDataType.FLOAT32,
            source,
            global_dim=matrix.shape[::-1],
            global_strides=matrix.strides[:1],
            box_dim=(COLUMNS, ROWS),
            element_strides=(1, 1),
        )
        kernel = driver.Module(program.get_cubin()).get_function("copy_tile")
        kernel.declare("TensorMap", "int", "int", "float *")
        kernel.launch_kernel(1, 1, 1, tile.size, 1, 1, kernel_params=(tensor_map, 48, 96, out))
        driver.memcpy_dtoh(tile, out)
    np.testing.assert_array_equal(tile, matrix[48 : 48 + ROWS, 96 : 96 + COLUMNS])
    print(f"the {ROWS} by {COLUMNS} tile matches NumPy")


if __name__ == "__main__":
    main()
