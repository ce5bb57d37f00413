"""The arguments of a kernel."""

from dataclasses import dataclass

from ..model.arguments import Kind
from ..model.expressions import Node
from ..syntax import annotations
from ..syntax.aliases import Names
from .binding import Call, Slot, binder, has_ability
from .help import Help
from .row import Row


@dataclass(frozen=True)
class KernelArguments(Kind):
    kernel: Node

    is_array = True

    def entry(self, row: Row) -> str:
        return row.make("gpu.KernelArguments", self.kernel)

    def annotation(self, names: Names) -> list[str]:
        return [annotations.sequence_of([names.hints.member("Any")], names)]

    def help(self, text: Help) -> str:
        return f"a number, record or device array for each parameter of {text.shown(self.kernel)}."


@binder("arguments")
def kernel_arguments(call: Call, slot: Slot) -> None:
    word = slot.words["arguments"]
    kernel = call.slot(word.argument)
    if not has_ability(call, kernel, "kernel"):
        call.fault(f"{kernel.c_name} is no handle that [handles] calls a kernel", word)
    for name in ("arguments", "optional"):
        slot.words.take(name)
    slot.takes(KernelArguments(kernel.variable))
