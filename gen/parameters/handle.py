"""Handles and descriptors."""

from dataclasses import dataclass, replace

from ..model import types
from ..model.arguments import Kind
from ..model.expressions import Node
from ..resolve.findings import Mismatch
from ..syntax import annotations
from ..syntax.aliases import Names
from .binding import Call, Slot, refuses_numbers
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Handle(Kind):
    type: types.Handle
    also: types.Handle | None = None
    changes: bool = False  # what it describes may be another thing afterwards
    filled_in: bool = False
    is_event: bool = False  # other libraries' events will do too

    is_noted, kept = True, "given"

    def refuses(self, value: Node, optional: bool) -> bool:
        return refuses_numbers(value, optional)

    def entry(self, row: Row) -> str:
        if self.is_event:
            return row.make("gpu.Event", row.cls(self.type), **row.options)
        classes = row.cls(self.type), self.also and row.cls(self.also)
        return row.make("call.Handle", *classes, changes=self.changes, **row.options)

    def annotation(self, names: Names) -> list[str]:
        found = annotations.accepted(self.type, names)
        if self.also:
            return [*found, annotations.gives(self.also, names)]
        return [*found, names.gpu.member("EventLike")] if self.is_event else found

    def help(self, text: Help) -> str:
        others = f" or {self.also.name}" if self.also else ", or another library's" * self.is_event
        return f"{self.type.name}{others}.{' The call fills it in.' * self.filled_in}"


def refine_handle(call: Call, slot: Slot, kind: Handle) -> Handle:
    if word := slot.words.take("also"):
        other = call.types.value(call.types.named(word.argument))
        if not isinstance(other, types.Handle):
            raise Mismatch(f"{word.argument} is not a handle")
        return replace(kind, also=other)
    if slot.words.take("inout"):
        return replace(kind, changes=True, filled_in=True)
    handle, is_first = call.handle_of(slot), slot is next(iter(call.slots.values()))
    if handle and handle.spec.event:
        return replace(kind, is_event=True)
    return replace(kind, changes=is_first and "set" in call.source.stems.lower(call.function.name))
