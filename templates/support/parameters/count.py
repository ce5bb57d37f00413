"""The count of a copy or a fill."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..call.shapes import check_pattern, compare_sides
from ..call.tables import Native, Parameter, Term
from ..memory.buffers import Buffer
from ..memory.codecs import integer
from .array import too_small, whole_size


def extent(
    count: int | None, name: str, unit: int, touches: bool, buffers: dict[str, Buffer | None]
) -> int:
    """The count of a copy or fill: checked if given, else that of the last buffer of known size."""
    given: dict[str, Any] = buffers
    if None in buffers.values():
        given = {key: found for key, found in buffers.items() if found is not None}
    if count is None:
        last, size = "", 0
        for key, found in given.items():
            if found.nbytes is not None:
                last, size = key, whole_size(found, key)
        if given and not last:
            raise TypeError(f"{name} is needed, because an address has no size")
        count, rest = divmod(size, unit)
        if rest:
            raise ValueError(f"the size of {last} is not a multiple of {unit} bytes")
    count = integer(count, name, -(1 << 63), (1 << 64) - 1)
    for key, found in given.items():
        found.needed = count * unit
        if found.nbytes is not None and found.nbytes < count * unit:
            raise too_small(found, key, count * unit)
        if touches and not found.dense:
            check_pattern(found, key, count * unit)
    compare_sides(given)
    return count


class Count(Parameter):
    """That of a copy or a fill, in units of `unit` bytes. The `buffers` bound it."""

    def __init__(self, kind: Parameter, *bounds: str, unit: str = "1", touches: bool = True):
        super().__init__()
        self.kind, self.bounds, self.unit, self.touches = kind, bounds, unit, touches
        self.replaces = kind.replaces

    def named(self, name: str) -> None:
        self.name = self.kind.name = name
        sides = {each: f"_{each}" for each in self.bounds}
        self.becomes = self.applied(extent, self.unit, self.touches, sides)

    def convert(self) -> Term:
        return self.kind.convert()

    def argument(self) -> Term:
        return self.kind.argument()

    def native(self) -> Native | None:
        inner = self.kind.native()
        return Native("count", inner.letter) if inner and inner.step == "number" else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return eval(self.unit, scope["__names"], scope)
