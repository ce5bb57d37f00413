"""Works out which Python type an expression has, as far as a spec alone can tell."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..model import expressions as tree
from .findings import Mismatch

Inferred = type | None  # None if it is not known
_NUMBERS = (int, float)


class WrongType(Exception):
    pass


def constant(node: tree.Node) -> tree.Node:
    """The literal that a signed number or a shift comes to; any other node as it is."""
    match node:
        case tree.Unary(operator="USub", operand=tree.Literal(value=int(value) | float(value))):
            return tree.Literal(-value)
        case tree.Binary("LShift", tree.Literal(value=int(value)), tree.Literal(value=int(bits))):
            return tree.Literal(value << bits) if 0 <= bits <= 128 else node
    return node


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "BitOr": operator.or_,
    "BitAnd": operator.and_,
    "BitXor": operator.xor,
    "RShift": operator.rshift,
    "LShift": lambda value, bits: value << min(bits, 256),
    "USub": operator.neg,
    "Invert": operator.invert,
}


def fold(node: tree.Node, known: Mapping[str, object]) -> int | float:
    """The number that arithmetic on constants comes to."""
    value: object = None
    try:
        match node:
            case tree.Literal():
                value = node.value
            case tree.Name(name=name) if name not in known:
                raise Mismatch(f"no constant is called {name}")
            case tree.Name(name=name):
                value = known[name]
            case tree.Unary(operator=name, operand=operand):
                value = _OPERATORS[name](fold(operand, known))
            case tree.Binary(operator=name, left=left, right=right):
                value = _OPERATORS[name](fold(left, known), fold(right, known))
    except (ArithmeticError, KeyError, TypeError, ValueError, RecursionError):
        value = None
    if not isinstance(value, int | float):
        raise Mismatch("it must be a number, made of constants and arithmetic")
    return value


def type_of(node: tree.Node, known: Callable[[tree.Node], Inferred]) -> Inferred:
    """`known` has the types of parameters."""
    if found := known(node):
        return found
    match node:
        case tree.Literal(value=value):
            return int if isinstance(value, bool) else type(value)
        case tree.Member() | tree.Comparison() | tree.Unary(operator="Not"):
            return int
        case tree.Group():
            return tuple
        case tree.Unary(operand=operand):
            return type_of(operand, known)
        case tree.Binary(operator=name, left=left, right=right):
            types = {type_of(left, known), type_of(right, known)}
            if name == "Div" or float in types:
                return float
            return int if types == {int} else None
        case tree.Conditional(then=then, otherwise=otherwise):
            first, second = type_of(then, known), type_of(otherwise, known)
            return first if first is second else None
        case tree.Item(owner=owner) if type_of(owner, known) in _NUMBERS:
            raise WrongType("a number has no items")
        case tree.Property(owner=owner, name=name) if type_of(owner, known) in _NUMBERS:
            if not hasattr(int, name) and name not in ("name", "value"):  # as an enum has
                raise WrongType(f"a number has no property {name}")
        case tree.HelperCall(helper=helper, arguments=arguments):
            return _of_helper(helper, [type_of(each, known) for each in arguments])
    return None


def _of_helper(helper: str, types: list[Inferred]) -> Inferred:
    takes_number = helper in ("abs", "int", "is_zero") or len(types) != 1
    if not takes_number and types[0] in _NUMBERS:
        raise WrongType(f"{helper} does not take just a number")
    return int if helper in ("int", "len", "itemsize", "strided") else None
