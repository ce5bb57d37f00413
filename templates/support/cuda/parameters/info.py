"""Reads the `info` of a solver for a caller who gave none, and raises if the method failed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import c_int32, c_size_t, sizeof
from typing import Any

from ...errors import Error
from ...memory.buffers import Buffer, as_pointer
from ..driver import ensure_context, must
from ..memory.staging import temporary
from ..streams.captures import capture_of


def _failure(library: Any, function: str, meaning: str, values: list[int]) -> Exception:
    failed = [position for position, value in enumerate(values) if value]
    value, where = values[failed[0]], ""
    if len(values) > 1:
        where = f" for entry {failed[0]} of the batch"
        where += f", and {len(failed) - 1} more" * (len(failed) > 1)
    why = f"its parameter {-value} is wrong" if value < 0 else meaning.replace("{}", str(value))
    return getattr(library, "Error", Error)(f"{function} failed{where}: {why}", None, function)


@contextmanager
def _read_back(handle: Any, name: str, count: int, *blame: Any) -> Iterator[Buffer]:
    ensure_context()
    if (stream := handle._stream()) and capture_of(stream):
        raise RuntimeError(f"a captured call cannot wait to read {name}; give an array for it")
    values = (c_int32 * max(count, 1))()
    with temporary(sizeof(values), stream) as room:
        yield room
        must("cuMemcpyAsync", values, room, c_size_t(sizeof(values)), as_pointer(stream))
    must("cuStreamSynchronize", as_pointer(stream))
    if any(values):
        library, function, meaning = blame
        raise _failure(library, function, meaning, values[:])


def reported(
    found: Buffer | None, handle: Any, name: str, nbytes: int, *blame: Any
) -> AbstractContextManager[Buffer]:
    """`blame` is the library, the function's name, and what a positive value means."""
    count = nbytes // sizeof(c_int32)
    return nullcontext(found) if found else _read_back(handle, name, count, *blame)
