"""The exception for a call that has failed."""

import contextlib
import functools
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


@functools.cache
def _also(cls: Any, other: Any) -> Any:
    def reduce(error: Any) -> tuple[Any, ...]:
        return cls._cubind_unpickle, (str(error), error.status, error.function, error.errno)

    namespace = {"__module__": cls.__module__, "__str__": Exception.__str__, "__reduce__": reduce}
    return type(cls.__name__, (cls, other), namespace)


def _with_errno(cls: type[E], message: str, status: Any, function: str, errno: int) -> E:
    """The pickles of 0.2 look for it here."""
    bases: tuple[Any, Any] = cls, type(OSError(errno, ""))
    error = _also(*bases)(message, status, function)
    error.errno, error.strerror = errno, os.strerror(errno)
    return error  # type: ignore[no-any-return]


def failure(
    cls: type[E], function: str, status: Any, remarks: Iterable[Callable[[], object]], errno: int
) -> E:
    """With an `errno`, it is also the OSError that Python has for that."""
    if not 0 < errno < 1 << 31:
        return cls(_describe(function, status, remarks), status, function)
    message = _describe(function, status, [*remarks, lambda: os.strerror(errno)])
    return _with_errno(cls, message, status, function, errno)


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
        message = f"{function} gave {count}, which is no count for its room of {len(array)}"
        raise Error(message, count, function)
    return count
