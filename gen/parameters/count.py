"""The count of a copy or a fill."""

from dataclasses import dataclass, replace

from .. import ir
from ..model.arguments import Converted, Kind
from ..model.expressions import NONE, Literal, Node
from ..model.functions import Parameter
from ..resolve.by_value import size_of
from ..syntax.aliases import Names
from ..syntax.unparse import literal
from .binding import Call, Slot
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Count(Kind):
    """The count of a copy or a fill, which its buffers bound."""

    number: Kind
    buffers: tuple[str, ...]
    unit: Node
    touches: bool = True

    is_noted, kept = True, "nothing"

    @property
    def bounds(self) -> tuple[str, ...]:
        return self.buffers

    def entry(self, row: Row) -> str:
        said = {
            "unit": self.unit != Literal(1) and self.unit,
            "touches": not self.touches and "False",
        }
        number = self.number.entry(replace(row, options={}))
        return row.make("call.Count", number, *map(literal, self.buffers), **said)

    def annotation(self, names: Names) -> list[str]:
        return ["int", "None"]

    def help(self, text: Help) -> str:
        unit = "bytes" if self.unit == Literal(1) else f"units of {text.shown(self.unit)} bytes"
        within = " and ".join(self.buffers)
        return f"a count of {unit}, within {within}. None stands for all of {self.buffers[-1]}."


def extent(call: Call, slot: Slot, buffers: list[Slot]) -> bool:
    """Bind the count of a copy or a fill, if any of its buffers does bound it."""
    for each in buffers:
        call.bind(each)
    buffers = [each for each in buffers if each.words["span"] in each.words.taken]
    if not buffers:
        return False
    units = [each.words["unit"] for each in buffers if "unit" in each.words]
    for each in buffers:
        if units and each.words.argument("unit") == units[0].argument:
            each.words.take("unit")
    for each in (each for each in buffers if not units and call.source.is_complete(each.target)):
        if ir.pointee(each.type) and (size := size_of(call.source, each.target)) > 1:
            why = f"{slot.c_name} is taken to count bytes; say `unit({size})` or `unit(1)`"
            call.fault(why, each.words["span"])
    unit = call.expression(units[0]) if units else Literal(1)
    touches = not any("untouched" in each.words for each in buffers)
    call.supply(slot, slot.variable)
    assert isinstance(slot.argument, Converted)
    kind = Count(slot.argument.kind, tuple(each.name for each in buffers), unit, touches)
    slot.argument, slot.supplied = Converted(kind), None
    slot.words.take("optional")
    slot.parameter = Parameter(slot.name, kind, default=NONE)
    return True
