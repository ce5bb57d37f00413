"""Builds a CUTLASS GEMM kernel's `Params` in Python, and launches it on PyTorch tensors.

First, in this folder: cubindgen generate gemm.toml --name bindings -o .
"""

from typing import Any

from bindings import gemm


def multiply(kernels: gemm.Kernels, a: Any, b: Any, d: Any) -> None:
    """d = a @ b, for contiguous float32 matrices."""
    (m, k), (_, n), launch = a.shape, b.shape, gemm.Launch
    tiles = -(-m // launch.tile_m), -(-n // launch.tile_n), 1
    ref_a, ref_b, ref_d = (gemm.TensorRef(x, gemm.RowMajor(x.shape[1])) for x in (a, b, d))
    params = gemm.Params((m, n, k), tiles, ref_a, ref_b, ref_d, ref_d, gemm.Scaling(1.0, 0.0))
    kernels.gemm(params, grid=tiles, block=launch.threads, shared_memory=launch.shared_bytes)


def main() -> None:
    import torch

    a, b = torch.randn(300, 77, device="cuda"), torch.randn(77, 200, device="cuda")
    d = torch.empty(300, 200, device="cuda")
    with gemm.Kernels.from_source('#include "gemm.cuh"') as kernels:
        multiply(kernels, a, b, d)
        torch.testing.assert_close(d, a @ b, atol=1e-4, rtol=1e-4)
    print("matches a @ b")


if __name__ == "__main__":
    main()
