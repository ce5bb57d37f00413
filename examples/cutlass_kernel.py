"""A kernel that takes CUTLASS values by value, as Python built them. Needs nvcc."""

import subprocess
import tempfile
from pathlib import Path

import torch

from cubind import cutlass, driver

SOURCE = """
#include "cutlass.hpp"
using namespace cutlass;
using NHWC = layout::TensorNHWC;
using Pair = ZipTensorRef<TensorRef<float, NHWC>, TensorRef<double, NHWC>>;

// One block to an image and one thread to a channel. A transform swaps height and width.
extern "C" __global__ void copy(Tensor4DCoord extent, Pair pair, matrix_transform_t transform) {
    int n = blockIdx.x, c = threadIdx.x;
    bool swap = transform == matrix_transform_t::Transpose;
    for (int h = 0; h < extent.h(); ++h)
        for (int w = 0; w < extent.w(); ++w)
            pair.second.at({n, swap ? w : h, swap ? h : w, c}) = pair.first.at({n, h, w, c});
}
"""


def compile_kernel() -> driver.Function:
    flags = [f"-I{folder}" for folder in cutlass.include_dirs()]
    flags.append("-arch=sm_{}{}".format(*driver.device_compute_capability(0)))
    with tempfile.TemporaryDirectory() as work:
        Path(work, "k.cu").write_text(SOURCE)
        subprocess.run(["nvcc", "-std=c++17", "-w", "-cubin", *flags, "k.cu"], cwd=work, check=True)
        return driver.Module.from_file(Path(work, "k.cubin")).get_function("copy")


def main() -> None:
    x = torch.randn(2, 5, 7, 8, device="cuda")
    kernel, extent = compile_kernel(), cutlass.Tensor4DCoord(*x.shape)
    Kind = cutlass.MatrixTransform.Kind
    for kind, expected in ((Kind.NonTranspose, x), (Kind.Transpose, x.transpose(1, 2))):
        y = torch.zeros(expected.shape, dtype=torch.float64, device="cuda")
        pair = cutlass.make_zip_tensor_ref(
            cutlass.TensorRefF32NHWC(x, cutlass.TensorNHWC.packed(extent)),
            cutlass.TensorRefF64NHWC(y, cutlass.TensorNHWC.packed(y.shape)),
        )
        transform = cutlass.MatrixTransform(kind)
        kernel.launch_kernel(extent.n, 1, 1, extent.c, 1, 1, 0, None, (extent, pair, transform))
        assert torch.equal(y, expected.double())
        print(f"{transform}: matches PyTorch")


if __name__ == "__main__":
    main()
