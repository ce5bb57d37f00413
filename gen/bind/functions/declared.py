"""Finds the roles that a function's own prototype shows to be wrong."""

import operator
from collections.abc import Callable

from ... import ir
from ...model import types
from ...model.expressions import RETURNED, Binary, Comparison, Group, Literal, Logical, Node, Unary
from ...parameters import kinds
from ...parameters.binding import Call, Slot
from ...resolve.by_value import size_of
from ...resolve.expression_types import fold
from ...resolve.findings import Mismatch

_ORDERS: dict[str, Callable[[float, float], bool]] = {
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_MIRRORED = {"Lt": "Gt", "LtE": "GtE", "Gt": "Lt", "GtE": "LtE", "Eq": "Eq"}
_NEGATED = {"Lt": "GtE", "LtE": "Gt", "Gt": "LtE", "GtE": "Lt", "NotEq": "Eq"}


def _number(node: Node | None) -> float | None:
    try:
        return fold(node, {}) if node else None
    except Mismatch:
        return None


def _bytes_given(call: Call, slot: Slot) -> float | None:
    """The least that C gets, if that is a constant."""
    item = call.types.named(slot.words.argument("as")) if "as" in slot.words else slot.target
    itemsize = Literal(size_of(call.source, item))
    match slot.argument:
        case kinds.OutputArray(capacity=count) | kinds.OutputBytes(capacity=count):
            return _number(Binary("Mult", count, itemsize))
        case kinds.Converted(kind=kinds.Sequence(length=length, at_least=least)):
            return _number(Binary("Mult", length or least or Literal(None), itemsize))
        case kinds.Converted(kind=kinds.Array(nbytes=nbytes)):
            return _number(nbytes)
    return None


def check_parameter(call: Call, slot: Slot) -> None:
    words, pointer = slot.words, ir.resolve(slot.type)
    if slot.length and (
        word := words.role.words.get(words.any("length", "atleast", "holds", "bytes"))
    ):
        given = _bytes_given(call, slot)
        if given is not None and given < slot.length * size_of(call.source, slot.target):
            call.fault(f"`{word}` is less than the {slot.length} items of {slot.c_name}", word)
    kind = slot.parameter and slot.parameter.kind
    is_string = isinstance(kind, kinds.Text | kinds.CountedText | kinds.Path)
    if is_string and isinstance(pointer, ir.Pointer) and not pointer.const and "in" not in words:
        advice = "add `in` if C only reads it, or make it a `host` buffer"
        call.fault(
            f"C may write to {slot.c_name}, which is text; {advice}",
            words[words.any("text", "path")],
        )


def _range(call: Call) -> tuple[int, int] | None:
    """Of the result, as an expression sees it."""
    match types.stored(call.types.stored(call.function.signature.result)):
        case types.Bool():
            return 0, 1
        case types.Integer(bits=bits, signed=signed):
            signed |= bits == 32 and call.source.returns_status(call.function)
            return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
        case types.Address() | types.Pointer() | types.Signature() | types.String():
            return 0, (1 << 64) - 1
    return None


def _may_compare(name: str, other: Node, limits: tuple[int, int]) -> bool:
    if name == "In" and isinstance(other, Group):
        return any(_may_compare("Eq", each, limits) for each in other.items)
    if name in ("Eq", "Is") and other == Literal(None):  # a NULL pointer is 0
        return False
    if (number := _number(other)) is None or name not in _MIRRORED:
        return True
    if name == "Eq":
        return limits[0] <= number <= limits[1]
    return any(_ORDERS[name](each, number) for each in limits)


def _limits_of(call: Call, node: Node) -> tuple[int, int] | None:
    if (limits := _range(call)) and node == Unary("USub", RETURNED):
        return -limits[1], -limits[0]
    return limits if node == RETURNED else None


def may_be_true(call: Call, test: Node) -> bool:
    """False if no value of the result's type passes the test."""
    match test:
        case Logical(operator=name, operands=operands):
            return (all if name == "And" else any)(may_be_true(call, each) for each in operands)
        case Unary(operator="Not", operand=Comparison(operators=(name,)) as inner) if (
            name in _NEGATED
        ):
            return may_be_true(call, Comparison((_NEGATED[name],), inner.operands))
        case Comparison(operators=names, operands=operands):
            for name, left, right in zip(names, operands, operands[1:], strict=False):
                for one, order, other in (
                    (left, name, right),
                    (right, _MIRRORED.get(name, ""), left),
                ):
                    if (limits := _limits_of(call, one)) and not _may_compare(order, other, limits):
                        return False
    return True
