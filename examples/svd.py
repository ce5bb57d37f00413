"""A singular value decomposition by cuSOLVER's Jacobi method."""

import torch

from cubind import cusolver


def svd(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """u, s and v, for which the matrix is `u * s @ v.T`. cuSOLVER's matrices are column-major."""
    (m, n), rank = matrix.shape, min(matrix.shape)
    a, s = matrix.new_empty(n, m).T.copy_(matrix), matrix.new_empty(rank)
    u, v = matrix.new_empty(rank, m).T, matrix.new_empty(rank, n).T
    vectors = cusolver.EigMode.VECTOR
    with cusolver.Handle() as handle, cusolver.GesvdjInfo() as settings:
        # With no workspace and no `info`, it allocates the one, and raises if the other says so.
        handle.dgesvdj(vectors, True, m, n, a, m, s, u, m, v, n, None, None, settings)
    return u, s, v


def main() -> None:
    matrix = torch.randn(60, 40, dtype=torch.float64, device="cuda")
    u, s, v = svd(matrix)
    torch.testing.assert_close(u * s @ v.T, matrix)
    torch.testing.assert_close(s.cpu(), torch.linalg.svdvals(matrix.cpu()))
    print(f"the singular values run from {s[0]:.3f} to {s[-1]:.3f}")


if __name__ == "__main__":
    main()
