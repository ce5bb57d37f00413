"""What the kinds in `parameters` are built on, and those that only the run time itself gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ..memory.buffers import as_pointer
from .tables import Apply, Native, Parameter, Table, Term

IF_EMPTY = "False"  # as `optional`: None will do only for a buffer of which no bytes are needed


class Options(TypedDict, total=False):
    """Those of every kind. `Parameter` explains them."""

    value: str
    becomes: str
    optional: bool | str
    measured: bool


class Passed(Parameter):
    """A `value` that needs no conversion."""

    replaces = True

    def convert(self) -> Term:
        return None

    def native(self) -> Native | None:
        return Native("known") if self.value == "None" else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return 0


class Word(Parameter):
    """An address or a number that the run time itself gives, and has checked."""

    replaces = True

    def convert(self) -> Term:
        return None

    def argument(self) -> Term:
        return Apply(as_pointer, self.name)

    def native(self) -> Native | None:
        return Native("number", "Q")


def words(*names: str) -> Table:
    return Table(**{name: Word() for name in names})


class Simple(Parameter):
    _convert: Callable[..., Any]

    def convert(self) -> Term:
        return self.applied(type(self)._convert)
