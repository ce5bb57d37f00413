"""The exceptions that all generated libraries share, and the wording of wrong types."""

from __future__ import annotations

import os
import sys

from . import PACKAGE, SERVED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self


class Error(Exception):
    """A library call failed, or could not be made."""

    __module__ = PACKAGE

    status: int | None
    """What the C function returned; None if it was never called, or failed only on the device."""
    function: str | None
    """The C function's name."""

    def __init__(self, message: str, status: int | None = None, function: str | None = None):
        super().__init__(message)
        self.status = status
        self.function = function

    @classmethod
    def _cubind_with_errno(cls, message: str, status: Any, function: str, errno: int) -> Self:
        """One that is also the OSError that Python has for `errno`. Stored pickles name this."""
        if (both := _ALSO.get(bases := (cls, type(OSError(errno, ""))))) is None:
            both = _ALSO.setdefault(bases, _also(*bases))
        error = both(message, status, function)
        error.errno, error.strerror = errno, os.strerror(errno)
        return error  # type: ignore[no-any-return]


_ALSO: dict[tuple[type, type], Any] = {}


def _also(cls: Any, other: Any) -> Any:
    def reduce(error: Any) -> tuple[Any, ...]:
        return cls._cubind_with_errno, (str(error), error.status, error.function, error.errno)

    namespace = {"__module__": cls.__module__, "__str__": Exception.__str__, "__reduce__": reduce}
    return type(cls.__name__, (cls, other), namespace)


class LibraryError(Error):
    """A shared library is missing, is of another major version, or lacks a function or a field."""

    __module__ = PACKAGE


def warn(message: str, category: type[Warning]) -> None:
    """At the first line outside the bindings."""
    import warnings  # which a program that never warns need not load

    frame, level = sys._getframe(), 1
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(tuple(SERVED)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    found = "None" if value is None else type(value).__name__
    return TypeError(f"{name} must be {expected}, not {found}")


def tell_apart(wanted: type, found: type) -> tuple[str, str]:
    """The names of two classes, with their modules if they would read the same."""
    if wanted.__name__ == found.__name__:
        return full_name(wanted), full_name(found)
    return wanted.__name__, "None" if found is type(None) else found.__name__


def wrong_class(name: str, wanted: type, found: type, others: str = "") -> TypeError:
    """`others` is what else would do, as in " or an int"."""
    ours, theirs = tell_apart(wanted, found)
    return TypeError(f"{name} must be a {ours}{others}, not {theirs}")
