"""NVVM IR, compiled to PTX and launched."""

import numpy as np

from cubind import driver, nvvm

IR = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define void @square(float* %x) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr float, float* %x, i32 %i
  %value = load float, float* %at
  %squared = fmul float %value, %value
  store float %squared, float* %at
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (float*)* @square, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""  # noqa: E501


def compiled(architecture: str) -> bytes:
    with nvvm.Program() as program:
        program.add_module(IR, "square.ll")
        program.compile([f"-arch=compute_{architecture}"])
        return program.get_compiled_result()


def main() -> None:
    ptx = compiled("{}{}".format(*driver.device_compute_capability(0)))
    kernel = driver.Library(ptx).get_kernel("square")

    x = np.arange(32, dtype=np.float32)
    with driver.mem_alloc(x.nbytes) as memory:
        driver.memcpy_htod(memory, x)
        kernel(memory, grid=1, block=32)
        driver.memcpy_dtoh(x, memory)
    assert np.array_equal(x, np.arange(32) ** 2)
    print("the kernel from IR squared each number")


if __name__ == "__main__":
    main()
