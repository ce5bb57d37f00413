"""What a cuBLASLt matrix layout says of its buffer, and layouts for existing arrays."""

from __future__ import annotations

from typing import Any, Self

from .. import Object
from .._support.cuda.plans.expected import Expected
from .._support.cuda.plans.matrices import Matrices, batch_of
from .._support.gpu import DeviceArray
from .._support.hints import HostBuffer
from .._support.parameters.api import batched, itemsize, setting, strided
from ._functions import _package as cublaslt


def _read(layout: Any) -> dict[str, Any]:
    names = "TYPE ORDER ROWS COLS LD BATCH_COUNT STRIDED_BATCH_OFFSET PLANE_OFFSET".split()
    known = cublaslt.MatrixLayoutAttribute.__members__
    if "BATCH_MODE" in known and divmod(cublaslt.get_version() // 100, 100) >= (12, 9):
        names.append("BATCH_MODE")
    return {name: layout.get_attribute(known[name]) for name in names}


def data_type_of(array: Expected) -> cublaslt.DataType:
    for data_type, element in cublaslt._DTYPE.items():
        if element == array.element:
            return cublaslt.DataType(data_type)  # type: ignore[arg-type]
    raise ValueError(f"cuBLASLt has no data type for the {array.element} elements of {array.name}")


class MatrixLayoutBase(Object):
    @classmethod
    def from_array(cls, array: DeviceArray | HostBuffer) -> Self:
        """Describe a matrix as it is indexed, in `ROW` or `COL` order. Further axes are a batch."""
        make: Any = cls
        found = Expected.like(array, "array")
        (rows, columns, is_row_major, step), (count, apart) = Matrices.of(found), batch_of(found)
        order = cublaslt.Order.ROW if is_row_major else cublaslt.Order.COL
        more = {"order": order, "batch_count": count, "strided_batch_offset": apart}
        return make(data_type_of(found), rows, columns, step, **more)  # type: ignore[no-any-return]

    def _values(self) -> dict[str, Any]:
        return setting(_read, self)

    @property
    def is_grouped(self) -> bool:
        return getattr(self._values().get("BATCH_MODE"), "name", "") == "GROUPED"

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
