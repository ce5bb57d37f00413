"""The exception for a call that has failed."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, TypeVar

from ..errors import Error

E = TypeVar("E", bound=Error)


def _describe(function: str, status: Any, remarks: Iterable[Callable[[], object]]) -> str:
    name = getattr(status, "name", status)
    parts = [f"{function} failed" if status is None else f"{function} failed with {name}"]
    for remark in remarks:
        try:
            text = str(remark() or "").strip()
        except Error:
            continue
        if text and not text.endswith(f"_{name}") and text != parts[-1]:
            parts.append(text)
    return ": ".join(parts)


def _with_errno(cls: type[E], message: str, status: Any, function: str, errno: int) -> E:
    """Where the pickles of 0.2 look."""
    return cls._cubind_with_errno(message, status, function, errno)


def failure(
    cls: type[E], function: str, status: Any, remarks: Iterable[Callable[[], object]], errno: int
) -> E:
    """With an `errno`, it is also the OSError that Python has for that."""
    if not 0 < errno < 1 << 31:
        return cls(_describe(function, status, remarks), status, function)
    message = _describe(function, status, [*remarks, lambda: os.strerror(errno)])
    return cls._cubind_with_errno(message, status, function, errno)


@contextlib.contextmanager
def closing(*made: Any) -> Iterator[None]:
    """For what a call has given though it failed. A failure to close it would hide the first."""
    try:
        yield
    finally:
        for each in filter(None, made):
            with contextlib.suppress(Error):
                each.close()


def filled(count: int, array: Sized, function: str) -> int:
    if not 0 <= count <= len(array):
        message = f"{function} gave {count}, which is no count for its capacity of {len(array)}"
        raise Error(message, count, function)
    return count
