"""Numbers behind a pointer, such as `alpha`, in a type that the call decides."""

from dataclasses import dataclass, replace

from ..model import results
from ..model.arguments import Converted, Kind, OutputBytes
from ..model.expressions import NONE, Literal, Node
from ..model.functions import Parameter
from ..syntax import annotations
from ..syntax.aliases import Names
from .array import _descriptor, _element
from .binding import Call, Slot, binder
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Scale(Kind):
    descriptor: Node

    def entry(self, row: Row) -> str:
        return row.make("gpu.Scale", self.descriptor)

    def annotation(self, names: Names) -> list[str]:
        return ["float"]

    def help(self, text: Help) -> str:
        return f"float64 if {text.shown(self.descriptor)} describes float64, and else float32."


@dataclass(frozen=True)
class Scalar(Kind):
    element: Node
    number: type[int] | type[float] | type[complex]  # the widest that it may be
    on_device: Node | None = None
    length: Node | None = None
    holds: Node | None = None

    @property
    def is_array(self) -> bool:
        return self.on_device is not None

    def entry(self, row: Row) -> str:
        given = row.element(self.element) or "(None)", self.on_device
        return row.make("gpu.Scalar", *given, length=self.length, holds=self.holds, **row.options)

    def annotation(self, names: Names) -> list[str]:
        number = self.number.__name__
        on_host = annotations.sequence_of([number], names) if self.length else number
        return [on_host, *annotations.in_place("device", names)] if self.on_device else [on_host]

    def help(self, text: Help) -> str:
        what = f"{text.shown(self.length)} numbers" if self.length else "a number"
        on_device = ", or in device pointer mode a device array" * self.is_array
        return f"{what}{text.of_type(self.element)}{on_device}."


@dataclass(frozen=True)
class ScalarResult(Kind):
    scalar: Scalar
    read: bool  # it goes in as well

    @property
    def is_array(self) -> bool:
        return self.scalar.is_array

    def entry(self, row: Row) -> str:
        given = row.element(self.scalar.element) or "(None)", self.scalar.on_device
        said = {"length": self.scalar.length, "read": self.read}
        return row.make("gpu.ScalarResult", *given, **said, **row.options)

    def annotation(self, names: Names) -> list[str]:
        if self.read:
            return self.scalar.annotation(names)
        return [*annotations.in_place("device", names), "None"]

    def help(self, text: Help) -> str:
        if self.read:
            return f"{self.scalar.help(text)} Its new value is returned."
        array = text.array("device", self.scalar.element, self.scalar.length)
        return f"in device pointer mode, the result goes to this {array}."


@binder("scale")
def scale(call: Call, slot: Slot) -> None:
    slot.words.take("scale")
    kind = Scale(_descriptor(call, slot, slot.words["scale"]))
    slot.takes(kind)


def _widest(element: Node | None) -> type[int] | type[float] | type[complex]:
    name = str(element.value) if isinstance(element, Literal) else ""
    if name.startswith(("int", "uint")):
        return int
    return float if name.startswith("float") else complex


@binder("scalar in out inout element on_device length holds")
def scalar(call: Call, slot: Slot) -> None:
    """Numbers behind a pointer: on the host, or on the device if the library's mode says so."""
    words = slot.words
    words.take("scalar")
    # Its type may be another output, so there is capacity for the largest.
    is_late = "out" in words and not words.any("on_device", "length")
    if (element := _element(call, slot, after=is_late)) is None:
        call.fault(f"the type of {slot.c_name} is not known; give `element`", words["scalar"])
    elif isinstance(element, Literal) and str(element.value).startswith(("float8", "float4")):
        if "on_device" not in words:
            call.fault(f"Python has no number of type {element.value}", words["scalar"])
    if is_late:
        words.take("out")
        slot.argument = OutputBytes(Literal(16))
        slot.gives(results.NumberIn(element or NONE))
        return
    kind = Scalar(element or NONE, _widest(element))
    if word := words.take("on_device"):
        kind = replace(kind, on_device=call.expression(word))
    if word := words.take("length"):
        kind = replace(kind, length=call.expression(word))
    elif kind.on_device and not words.any("out", "inout") and (word := words.take("holds")):
        kind = replace(kind, holds=call.expression(word))
    direction = words.take("inout", "out", "in")
    if direction is None or direction.name == "in":
        slot.converts(kind)
    else:
        _scalar_result(call, slot, ScalarResult(kind, read=direction.name == "inout"))


def _scalar_result(call: Call, slot: Slot, kind: ScalarResult) -> None:
    if kind.read:
        slot.takes(kind)
    elif kind.scalar.on_device:
        slot.parameter = Parameter(slot.name, kind, default=NONE, keyword_only=True)
    slot.argument, slot.supplied = Converted(kind), None if slot.parameter else NONE
    slot.gives(results.Computed())
