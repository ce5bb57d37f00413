"""Captures a stream's work into a graph, and replays it."""

import numpy as np

from cubind import driver, nvrtc

SOURCE = 'extern "C" __global__ void step(int *x, int by) { x[threadIdx.x] += by * threadIdx.x; }'


def main() -> None:
    driver.init()
    program = nvrtc.Program(SOURCE)
    program.compile(["-arch=sm_{}{}".format(*driver.device_compute_capability(0))])
    with driver.Context(None, 0, 0):
        step = driver.Module(program.get_cubin()).get_function("step").declare("int *", "int")
        stream, counts, pinned = driver.Stream(), driver.mem_alloc(32), driver.mem_alloc_host(32)
        driver.memset_d32_async(counts, 0, stream=stream)

        stream.begin_capture()
        for by in (1, 2):
            step.launch_kernel(1, 1, 1, 8, 1, 1, stream=stream, kernel_params=(counts, by))
        driver.memcpy_dtoh_async(pinned, counts, stream=stream)
        graph = stream.end_capture()

        replay = graph.instantiate()
        for _ in range(10):
            replay.launch(stream)
        stream.synchronize()
        result = np.asarray(pinned).view(np.int32).copy()
        print(f"{len(graph.get_nodes())} nodes replayed 10 times: {result}")
    np.testing.assert_array_equal(result, 30 * np.arange(8))


if __name__ == "__main__":
    main()
