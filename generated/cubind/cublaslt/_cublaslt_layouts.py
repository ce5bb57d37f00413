"""What a cuBLASLt matrix layout says of its buffer."""

from typing import Any

from .. import Object
from .._support.call import batched, itemsize, setting, strided
from ._functions import _package as cublaslt


def _read(layout: Any) -> dict[str, Any]:
    names = dict(cublaslt.MatrixLayoutAttribute.__members__)
    if divmod(cublaslt.get_version() // 100, 100) < (12, 9):
        names.pop("BATCH_MODE", None)
    return {name: layout.get_attribute(attribute) for name, attribute in names.items()}


class MatrixLayoutBase(Object):
    def _values(self) -> dict[str, Any]:
        return setting(_read, self)

    def _describe(self) -> tuple[str | None, int]:
        value = self._values()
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
        whole = batched(one, value["BATCH_COUNT"], value["STRIDED_BATCH_OFFSET"])
        return element, whole * itemsize(element)
