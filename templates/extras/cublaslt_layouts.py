"""What a cuBLASLt matrix layout says of its buffer."""

from typing import Any

from .. import Object
from .._support.call import itemsize, strided
from ._functions import _package as cublaslt


class MatrixLayoutBase(Object):
    def _describe(self: Any) -> tuple[str | None, int]:
        names = cublaslt.MatrixLayoutAttribute.__members__
        value = {name: self.get_attribute(attribute) for name, attribute in names.items()}
        if value.get("BATCH_MODE"):  # the buffer holds addresses
            return None, 8 * value["BATCH_COUNT"]
        if value["PLANE_OFFSET"]:  # complex numbers as two real arrays
            return None, 0
        element, order = cublaslt._DTYPE.get(value["TYPE"]), value["ORDER"].name
        if order not in ("COL", "ROW"):  # tiled, with padding that depends on the tile
            return element, 0
        rows, columns = value["ROWS"], value["COLS"]
        run, count = (rows, columns) if order == "COL" else (columns, rows)
        one = strided(run, count, value["LD"])
        whole = strided(one, value["BATCH_COUNT"], value["STRIDED_BATCH_OFFSET"])
        return element, whole * itemsize(element)
