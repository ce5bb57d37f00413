"""Checks a descriptor's arrays anew once its pointers, its batch or its count of values change."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any, Self, TypeAlias

from .. import Object
from .._support import call, gpu
from .._support.gpu.expected import Expected
from .._support.gpu.matrices import Matrices, batch_of
from ._functions import _package as cusparse

Need: TypeAlias = tuple[str, str | None, int]  # an array's name, its element type, its least length


def _value_type(array: Expected) -> cusparse.DataType:
    for data_type, element in cusparse._DTYPE.items():
        if element == array.element:
            return cusparse.DataType(data_type)  # type: ignore[arg-type]
    raise ValueError(f"cuSPARSE has no data type for {array.element} elements")


def _verify(descriptor: _Checked) -> None:
    given: Any = descriptor._resource.remembered
    for name, element, length in descriptor._needs():
        label, nbytes = f"{name} of the {type(descriptor).__name__}", length * call.itemsize(
            element
        )
        if given.get(name, ...) is None and length:
            raise ValueError(f"{label} is None, but must have {int(length)} elements")
        # One that is closed lives on for this descriptor, but no longer tells its size.
        if given.get(name) is not None and not getattr(given[name], "closed", False):
            gpu.device(given[name], label, element, nbytes)


class _Checked(Object):
    def _needs(self) -> Iterator[Need]:
        raise NotImplementedError

    def _check(self, *others: Any) -> None:
        call.setting(_verify, self)


class DnVecBase(_Checked):
    @classmethod
    def from_array(cls, array: gpu.DeviceArray) -> Self:
        """Of a contiguous array, which it keeps."""
        make: Any = cls
        found = Expected.like(array, "array")
        return make(prod(found.shape), array, _value_type(found))  # type: ignore[no-any-return]

    def _needs(self: Any) -> Iterator[Need]:
        size, _, value_type = cusparse.const_dn_vec_get(self)
        yield "values", cusparse._DTYPE.get(value_type), size


class DnMatBase(_Checked):
    @classmethod
    def from_array(cls, array: gpu.DeviceArray) -> Self:
        """Of a row-major or column-major matrix, which it keeps. Further axes are a batch."""
        make: Any = cls
        found = Expected.like(array, "array")
        (rows, columns, is_row_major, step), batch = Matrices.of(found), batch_of(found)
        order = cusparse.Order.ROW if is_row_major else cusparse.Order.COL
        made = make(rows, columns, step, array, _value_type(found), order)
        if batch[0] > 1:
            made.set_strided_batch(*batch)
        return made  # type: ignore[no-any-return]

    def _needs(self: Any) -> Iterator[Need]:
        rows, columns, step, _, value_type, order = cusparse.const_dn_mat_get(self)
        one = call.strided(
            *(columns, rows) if order == cusparse.Order.ROW else (rows, columns), step
        )
        yield "values", cusparse._DTYPE.get(value_type), call.batched(
            one, *self.get_strided_batch()
        )


class SpVecBase(_Checked):
    def _needs(self: Any) -> Iterator[Need]:
        _, nnz, _, _, _, _, value_type = cusparse.const_sp_vec_get(self)
        yield "values", cusparse._DTYPE.get(value_type), nnz


class SpMatBase(_Checked):
    def _lengths(self: Any, made: dict[str, Any]) -> dict[str, int]:
        rows, columns, nnz = self.get_size()
        match self.get_format().name:
            case "CSR":
                return {"row_offsets": rows + 1, "col_indices": nnz, "values": nnz}
            case "CSC":
                return {"col_offsets": columns + 1, "row_indices": nnz, "values": nnz}
            case "COO":
                return {"row_indices": nnz, "col_indices": nnz, "values": nnz}
            case "BSR":
                blocks, area = made["bnnz"], prod(v for k, v in made.items() if "_block_" in k)
                return {
                    "row_offsets": made["brows"] + 1,
                    "col_indices": blocks,
                    "values": blocks * area,
                }
            case "BLOCKED_ELL":
                return {"values": rows * made["ell_cols"]}
        return {"values": made["sell_values_size"]}

    def _needs(self) -> Iterator[Need]:
        made: Any = self._resource.remembered
        if "value_type" not in made:  # it is borrowed
            return
        for name, length in self._lengths(made).items():
            if name == "values":
                element, own = cusparse._DTYPE.get(made["value_type"]), ("values", "columns_values")
            elif name.endswith("offsets"):
                element, own = cusparse._INDEX.get(made["offsets_type"]), ("offsets", "offsets")
            else:
                element, own = cusparse._INDEX.get(made["index_type"]), (
                    "columns",
                    "columns_values",
                )
            strides = (made.get(f"{each}_batch_stride") for each in own)
            step = next(filter(None, strides), made.get("batch_stride", 0))
            yield name, element, call.batched(length, made.get("batch_count", 1), step)


class SpMMOpBase(Object):
    @property
    def workspace_size(self) -> int:
        """In bytes, or 0 for a borrowed plan, whose need is not known."""
        made: Any = self._resource.remembered
        return int(made.get("workspace_size", 0))

    def _check(self, *others: Any) -> None:
        """The plan reads its descriptors at each run, so it runs with the arrays they have now."""
        for name, matrix in self._resource.remembered.items():
            if isinstance(matrix, _Checked):
                call.share(self, (name, "arrays"), matrix)
                matrix._check()  # which raises for one that was changed and then closed
