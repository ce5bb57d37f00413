"""One value behind a pointer, on the host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Unpack

from ..call.base_kinds import Options
from ..call.tables import Apply, Native, Parameter, Term, When, storage_recipe
from ..memory.codecs import Codec
from . import sequence


class Cell(Parameter):
    """One value behind a pointer. If it is `returned`, that is as C has left it."""

    def __init__(self, codec: Codec, *, returned: bool = False, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.codec, self.is_returned = codec, returned

    def convert(self) -> Term:
        return self.applied(sequence.cell, self.codec)

    def measuring(self) -> Term:
        return Apply(sequence.empty, self.codec, 1) if self.measured else self.argument()

    def result(self) -> Term:
        return When(self.converted, f"{self.converted}[0]") if self.is_returned else None

    def native(self) -> Native | None:
        return None if self.measured else Native("storage")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return storage_recipe(conversion, scope[self.converted])
