"""Text, and the paths of files."""

from dataclasses import dataclass

from ..model.arguments import Kind, Length
from ..model.expressions import Literal, Node
from ..resolve.findings import Mismatch
from ..syntax.aliases import Names
from .binding import Call, Slot, binder
from .help import Help
from .row import Row


def _refuses_all_but_text(value: Node, optional: bool) -> bool:
    if isinstance(value, Literal) and value.value is None:
        return not optional
    return isinstance(value, Literal) and not isinstance(value.value, str | bytes)


@dataclass(frozen=True)
class Text(Kind):
    width: int = 1  # of a character, in bytes

    def refuses(self, value: Node, optional: bool) -> bool:
        return _refuses_all_but_text(value, optional)

    def entry(self, row: Row) -> str:
        return row.make("call.Text", self.width if self.width > 1 else None, **row.options)

    def annotation(self, names: Names) -> list[str]:
        return ["str"]

    def help(self, text: Help) -> str:
        return "text with no NUL."


@dataclass(frozen=True)
class CountedText(Kind):
    """It goes with its length in bytes, so it may have NULs."""

    def entry(self, row: Row) -> str:
        return row.make("call.CountedText", **row.options)

    def annotation(self, names: Names) -> list[str]:
        return ["str", "bytes"]

    def help(self, text: Help) -> str:
        return "text or bytes. C is told its length, in bytes of UTF-8."


@dataclass(frozen=True)
class Path(Kind):

    def refuses(self, value: Node, optional: bool) -> bool:
        return _refuses_all_but_text(value, optional)

    def entry(self, row: Row) -> str:
        return row.make("call.Path", **row.options)

    def annotation(self, names: Names) -> list[str]:
        return [names.hints.member("PathLike")]

    def help(self, text: Help) -> str:
        return "the path of a file."


@binder("in length text")
def counted_text(call: Call, slot: Slot) -> None:
    counter = call.slots.get(slot.words.argument("length"))
    if counter is None or counter.supplier is not slot:
        raise Mismatch(f"the length of {slot.c_name} must be a parameter that it can supply")
    for name in ("text", "length", "in"):
        slot.words.take(name)
    slot.converts(CountedText())
    call.supply(counter, Length(slot.converted, "optional" in slot.words))
