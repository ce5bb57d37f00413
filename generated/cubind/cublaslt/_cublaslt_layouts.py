"""What a cuBLASLt matrix layout says of its buffer."""

from __future__ import annotations

from .._support.memory import itemsize, strided
from .._support.objects import Object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class MatrixLayoutBase(Object):
    def _describe(self: Any) -> tuple[str | None, int]:
        from . import _DTYPE, _types

        names = _types.MatrixLayoutAttribute.__members__
        value = {name: self.get_attribute(attribute) for name, attribute in names.items()}
        if value.get("BATCH_MODE"):  # the buffer holds addresses
            return None, 8 * value["BATCH_COUNT"]
        if value["PLANE_OFFSET"]:  # complex numbers as two real arrays
            return None, 0
        element, order = _DTYPE.get(value["TYPE"]), value["ORDER"].name
        if order not in ("COL", "ROW"):  # tiled, with padding that depends on the tile
            return element, 0
        run, count = (value["ROWS"], value["COLS"])[:: 1 if order == "COL" else -1]
        one = strided(run, count, value["LD"])
        whole = strided(one, value["BATCH_COUNT"], value["STRIDED_BATCH_OFFSET"])
        return element, whole * itemsize(element)
