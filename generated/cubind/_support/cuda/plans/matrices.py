"""An array as matrices, each in rows or in columns that lie a leading dimension apart."""

from __future__ import annotations

from math import prod
from typing import NamedTuple, Self

from .expected import Expected, long_axes


def batch_of(array: Expected, rank: int = 2) -> tuple[int, int]:
    """The count and the stride of all but the last `rank` axes, taken as one."""
    axes = long_axes(array.shape[:-rank], array.strides[:-rank])
    if any(outer != n * step for (_, outer), (n, step) in zip(axes, axes[1:], strict=False)):
        shown = f"shape {array.shape} and strides {array.strides}"
        raise ValueError(f"{array.name} has {shown}, so no one stride leads through its batch")
    return prod(array.shape[:-rank]), axes[-1][1] if axes else 0


class Matrices(NamedTuple):
    rows: int
    columns: int
    is_row_major: bool
    step: int  # the leading dimension

    @classmethod
    def of(cls, array: Expected, is_row_major: bool = True) -> Self:
        """`is_row_major` decides for a single row or column, which may be either."""
        if len(array.shape) < 2:
            raise ValueError(f"{array.name} must be a matrix, but has shape {array.shape}")
        (rows, columns), (down, across) = array.shape[-2:], array.strides[-2:]
        ways = (columns, across, rows, down), (rows, down, columns, across)
        for choice in (is_row_major, not is_row_major):
            run, unit, count, step = ways[not choice]
            if (run == 1 or unit == 1) and (count == 1 or step >= run):
                return cls(rows, columns, choice, run if count == 1 else step)
        shown = f"shape {array.shape} and strides {array.strides}"
        raise ValueError(f"{array.name} has {shown}, so is neither row-major nor column-major")
