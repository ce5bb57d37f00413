"""Memory that a call allocates, or lends."""

from __future__ import annotations

from typing import Any

from ...call import results
from ...call.tables import Apply, Term
from ..context import settle
from ..memory.allocations import DeviceMemory, _Allocation


class Allocation(results.Reader):
    """Memory that the call gives. It is borrowed unless it has a `release`."""

    def __init__(
        self,
        cls: type[_Allocation],
        release: Any = None,
        *,
        nbytes: str | None = None,
        stream: str | None = None,
        within: str | None = None,
        **options: bool,
    ) -> None:
        """It is freed on the `stream`."""
        self.made = (
            results.Owned(cls, release, within=within, **options)
            if release
            else results.Borrowed(cls, within=within)
        )
        self.claim, self.nbytes, self.stream = self.made.claim, nbytes, stream
        self.needs_context = self.made.needs_context

    def read(self, raw: Term, claim: str) -> Term:
        made = self.made.read(raw, claim)
        made = Apply(_Allocation._sized, made, self.nbytes) if self.nbytes else made
        return Apply(DeviceMemory._freed_in_order, made, self.stream) if self.stream else made

    def undo(self) -> Term:
        """So that a second try may find room."""
        return Apply(settle) if self.claim else None
