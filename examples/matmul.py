"""One matrix product through cuBLAS and through cuBLASLt, on a PyTorch stream."""

import torch

from cubind import cublas, cublaslt


def with_cublas(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    c, plain = a.new_empty(m, n), cublas.Operation.N
    with cublas.Handle() as handle:
        handle.set_stream(torch.cuda.current_stream())
        # cuBLAS is column-major, and so sees each matrix transposed: C' = B' A'.
        handle.sgemm(plain, plain, n, m, k, 1.0, b, n, a, k, 0.0, c, n)
    return c


def with_cublaslt(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    c, f32 = a.new_empty(len(a), b.shape[1]), cublaslt.DataType.R_32F
    layouts = ad, bd, cd = [cublaslt.MatrixLayout(f32, *x.shape, x.stride(0)) for x in (a, b, c)]
    for layout in layouts:
        layout.set_attribute(cublaslt.MatrixLayoutAttribute.ORDER, cublaslt.Order.ROW)
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, f32)
    with cublaslt.Handle() as handle:
        best = handle.matmul_algo_get_heuristic(op, ad, bd, cd, cd, cublaslt.MatmulPreference())[0]
        stream = torch.cuda.current_stream()
        handle.matmul(op, 1.0, a, ad, b, bd, 0.0, c, cd, c, cd, best.algo, stream=stream)
    return c


def main() -> None:
    with torch.cuda.stream(torch.cuda.Stream()):
        a, b = torch.randn(128, 64, device="cuda"), torch.randn(64, 96, device="cuda")
        for multiply in (with_cublas, with_cublaslt):
            torch.testing.assert_close(multiply(a, b), a @ b, rtol=1e-4, atol=1e-4)
            print(f"{multiply.__name__} matches PyTorch")


if __name__ == "__main__":
    main()
