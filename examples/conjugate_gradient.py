"""Solves Poisson's equation on a grid by conjugate gradients, with cuSPARSE's product."""

import torch

from cubind import cusparse

DOUBLE = cusparse.DataType.R_64F


def solve(a: cusparse.SpMatDescr, b: torch.Tensor) -> torch.Tensor:
    x, residual, direction, product = torch.zeros_like(b), b.clone(), b.clone(), torch.zeros_like(b)
    source, target = map(cusparse.DnVecDescr.from_array, (direction, product))
    plain, algorithm = cusparse.Operation.NON_TRANSPOSE, cusparse.SpMVAlg.DEFAULT
    problem = plain, 1.0, a, source, 0.0, target, DOUBLE, algorithm
    with cusparse.Handle() as handle:
        while (error := residual @ residual) > 1e-20:
            handle.spmv(*problem)
            step = error / (direction @ product)
            x += step * direction
            residual -= step * product
            direction.mul_(residual @ residual / error).add_(residual)
    return x


def main() -> None:
    eye = torch.eye(16, dtype=torch.float64, device="cuda")
    line = 2 * eye - eye.roll(1, 0).tril() - eye.roll(1, 1).triu()
    a, b = torch.kron(line, eye) + torch.kron(eye, line), torch.randn_like(eye).flatten()
    torch.testing.assert_close(a @ solve(cusparse.SpMatDescr.from_array(a.to_sparse()), b), b)
    print("the solution satisfies the system")


if __name__ == "__main__":
    main()
