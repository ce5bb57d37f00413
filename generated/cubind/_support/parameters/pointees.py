"""What a pointer that C gives is read as: text, or a copy of what is there."""

from __future__ import annotations

from ..call.results import Reader
from ..call.tables import Apply, Later, Term
from ..memory.codecs import Codec
from ..memory.resources import Release
from .sequence import items_at
from .text import bytes_at, freeing, text_at


class Copied(Reader):
    """With no `element`, it is bytes; with no `count`, one element."""

    def __init__(self, element: Codec | None, count: str | None = None) -> None:
        self.element, self.count = element, count

    def read(self, raw: Term, claim: str) -> Term:
        if self.element is None:
            return Apply(bytes_at, raw, self.count)
        found = Apply(items_at, raw, self.element, self.count or 1)
        return found if self.count else Apply(list.pop, found)


class CopiedText(Reader):
    def __init__(self, count: str | None = None, *, width: int = 1) -> None:
        self.count, self.width = count, width

    def read(self, raw: Term, claim: str) -> Term:
        return Apply(text_at, raw, self.count, width=self.width)


class Freed(Reader):
    """A copy, after which C's own is released."""

    def __init__(self, copy: Reader, release: Release) -> None:
        self.copy, self.claim = copy, release

    def read(self, raw: Term, claim: str) -> Term:
        return Apply(freeing, raw, claim, Later(self.copy.read(raw, claim)))
