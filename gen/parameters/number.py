"""Numbers, enums and switches."""

import builtins
from dataclasses import dataclass

from ..model import types
from ..model.arguments import Kind
from ..model.expressions import Literal, Member, Node
from ..syntax import annotations, type_codes
from ..syntax.aliases import Names
from ..syntax.unparse import literal
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Number(Kind):
    type: types.Type

    is_noted, kept = True, "nothing"

    @property
    def python_type(self) -> builtins.type:
        return float if isinstance(self.type, types.Real) else int

    def refuses(self, value: Node, optional: bool) -> bool:
        match self.type, value:
            case _, Literal(value=None):
                return not optional
            case types.Real(), Literal(value=given):
                return not isinstance(given, int | float)
            case types.Integer(bits=bits, signed=signed), Literal(value=int(given)):
                return not 0 <= given + (1 << bits - 1 if signed else 0) < 1 << bits
        return isinstance(value, Literal) and not isinstance(value.value, int)

    def entry(self, row: Row) -> str:
        if isinstance(self.type, types.Complex | types.Array):
            return row.make("call.Carried", row.codec(self.type), **row.options)
        return row.make("call.Number", literal(type_codes.code(self.type)), **row.options)

    def annotation(self, names: Names) -> list[str]:
        return annotations.accepted(self.type, names)

    def help(self, text: Help) -> str:
        return f"{text.type(self.type)}."


@dataclass(frozen=True)
class Enum(Kind):
    type: types.Enum

    is_noted, kept, python_type = True, "nothing", int

    def refuses(self, value: Node, optional: bool) -> bool:
        if isinstance(value, Member):
            return value.enum != self.type.name
        return Number(self.type).refuses(value, optional)

    def entry(self, row: Row) -> str:
        return row.make("call.Enum", row.cls(self.type), **row.options)

    def annotation(self, names: Names) -> list[str]:
        return annotations.accepted(self.type, names)

    def help(self, text: Help) -> str:
        return f"{text.type(self.type)}."


@dataclass(frozen=True)
class Switch(Kind):
    """A truth that C does not get."""

    is_noted = True

    def entry(self, row: Row) -> str:
        return row.make("call.Switch", **row.options)

    def annotation(self, names: Names) -> list[str]:
        return ["bool"]

    def help(self, text: Help) -> str:
        return "bool."
