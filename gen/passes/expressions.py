"""Translates the spec's expressions, which use C's names in a small part of Python's syntax."""

import ast
import functools
from collections.abc import Callable

from ..errors import suggest
from .context import Context, Unbindable
from .naming import literal

MAX_CHARACTERS = 1000
MAX_DEPTH = 8

_ALLOWED = (
    *(ast.Attribute, ast.BinOp, ast.BoolOp, ast.Call, ast.Compare, ast.Constant, ast.IfExp),
    *(ast.Name, ast.Slice, ast.Subscript, ast.Tuple, ast.UnaryOp, ast.Load),
    *(ast.operator, ast.boolop, ast.cmpop, ast.unaryop),
)
_FUNCTIONS = {
    **{name: name for name in ("abs", "int", "len", "max", "min", "sum")},
    **{name: f"_a.{name}" for name in ("itemsize", "layout", "prod", "strided", "split_version")},
}


class Mismatch(Unbindable):
    """The spec says something that does not fit the header."""


class Translator:
    def __init__(self, context: Context, local: Callable[[str], str | None] = lambda name: None):
        self.context, self.local = context, local
        self.called: set[tuple[str, int]] = set()  # C functions, with their numbers of arguments
        self._depth = 0

    def __call__(self, text: str) -> str:
        return ast.unparse(self._tree(text))

    def _tree(self, text: str) -> ast.expr:
        if len(text) > MAX_CHARACTERS or self._depth > MAX_DEPTH:
            raise Mismatch(
                f"an expression is longer than {MAX_CHARACTERS} characters, "
                f"or more than {MAX_DEPTH} named expressions deep"
            )
        self._depth += 1
        try:
            return self._visit(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise Mismatch(f"{text!r} is not an expression") from None
        finally:
            self._depth -= 1

    def _visit(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name(id=name):
                return self._name(name)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return ast.Call(
                    _code(self._function(name, len(node.args))),
                    list(map(self._visit, node.args)),
                    [],
                )
            case ast.Subscript(value=ast.Name(id=name)) if name in self.context.spec.tables:
                return ast.Call(_code(f"{table_name(name)}.get"), [self._visit(node.slice)], [])
        private = isinstance(node, ast.Attribute) and node.attr.startswith("_")
        if private or isinstance(node, ast.Call) or not isinstance(node, _ALLOWED):
            raise Mismatch(f"an expression cannot contain {ast.unparse(node)!r}")
        for name, value in ast.iter_fields(node):
            if isinstance(value, ast.expr):
                setattr(node, name, self._visit(value))
            elif isinstance(value, list):
                value[:] = [self._visit(v) if isinstance(v, ast.expr) else v for v in value]
        return node

    def _name(self, name: str) -> ast.expr:
        context = self.context
        if (found := self.local(name)) is not None:
            return _code(found)
        if name in context.spec.expressions:
            return self._tree(context.spec.expressions[name])
        if name in context.members:
            key, member = context.members[name]
            return _code(f"_t.{context.type_names[key]}.{member}")
        if name in context.header.constants:
            return _code(literal(context.header.constants[name].value))
        if name in context.values:
            return _code(literal(context.values[name]))
        raise Mismatch(f"no parameter or constant is called {name}{suggest(name, context.values)}")

    def _function(self, name: str, count: int) -> str:
        c_name = self.context.header.renames.get(name, name)
        if c_name in self.context.function_names:
            self.called.add((c_name, count))
            return self.context.reference(self.context.function_names[c_name])
        if name not in _FUNCTIONS:
            raise Mismatch(f"no function is called {name}")
        return _FUNCTIONS[name]


@functools.cache
def _code(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def table_name(name: str) -> str:
    return f"_{name.upper()}"
