"""A mapping of options, for parallel arrays of keys and values."""

from dataclasses import dataclass

from ..model import types
from ..model.arguments import Kind, Part
from ..resolve.findings import Mismatch
from ..syntax import annotations
from ..syntax.aliases import Names
from .binding import Call, Slot, binder
from .help import Help
from .row import Row


@dataclass(frozen=True)
class OptionMap(Kind):
    """A mapping, for parallel arrays of keys and values."""

    key: types.Type

    def entry(self, row: Row) -> str:
        return row.make("call.OptionMap", row.codec(self.key))

    def annotation(self, names: Names) -> list[str]:
        hint = names.hints.member
        return [f"{hint('Mapping')}[{annotations.gives(self.key, names)}, {hint('Any')}]", "None"]

    def help(self, text: Help) -> str:
        return f"a mapping from {text.type(self.key, briefly=True)} to a number or a buffer."


@binder("options")
def options(call: Call, slot: Slot) -> None:
    """Parallel arrays of keys and `void *` values, as one mapping."""
    keys, count = map(call.slot, option_names(slot))
    kind = OptionMap(call.element(keys))
    for name in ("options", "optional"):
        slot.words.take(name)
    keys.words.take("name")
    slot.name, keys.name = keys.name, slot.name
    slot.takes(kind)
    keys.argument = keys.supplied = Part(slot.converted, "keys")
    call.supply(count, Part(slot.converted, "count"))


def option_names(slot: Slot) -> list[str]:
    names = [name.strip() for name in slot.words.argument("options").split(",")]
    if len(names) != 2:
        reason = "options takes the parameters for the keys and for their number"
        raise Mismatch(reason, slot.words["options"].keys)
    return names
