"""Scratch records that end with a `with` block."""

from __future__ import annotations

from _thread import get_ident

from .. import PACKAGE, hints
from . import blocks
from .records import zeroed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self, overload

    from .arrays import Array


class MemoryStack:
    """A frame of scratch memory for one thread. Frames nest.

    What it allocates stays valid until the frame ends, whether or not anything refers to it,
    and raises ValueError if touched afterwards.
    """

    __module__ = PACKAGE

    def __init__(self) -> None:
        self._frames: dict[int, list[list[Any]]] = {}

    def __enter__(self) -> Self:
        self._frames.setdefault(get_ident(), []).append([])
        return self

    def __exit__(self, *exception: object) -> None:
        frames = self._frames[get_ident()]
        for value in frames.pop():
            blocks.release(value)
        if not frames:
            del self._frames[get_ident()]

    if TYPE_CHECKING:

        @overload
        def calloc(self, cls: type[hints.R], n: None = None) -> hints.R: ...
        @overload
        def calloc(self, cls: type[hints.R], n: int) -> Array[hints.R]: ...

    def calloc(self, cls: type[hints.R], n: int | None = None) -> hints.Any:
        """One zeroed record, or an array of `n`."""
        if (frames := self._frames.get(get_ident())) is None:
            raise ValueError("this thread is not inside a `with` block of this MemoryStack")
        frames[-1].append(zeroed(cls, n))
        return frames[-1][-1]

    malloc = calloc
