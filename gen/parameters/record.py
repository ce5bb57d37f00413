"""Structs and unions, and pointers to anything."""

from dataclasses import dataclass

from ..model import types
from ..model.arguments import Kind
from ..model.expressions import NONE, Literal, Node
from ..syntax import annotations
from ..syntax.aliases import Names
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Record(Kind):
    type: types.Record
    pad: Node | None = None  # for the fields that are left out
    changes: bool = False
    by_value: bool = True

    replaces = True

    def refuses(self, value: Node, optional: bool) -> bool:
        return not optional if value == NONE else isinstance(value, Literal) and not self.pad

    def entry(self, row: Row) -> str:
        said = {"by_value": self.by_value, "changes": self.changes, "pad": self.pad}
        return row.make("call.Record", row.cls(self.type), **row.options, **said)

    def annotation(self, names: Names) -> list[str]:
        if self.changes:
            return [annotations.gives(self.type, names)]
        return [*annotations.accepted(self.type, names), *["int"] * bool(self.pad)]

    def help(self, text: Help) -> str:
        if self.changes:
            return f"{self.type.name}. Written."
        padded = f" Fields that are left out are {text.shown(self.pad)}." if self.pad else ""
        return f"{self.type.name}, or a tuple or dict of its fields.{padded}"


@dataclass(frozen=True)
class Address(Kind):

    includes_none, kept = True, "given"

    def entry(self, row: Row) -> str:
        return row.make("call.Address", **row.options)

    def annotation(self, names: Names) -> list[str]:
        return [names.hints.member("Address")]

    def help(self, text: Help) -> str:
        return "an address, or anything that has one. It is not checked."
