"""Writes expression trees as Python."""

import ast
import math
from collections.abc import Callable, Mapping

from ..model import expressions as tree
from .aliases import Names

_BUILT_IN = frozenset({"abs", "int", "len", "max", "min", "sum"})


def literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return ascii(value)


def is_expression(node: tree.Node) -> bool:
    return type(node).__module__ == tree.__name__


def _refuse(node: tree.Node) -> str:
    raise TypeError(f"{node} is no plain expression")


def write(
    node: tree.Node,
    names: Names,
    other: Callable[[tree.Node], str] = _refuse,
    meanings: Mapping[str, tree.Node] = {},
    for_people: bool = False,
) -> str:
    """`other` writes the nodes that are kinds and results. `meanings` stand in for variables.

    `for_people` leaves out the helpers that only remember a function's answer.
    """
    if isinstance(node, tree.Variable) and not meanings:
        return node.name

    def call(callee: str, *arguments: tree.Node) -> ast.expr:
        named = [each for each in arguments if isinstance(each, tree.Keyword)]
        given = [convert(each) for each in arguments if each not in named]
        return ast.Call(
            ast.Name(callee), given, [ast.keyword(e.name, convert(e.value)) for e in named]
        )

    def convert(node: tree.Node) -> ast.expr:
        match node:
            case tree.Variable(name=name):
                return convert(meanings[name]) if name in meanings else ast.Name(name)
            case tree.Literal(value=value):
                return ast.parse(literal(value), mode="eval").body
            case tree.Member(enum=enum, name=name):
                return ast.Name(names.library.member(f"{enum}.{name}"))
            case tree.FunctionCall(function=function, arguments=arguments):
                return call(names.library.member(function), *arguments)
            case tree.Setting(asked=asked) | tree.Answer(asked=asked):
                if for_people:
                    return convert(asked)
                if isinstance(asked, tree.Property):
                    parts = asked.owner, tree.Literal(asked.name)
                    return call(names.call.member("setting_of"), *parts)
                ask = tree.Variable(names.library.member(asked.function))
                return call(names.call.member(type(node).__name__.lower()), ask, *asked.arguments)
            case tree.HelperCall(helper=helper, arguments=arguments):
                is_cuda = helper in ("layout", "launch_limits") or helper.startswith("device_")
                module = names.gpu if is_cuda else names.call
                return call(helper if helper in _BUILT_IN else module.member(helper), *arguments)
            case tree.Lookup(table=table, key=key) if for_people:  # as the spec has it
                return ast.Subscript(ast.Name(table.lower()), convert(key))
            case tree.Lookup(table=table, key=key):
                return call(names.library.member(f"_{table}.get"), key)
            case tree.Property(owner=owner, name=name):
                return ast.Attribute(convert(owner), name)
            case tree.Item(owner=owner, key=key):
                return ast.Subscript(convert(owner), convert(key))
            case tree.Slice(start=start, stop=stop, step=step):
                return ast.Slice(*(convert(each) if each else None for each in (start, stop, step)))
            case tree.Group(items=items):
                return ast.Tuple(list(map(convert, items)))
            case tree.Unary(operator=operator, operand=operand):
                return ast.UnaryOp(getattr(ast, operator)(), convert(operand))
            case tree.Binary(operator=operator, left=left, right=right):
                return ast.BinOp(convert(left), getattr(ast, operator)(), convert(right))
            case tree.Logical(operator=operator, operands=operands):
                return ast.BoolOp(getattr(ast, operator)(), list(map(convert, operands)))
            case tree.Comparison(operators=operators, operands=(left, *others)):
                made = [getattr(ast, each)() for each in operators]
                return ast.Compare(convert(left), made, list(map(convert, others)))
            case tree.Conditional(test=test, then=then, otherwise=otherwise):
                return ast.IfExp(convert(test), convert(then), convert(otherwise))
        return ast.parse(other(node), mode="eval").body

    return ast.unparse(convert(node))
