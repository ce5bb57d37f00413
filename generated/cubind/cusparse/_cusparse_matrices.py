"""Takes other libraries' sparse matrices apart, into the arrays that cuSPARSE describes."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from .._support import gpu
from .._support.errors import wrong_type
from .._support.interop.arrays import is_tensor

_FORMATS = "csr", "csc", "coo", "bsr"


class Parts(NamedTuple):
    format: str
    rows: int
    columns: int
    first: Any  # offsets; for COO, the rows
    second: Any  # indices; for COO, the columns
    values: Any
    nnz: int  # its values or blocks, in one matrix
    batch: int = 1
    block: tuple[int, int] = (1, 1)
    has_rows_first: bool = True  # within a block


def _unsupported(layout: str, remedy: str) -> ValueError:
    return ValueError(f"cuSPARSE takes CSR, CSC, COO and BSR matrices, not {layout}; use {remedy}")


def _torch_indices(matrix: Any, layout: str) -> tuple[Any, Any]:
    if layout == "csc":
        return matrix.ccol_indices(), matrix.row_indices()
    if layout != "coo":
        return matrix.crow_indices(), matrix.col_indices()
    if not matrix.is_coalesced():
        raise ValueError("the matrix may have repeated or unsorted indices; give matrix.coalesce()")
    return matrix.indices()[0], matrix.indices()[1]


def _of_torch(matrix: Any) -> Parts:
    layout = str(matrix.layout).removeprefix("torch.").removeprefix("sparse_")
    if layout not in _FORMATS:
        raise _unsupported(layout, "to_sparse_csr(), or DnMatDescr for a dense one")
    *batch, rows, columns = (0, 0) if matrix.ndim < 2 else matrix.shape
    if matrix.sparse_dim() != 2 or matrix.dense_dim():
        raise ValueError("the matrix must have two sparse dimensions, and no dense one")
    if prod(batch) != 1 and (layout == "csc" or not prod(batch)):
        raise ValueError("a batch must be CSR or BSR, and not be empty; use to_sparse_csr()")
    first, second = (each.contiguous() for each in _torch_indices(matrix, layout))
    values, block, has_rows_first = matrix.values(), (1, 1), True
    if layout == "bsr":
        block, has_rows_first = tuple(values.shape[-2:]), values.is_contiguous()
        values = values if has_rows_first else values.transpose(-2, -1)
    if not values.is_contiguous():
        raise ValueError("the matrix's values are not contiguous; make it of a contiguous copy")
    count, (first, second, values) = second.shape[-1], (e.view(-1) for e in (first, second, values))
    return Parts(
        layout, rows, columns, first, second, values, count, prod(batch), block, has_rows_first
    )


def _of_cupy(matrix: Any) -> Parts:
    if matrix.format not in _FORMATS:
        raise _unsupported(matrix.format, "tocsr()")
    gpu.device(matrix.data, "the matrix")
    matrix.sum_duplicates()  # in place, which also sorts it, as CuPy does before its own products
    is_coo = matrix.format == "coo"
    first, second = (matrix.row, matrix.col) if is_coo else (matrix.indptr, matrix.indices)
    (rows, columns), block = matrix.shape, getattr(matrix, "blocksize", (1, 1))
    return Parts(matrix.format, rows, columns, first, second, matrix.data, second.size, 1, block)


def parts_of(matrix: Any) -> Parts:
    if is_tensor(matrix):
        return _of_torch(matrix)
    if not hasattr(matrix, "format") or not hasattr(matrix, "tocsr"):
        raise wrong_type("matrix", "a sparse matrix of PyTorch or CuPy", matrix)
    return _of_cupy(matrix)
