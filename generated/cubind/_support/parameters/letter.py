"""A `char` that chooses among some letters, as LAPACK's jobs do."""

from __future__ import annotations

from operator import index
from typing import Any, Unpack

from ..call.base_kinds import Options
from ..call.tables import Native, Parameter, Term
from ..errors import wrong_type


def letter(value: Any, name: str, choices: str) -> int:
    if not isinstance(value, str | bytes) and not hasattr(value, "__index__"):
        raise wrong_type(name, "a letter", value)
    codes = [*map(ord, value)] if isinstance(value, str) else value
    codes = codes if isinstance(codes, list | bytes) else [index(value)]
    if len(codes) != 1 or codes[0] not in [*choices.encode()]:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return codes[0]


class Letter(Parameter):
    """Expressions see its code."""

    replaces = True

    def __init__(self, choices: str, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.choices = choices

    def convert(self) -> Term:
        return self.applied(letter, repr(self.choices))

    def native(self) -> Native | None:
        return Native("letter", "b")
