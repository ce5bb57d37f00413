"""A `char` that chooses among some letters, as LAPACK's jobs do."""

from dataclasses import dataclass

from ..model import types
from ..model.arguments import Kind
from ..model.expressions import Literal, Node
from ..resolve.findings import Mismatch
from ..syntax.aliases import Names
from ..syntax.unparse import literal
from .binding import Call, Slot, binder
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Letter(Kind):
    choices: str

    is_noted, kept, python_type = True, "nothing", int

    def refuses(self, value: Node, optional: bool) -> bool:
        allowed = *self.choices, *self.choices.encode()
        return isinstance(value, Literal) and value.value not in allowed

    def entry(self, row: Row) -> str:
        return row.make("call.Letter", literal(self.choices), **row.options)

    def annotation(self, names: Names) -> list[str]:
        return ["str", "int"]

    def help(self, text: Help) -> str:
        listed = ", ".join(f"'{each}' ({ord(each)})" for each in self.choices)
        return f"a letter or its code, one of {listed}."


@binder("letter")
def letter(call: Call, slot: Slot) -> None:
    type_, choices = call.types.stored(slot.type), call.expression(slot.words["letter"])
    if not isinstance(type_, types.Char) and getattr(type_, "bits", 0) != 8:
        raise Mismatch(f"{slot.c_name} is no char")
    match choices:
        case Literal(value=str(letters)) if letters.isascii() and letters.isalnum():
            slot.words.take("letter")
            slot.takes(Letter(letters))
        case _:
            raise Mismatch("`letter` takes its letters in quotes, as in letter('NT')")
