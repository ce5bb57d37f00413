"""Parses a spec's expressions, which are in a small part of Python's syntax, into trees."""

import ast
import functools

from ..model import expressions as tree

MAX_CHARACTERS = 1000


class Malformed(Exception):
    pass


@functools.cache
def parse(text: str) -> tree.Node:
    """Its names are as yet a `Name` or an `Apply`, since only a header can say what they mean."""
    if len(text) > MAX_CHARACTERS:
        raise Malformed(f"an expression is longer than {MAX_CHARACTERS} characters")
    try:
        return _convert(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Malformed(f"{text!r} is not an expression") from None


def _all(nodes: list[ast.expr]) -> tuple[tree.Node, ...]:
    return tuple(map(_convert, nodes))


def _convert(node: ast.expr) -> tree.Node:
    match node:
        case ast.Constant(value=value):
            return tree.Literal(value)
        case ast.Name(id=name):
            return tree.Name(name)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            named = (tree.Keyword(each.arg or "**", _convert(each.value)) for each in keywords)
            return tree.Apply(name, (*_all(arguments), *named))
        case ast.Attribute(value=owner, attr=name) if not name.startswith("_"):
            return tree.Property(_convert(owner), name)
        case ast.Subscript(value=owner, slice=key):
            return tree.Item(_convert(owner), _convert(key))
        case ast.Slice(lower=start, upper=stop, step=step):
            return tree.Slice(*(_convert(each) if each else None for each in (start, stop, step)))
        case ast.Tuple(elts=items):
            return tree.Group(_all(items))
        case ast.UnaryOp(op=operator, operand=operand):
            return tree.Unary(type(operator).__name__, _convert(operand))
        case ast.BinOp(left=left, op=operator, right=right):
            return tree.Binary(type(operator).__name__, _convert(left), _convert(right))
        case ast.BoolOp(op=operator, values=operands):
            return tree.Logical(type(operator).__name__, _all(operands))
        case ast.Compare(left=left, ops=operators, comparators=others):
            names = tuple(type(each).__name__ for each in operators)
            return tree.Comparison(names, _all([left, *others]))
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            return tree.Conditional(*_all([test, then, otherwise]))
    raise Malformed(f"an expression cannot contain {ast.unparse(node)!r}")
