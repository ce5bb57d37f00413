"""Copies one tile of a matrix with the Tensor Memory Accelerator. Needs Hopper or later."""

import numpy as np

from cubind import driver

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
    kernel = driver.Kernel.from_source(SOURCE, "copy_tile", [f"-DTILE={ROWS * COLUMNS}"])
    matrix = np.random.default_rng().random((256, 512), np.float32)
    tile = np.empty((ROWS, COLUMNS), np.float32)
    source = driver.mem_alloc(matrix.nbytes).view("float32", matrix.shape)
    out = driver.mem_alloc(tile.nbytes)
    driver.memcpy_htod(source, matrix)
    kernel(
        driver.TensorMap.from_array(source, box=tile.shape), 48, 96, out, grid=1, block=tile.size
    )
    driver.memcpy_dtoh(tile, out)
    np.testing.assert_array_equal(tile, matrix[48 : 48 + ROWS, 96 : 96 + COLUMNS])
    print(f"the {ROWS} by {COLUMNS} tile matches NumPy")


if __name__ == "__main__":
    main()
