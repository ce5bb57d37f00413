"""Checks a sparse descriptor's indices on the device. cuSPARSE takes them on trust."""

from __future__ import annotations

from ctypes import addressof, c_int32, c_int64, c_void_p
from typing import Any, NamedTuple

from .._support import call
from .._support.cuda.driver import ensure_context_for, must
from .._support.cuda.kernels.elementwise import Elementwise, Operand
from .._support.cuda.memory import staging
from .._support.cuda.streams.captures import capture_of
from .._support.cuda.streams.handles import stream_for
from .._support.cuda.streams.order import on_stream
from .._support.memory.buffers import device_buffer
from ._functions import _package as cusparse

_BODY = """
bool is_outside = (x < low || x > high) && !(may_pad && x == -1);
if (is_outside || (is_rising && i1 && (&x)[-1] > x)) atomicMax(&broken, int(rule));
"""
_NUMBERS = "low", "high", "may_pad", "is_rising", "rule"


class Indices(NamedTuple):
    name: str
    address: int
    element: str
    length: int
    batch: tuple[int, int] = (1, 0)  # the count, and the stride

    def at(self, position: int) -> Indices:
        return self._replace(
            address=self.address + position * call.itemsize(self.element), length=1
        )


class Rule(NamedTuple):
    indices: Indices
    complaint: str
    low: int
    high: int
    may_pad: bool = False  # -1 stands for no entry
    is_rising: bool = False


def _within(indices: Indices, base: int, count: int, may_pad: bool = False) -> Rule:
    return Rule(
        indices, f"must be from {base} to {base + count - 1}", base, base + count - 1, may_pad
    )


def _offsets(indices: Indices, base: int, count: int) -> list[Rule]:
    complaint, end = f"must rise from {base} to {base + count}", base + count
    return [
        Rule(indices, complaint, base, end, is_rising=True),
        Rule(indices.at(0), complaint, base, base),
        Rule(indices.at(indices.length - 1), complaint, end, end),
    ]


def vector_rules(vector: Any) -> list[Rule]:
    size, count, address, _, index_type, base, _ = cusparse.const_sp_vec_get(vector)
    return [_within(Indices("indices", address, cusparse._INDEX[index_type], count), base, size)]


def matrix_rules(matrix: Any, needs_order: bool) -> list[Rule]:
    made, (rows, columns, count) = matrix._resource.remembered, matrix.get_size()
    base, form = int(matrix.get_index_base()), matrix.get_format().name

    def array(name: str, length: int) -> Indices:
        element = cusparse._INDEX[made["offsets_type" if "offsets" in name else "index_type"]]
        # Memory that is closed lives on for this descriptor.
        given = made[name]._resource.address if getattr(made[name], "closed", False) else made[name]
        address = 0 if given is None else device_buffer(given, name).address
        return Indices(name, address, element, length if address else 0, matrix._batch(name))

    if form == "BSR":
        width = next(v for k, v in made.items() if k.startswith("col_block"))
        rows, columns, count = made["brows"], columns // width, made["bnnz"]
    match form:
        case "CSR" | "BSR":
            offsets = _offsets(array("row_offsets", rows + 1), base, count) if count else []
            return [*offsets, _within(array("col_indices", count), base, columns)]
        case "CSC":
            offsets = _offsets(array("col_offsets", columns + 1), base, count) if count else []
            return [*offsets, _within(array("row_indices", count), base, rows)]
        case "COO":
            by_row = _within(array("row_indices", count), base, rows)
            complaint = "must be in rising order; xcoosort_by_row sorts them"
            order = [by_row._replace(complaint=complaint, is_rising=True)] * needs_order
            return [*order, by_row, _within(array("col_indices", count), base, columns)]
        case "BLOCKED_ELL":
            size = made["ell_block_size"]
            indices = array("col_indices", rows * made["ell_cols"] // size**2)
            return [_within(indices, base, columns // size, may_pad=True)]
    return [_within(array("col_indices", made["sell_values_size"]), base, columns, may_pad=True)]


def _launch(rule: Rule, number: int, broken: int, stream: int) -> None:
    _, address, element, length, (count, step) = rule.indices
    operands = [Operand("x", element, (step, 1)), Operand("broken", "int32", (0, 0))]
    operands += [Operand(name, "int64", None) for name in _NUMBERS]
    numbers = [c_int64(each) for each in (*rule[2:], number)]
    kernel = Elementwise((count, length), operands, _BODY)
    kernel(call.as_pointer(stream), address, broken, *map(addressof, numbers))


def verify(descriptor: Any, rules: list[Rule], handle: Any) -> bool:
    """It waits for the device, and so gives False during a capture. It raises for a broken rule."""
    if not (rules := [each for each in rules if each.indices.length]):
        return True
    ensure_context_for(rules[0].indices.address)
    if capture_of(stream := stream_for(handle, [descriptor])):
        return False
    named = None if handle is None or handle._named_stream() is None else stream
    order = on_stream(named, c_void_p(stream), [descriptor])
    with order, staging.temporary(4, stream) as broken:
        for number, rule in enumerate(rules, 1):
            _launch(rule, number, broken.address, stream)
        staging.copy(addressof(found := c_int32()), broken.address, 4, stream)
        must("cuStreamSynchronize", call.as_pointer(stream))
    if found.value:
        indices, complaint, *_ = rules[found.value - 1]
        raise ValueError(f"{indices.name} of the {type(descriptor).__name__} {complaint}")
    return True
