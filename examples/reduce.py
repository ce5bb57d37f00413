"""All nine cuDNN reductions over PyTorch tensors, compared with PyTorch's own."""

import torch

from cubind import cudnn

Op = cudnn.ReduceTensorOp
EXPECTED = {
    Op.ADD: lambda x: x.sum(1),
    Op.MUL: lambda x: x.prod(1),
    Op.MIN: lambda x: x.amin(1),
    Op.MAX: lambda x: x.amax(1),
    Op.AMAX: lambda x: x.abs().amax(1),
    Op.AVG: lambda x: x.mean(1),
    Op.NORM1: lambda x: x.norm(1, dim=1),
    Op.NORM2: lambda x: x.norm(2, dim=1),
    Op.MUL_NO_ZEROS: lambda x: x.where(x != 0, 1).prod(1),
}


def reduce_rows(
    handle: cudnn.Handle, kind: cudnn.ReduceTensorOp, x: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Each row's result, and for MIN and MAX its column."""
    y, indices = x.new_empty(len(x), 1), None
    compute = cudnn.DataType.DOUBLE if x.dtype == torch.float64 else cudnn.DataType.FLOAT
    wanted = cudnn.ReduceTensorIndices.NO_INDICES
    if kind in (Op.MIN, Op.MAX):
        indices = x.new_empty(len(x), dtype=torch.int32)
        wanted = cudnn.ReduceTensorIndices.FLATTENED_INDICES
    op = cudnn.Reduction(kind, compute, reduce_tensor_indices=wanted)
    xd, yd = cudnn.TensorDescriptor.from_array(x), cudnn.TensorDescriptor.from_array(y)
    handle.reduce_tensor(op, indices, None, 1.0, xd, x, 0.0, yd, y)
    return y[:, 0], indices


def main() -> None:
    with cudnn.Handle() as handle:
        for dtype in (torch.float32, torch.float64, torch.float16):
            x = torch.randn(64, 12, dtype=dtype, device="cuda")
            x[0, 0] = 0
            for kind, expected in EXPECTED.items():
                y, indices = reduce_rows(handle, kind, x)
                torch.testing.assert_close(y, expected(x.double()).to(dtype))
                if indices is not None:
                    torch.testing.assert_close(x.gather(1, indices.long()[:, None])[:, 0], y)
            print(f"{dtype}: {len(EXPECTED)} reductions match PyTorch")


if __name__ == "__main__":
    main()
