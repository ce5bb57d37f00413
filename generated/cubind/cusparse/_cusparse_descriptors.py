"""Checks a descriptor's arrays anew once its pointers, its batch or its count of values change."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any, Self, TypeAlias

from .. import Object
from .._support import call, gpu
from .._support.cuda.memory import staging
from .._support.cuda.plans.expected import Expected
from .._support.cuda.plans.matrices import Matrices, batch_of
from .._support.memory.buffers import Buffer, Use, writable_buffer
from .._support.memory.resources import Claim
from ._cusparse_indices import Rule, matrix_rules, vector_rules, verify
from ._cusparse_matrices import parts_of
from ._cusparse_workspaces import in_two_steps
from ._functions import _package as cusparse

Need: TypeAlias = tuple[str, str | None, int]  # an array's name, its element type, its least length

_WORKSPACE_ALIGNMENT = 128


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


def _arrays(descriptor: _Checked) -> dict[str, Buffer]:
    """As far as it has them yet."""
    given: Any = descriptor._resource.remembered
    found = {}
    for name, element, length in descriptor._needs():
        if given.get(name) is not None and not getattr(given[name], "closed", False):
            found[name] = gpu.device(given[name], name)
            found[name].needed = length * call.itemsize(element)
    return found


class _Checked(Object):
    _has_repeatable_checks = True

    def _needs(self) -> Iterator[Need]:
        raise NotImplementedError

    def _check(self, *others: Any) -> None:
        call.setting(_verify, self)

    def _uses(self, name: str, written: bool) -> Iterator[Use]:
        """Matrices may share their indices, even with a result."""
        for part, found in call.setting(_arrays, self).items():
            label, is_output = f"{name}[{part}]", written and part == "values"
            yield label, writable_buffer(found, label) if is_output else found, is_output


class _Sparse(_Checked):
    def _rules(self, needs_order: bool) -> list[Rule]:
        raise NotImplementedError

    def _check(self, *others: Any) -> None:
        """`others` may say that the call reads the indices, and then have its handle."""
        super()._check()
        if (use := others[0] if others else None) in ("read", "scatter"):
            passed: Any = self._resource.remembered.setdefault("passed", set())
            if use not in passed and verify(self, self._rules(use == "read"), others[1]):
                passed |= {use, "scatter"}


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


class SpVecBase(_Sparse):
    def _rules(self, needs_order: bool) -> list[Rule]:
        return vector_rules(self)

    def _needs(self: Any) -> Iterator[Need]:
        _, nnz, _, _, _, _, value_type = cusparse.const_sp_vec_get(self)
        yield "values", cusparse._DTYPE.get(value_type), nnz


def _index_type(array: Any, name: str) -> cusparse.IndexType:
    element = gpu.device(array, name).element
    if element not in ("int32", "int64"):
        raise ValueError(f"{name} are {element}, but must be int32 or int64")
    return next(cusparse.IndexType(k) for k, each in cusparse._INDEX.items() if each == element)  # type: ignore[arg-type]


class SpMatBase(_Sparse):
    @classmethod
    def from_array(cls, matrix: Any) -> Self:
        """Of a CSR, CSC, COO or BSR matrix of PyTorch or CuPy, whose arrays it shares and keeps."""
        it = parts_of(matrix)
        indices = [_index_type(each, "the matrix's indices") for each in (it.first, it.second)]
        value_type = _value_type(Expected.like(it.values, "the matrix's values"))
        arrays, others = (it.first, it.second, it.values), (cusparse.IndexBase.ZERO, value_type)
        rows, columns = it.rows // it.block[0], it.columns // it.block[1]
        make = getattr(cls, f"from_{it.format}")
        if it.format == "bsr":
            order = cusparse.Order.ROW if it.has_rows_first else cusparse.Order.COL
            made = make(rows, columns, it.nnz, *it.block, *arrays, *indices, *others, order)
            steps: tuple[int, ...] = rows + 1, it.nnz, it.nnz * prod(it.block)
        else:
            indices = indices[: 1 if it.format == "coo" else 2]
            made, steps = make(rows, columns, it.nnz, *arrays, *indices, *others), (
                rows + 1,
                it.nnz,
            )
        if it.batch > 1:
            getattr(cusparse, f"{it.format}_set_strided_batch")(made, it.batch, *steps)
        return made  # type: ignore[no-any-return]

    def _rules(self, needs_order: bool) -> list[Rule]:
        return matrix_rules(self, needs_order) if "value_type" in self._resource.remembered else []

    def _changes(self) -> dict[str, int]:
        """How often each of its parts has been set anew."""
        return self._resource.remembered.setdefault("changes", {})  # type: ignore[return-value]

    def _check(self, *others: Any) -> None:
        """`others` may also name a part that the call sets anew."""
        if (use := others[0] if others else None) is None or not use.startswith("new"):
            return super()._check(*others)
        self._changes()[use] = self._changes().get(use, 0) + 1
        for outdated in ("passed", "preprocessed") if use == "new indices" else ():
            self._resource.remembered.pop(outdated, None)

    def _stage(self, found: Buffer, nbytes: Any, *others: Any) -> Any:
        """What a routine's preprocessing writes goes to memory that no other call can spoil."""
        routine, is_preprocessing = others
        if routine == "DenseToSparse":
            return in_two_steps(self, found, int(nbytes), is_preprocessing)
        is_wanted = type(found) is staging.Wanted
        if is_wanted and is_preprocessing and nbytes and not self._resource.owned:
            raise ValueError("a borrowed matrix cannot keep what is preprocessed; give a buffer")
        done: Any = self._resource.remembered.setdefault("preprocessed", {})
        if is_preprocessing and self._resource.owned:
            done[routine] = found.address, nbytes
            self._resource.change()
        address, size = done.get(routine, (None, 0))
        if address is not None and (is_wanted or address == found.address) and nbytes <= size:
            return staging.kept_memory(self, routine, size)
        if nbytes and found.address % _WORKSPACE_ALIGNMENT and not is_preprocessing:
            return partial(staging.temporary, nbytes)
        return None

    def _batch(self, name: str) -> tuple[int, int]:
        """The count of matrices, and the stride from each one's array of that name to the next."""
        made: Any = self._resource.remembered
        own = "values" if name == "values" else "columns"
        names = ["offsets"] if name.endswith("offsets") else [own, "columns_values"]
        strides = (made.get(f"{each}_batch_stride") for each in names)
        return made.get("batch_count", 1), next(filter(None, strides), made.get("batch_stride", 0))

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
                element = cusparse._DTYPE.get(made["value_type"])
            else:
                element = cusparse._INDEX.get(
                    made[f"{'offsets' if 'offsets' in name else 'index'}_type"]
                )
            yield name, element, call.batched(length, *self._batch(name))


