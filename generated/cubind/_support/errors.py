"""The exceptions that all generated libraries share."""

from __future__ import annotations


class Error(Exception):
    """A library call failed, or could not be made."""

    status: int | None
    """What the C function returned; None if it was never called."""
    function: str | None
    """The C function's name."""

    def __init__(self, message: str, status: int | None = None, function: str | None = None):
        super().__init__(message)
        self.status = status
        self.function = function


class LibraryError(Error):
    """A shared library is missing, is of another major version, or lacks a function."""


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    found = "None" if value is None else type(value).__name__
    return TypeError(f"{name} must be {expected}, not {found}")
