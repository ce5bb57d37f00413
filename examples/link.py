"""Two pieces of LTO code, compiled apart, linked by nvJitLink and launched."""

import numpy as np

from cubind import driver, nvjitlink, nvrtc

PIECES = {
    "map.cu": """
        __device__ float f(float);
        extern "C" __global__ void map(float *x) { x[threadIdx.x] = f(x[threadIdx.x]); }
    """,
    "f.cu": "__device__ float f(float x) { return x * x + 1; }",
}


def main() -> None:
    architecture = "-arch=sm_{}{}".format(*driver.device_compute_capability(0))
    with nvjitlink.Handle(["-lto", architecture]) as linker:
        for name, source in PIECES.items():
            with nvrtc.Program(source, name) as program:
                program.compile(["-dlto", "-rdc=true", architecture])
                linker.add_data(nvjitlink.InputType.LTOIR, program.get_ltoir(), name)
        linker.complete()
        kernel = driver.Library(linker.get_linked_cubin()).get_kernel("map")

    x = np.arange(32, dtype=np.float32)
    with driver.mem_alloc(x.nbytes) as memory:
        driver.memcpy_htod(memory, x)
        kernel(memory, grid=1, block=32)
        driver.memcpy_dtoh(x, memory)
    assert np.array_equal(x, np.arange(32) ** 2 + 1)
    print("the linked kernel called the other piece's function")


if __name__ == "__main__":
    main()
