"""Spares what lies between a matrix's columns from the routines that overwrite it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .._support.cuda.memory import staging
from .._support.gpu import Queuing
from .._support.memory.buffers import Buffer


@contextmanager
def _copied(found: Buffer, width: int, columns: int, pitch: int, stream: int) -> Iterator[Buffer]:
    with staging.temporary(columns * pitch, stream) as other:
        staging.copy(other.address, found.address, width, stream, columns, pitch)
        yield other
        staging.copy(found.address, other.address, width, stream, columns, pitch)


class HandleBase(Queuing):
    _has_repeatable_checks = True

    def _stage(self, found: Buffer, nbytes: Any, *others: Any) -> Any:
        """`others` are the matrix's rows, columns and leading dimension."""
        rows, columns, step = map(int, others)
        if not nbytes or step <= rows:
            return None
        itemsize = nbytes // ((columns - 1) * step + rows)
        return partial(_copied, found, rows * itemsize, columns, step * itemsize)