class SpMMOpBase(gpu.Queuing):
    """It runs on the stream that its handle had been given when it was made."""

    @classmethod
    def _owning(cls, address: int | None, claim: Claim, parent: Any = None) -> Self:
        made = super()._owning(address, claim, parent)
        made._queue.named = parent and parent._named_stream()
        return made

    def _stream(self) -> int:
        return self._queue.named or 0

    @property
    def workspace_size(self) -> int:
        """In bytes, or 0 for a borrowed plan, whose need is not known."""
        made: Any = self._resource.remembered
        return int(made.get("workspace_size", 0))

    def _uses(self, name: str, written: bool) -> Iterator[Use]:
        for part, matrix in self._resource.remembered.items():
            if isinstance(matrix, _Checked):
                yield from matrix._uses(part, written=part == "mat_c")

    def _check(self, *others: Any) -> None:
        """The plan reads its descriptors at each run, so it runs with the arrays they have now.

        `others` say whether the workspace is None.
        """
        if others[0] and not self._resource.owned:
            raise ValueError("the workspace of a borrowed plan has no known size; give a buffer")
        for name, matrix in self._resource.remembered.items():
            if isinstance(matrix, _Checked):
                call.share(self, (name, "arrays"), matrix)
                matrix._check("read", None)  # which raises for one that was changed and then closed
