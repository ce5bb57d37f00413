"""Lists of arrays, as batched routines and batches of copies take them."""

from dataclasses import dataclass, replace

from .. import ir
from ..model.arguments import Converted, Kind
from ..model.expressions import Node
from ..resolve.findings import Mismatch
from ..syntax import annotations
from ..syntax.aliases import Names
from ..syntax.unparse import literal
from .array import _element
from .binding import Call, Slot, binder
from .help import Help
from .row import Row
from .sequence import Sequence, sequence


@dataclass(frozen=True)
class ArrayList(Kind):
    """A sequence of buffers. It is checked against `sizes` once both are converted."""

    sequence: Sequence
    written: bool
    sizes: Node
    sizes_name: str
    touches: bool = True
    other_side: str = ""  # of a batch of copies

    is_array = True

    def entry(self, row: Row) -> str:
        said = {
            "length": self.sequence.length,
            "at_least": self.sequence.at_least,
            "touches": not self.touches and "False",
            "other_side": self.other_side and literal(self.other_side),
        }
        given = row.codec(self.sequence.element), self.sizes
        return row.make("gpu.ArrayList", *given, written=self.written, **row.options, **said)

    def annotation(self, names: Names) -> list[str]:
        return self.sequence.annotation(names)

    def help(self, text: Help) -> str:
        what = f"a sequence of {text.type(self.sequence.element)}"
        return (
            f"{what}, each with the bytes that {self.sizes_name} says.{' Written.' * self.written}"
        )


@dataclass(frozen=True)
class PointerTable(Kind):
    """Addresses on the device. A list of arrays is put there, on the stream of `handle`."""

    handle: Node
    count: Node
    element: Node | None
    holds: Node | None  # the least of each array; or a series of them
    written: bool

    is_array = True

    def entry(self, row: Row) -> str:
        given = self.handle, self.count, row.element(self.element), self.holds
        return row.make("gpu.PointerTable", *given, written=self.written, **row.options)

    def annotation(self, names: Names) -> list[str]:
        array = annotations.in_place("device", names)
        return [*array, annotations.sequence_of(array, names)]

    def help(self, text: Help) -> str:
        what = f"a list of {text.shown(self.count)} arrays, or a device array of their addresses"
        each = text.array("device", self.element, self.holds)
        return f"{what}. Each: {each}.{' Written.' * self.written}"


@binder("in length bytes device memory untouched in_place")
def buffer_list(call: Call, slot: Slot) -> None:
    """A sequence of buffers, whose sizes are another sequence."""
    words = slot.words
    sequence(call, slot)
    listed = slot.argument
    assert isinstance(listed, Converted) and isinstance(listed.kind, Sequence)
    sizes = call.slot(words.argument("bytes"))
    if sizes.words.argument("length") != words.argument("length"):
        raise Mismatch(f"{sizes.c_name} is not an array as long as {slot.c_name}")
    words.take("bytes")
    values = call.expression(words["bytes"])
    kind = ArrayList(listed.kind, "in" not in words, values, sizes.name)
    lists = (each.parameter for each in call.slots.values() if each.parameter)
    other = next((each.name for each in lists if isinstance(each.kind, ArrayList)), "")
    is_pair = other != slot.name and "optional" not in words
    kind = replace(kind, touches=not words.take("untouched"), other_side=other if is_pair else "")
    slot.converts(kind)


@binder("pointers in element holds in_place")
def pointer_table(call: Call, slot: Slot) -> None:
    words, member = slot.words, ir.resolve(slot.target)
    queuing = [s for s in call.slots.values() if (h := call.handle_of(s)) and h.spec.queues]
    if not queuing:
        raise Mismatch(f"{slot.c_name} needs a handle that `queues`, to upload its addresses")
    written = not words.take("in") and not (isinstance(member, ir.Pointer) and member.const)
    count, holds = (words.take(name) for name in ("pointers", "holds"))
    assert count is not None
    kind = PointerTable(
        queuing[0].variable,
        call.expression(count),
        _element(call, slot),
        call.expression(holds) if holds else None,
        written,
    )
    slot.converts(kind)
