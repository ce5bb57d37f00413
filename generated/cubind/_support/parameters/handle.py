"""Handles and descriptors as arguments."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

from ..call import objects
from ..call.base_kinds import Options
from ..call.tables import Apply, Native, Parameter, Term
from ..memory.buffers import Use


class Handle(Parameter):
    is_resource = is_holder = True

    def __init__(
        self,
        cls: type[objects.Object],
        also: type[objects.Object] | None = None,
        *,
        changes: bool = False,
        written: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """If it `changes`, what it describes may be another thing afterwards."""
        super().__init__(**options)
        self.written = written
        self.classes, self.changes = [cls, also] if also else [cls], changes

    def convert(self) -> Term:
        return self.applied(objects.changing if self.changes else objects.handle, *self.classes)

    def uses(self) -> Term:
        return Apply(self.arrays_in, self.name)

    def arrays_in(self, value: Any) -> Iterable[Use]:
        return () if value is None else value._uses(self.name, self.written)

    def native(self) -> Native | None:
        return Native("handle", flags=("changes",) * self.changes) if self.is_plain else None
