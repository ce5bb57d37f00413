"""Captures a stream's work into a graph, and replays it."""

import numpy as np

from cubind import driver

SOURCE = "__global__ void step(int *x, int by) { x[threadIdx.x] += by * threadIdx.x; }"


def main() -> None:
    step = driver.Kernel.from_source(SOURCE, "step")
    stream, counts, pinned = driver.Stream(), driver.mem_alloc(32), driver.mem_alloc_host(32)
    driver.memset_d32_async(counts, 0, stream=stream)

    with stream.capture() as graph:
        for by in (1, 2):
            step(counts, by, grid=1, block=8)
        driver.memcpy_dtoh_async(pinned, counts)

    replay = graph.instantiate()
    for _ in range(10):
        replay.launch(stream)
    stream.synchronize()
    result = np.asarray(pinned).view(np.int32)
    np.testing.assert_array_equal(result, 30 * np.arange(8))
    print(f"{len(graph.get_nodes())} nodes replayed 10 times: {result}")


if __name__ == "__main__":
    main()
