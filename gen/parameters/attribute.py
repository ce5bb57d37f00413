"""A value behind a `void *`, whose type depends on the attribute that is named beside it."""

from dataclasses import dataclass

from .. import ir
from ..model import results
from ..model.arguments import Kind, OutputAttribute, OutputAttributes, Part
from ..model.expressions import Node
from ..resolve.findings import Unbindable
from ..syntax import annotations
from ..syntax.aliases import Names
from .binding import Call, Slot, binder
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Attribute(Kind):
    """A value whose type is in a table, under `key`."""

    table: str
    key: Node
    key_name: str
    many: bool = False

    kept = "both"

    def entry(self, row: Row) -> str:
        return row.make("call.Attribute", *row.attributes(self.table), self.key, many=self.many)

    def annotation(self, names: Names) -> list[str]:
        any_ = [names.hints.member("Any")]
        return [annotations.sequence_of(any_, names)] if self.many else any_

    def help(self, text: Help) -> str:
        what = "a sequence of values" if self.many else "a value"
        return f"{what} of the type that {self.key_name} has."


def attribute_table(call: Call, key: Slot) -> str:
    declared, tables = ir.pointee(key.type) or key.type, call.scope.tables.attributes
    names = [f"{call.function.name}.{key.c_name}", ir.spell(declared)]
    if isinstance(enum := ir.resolve(declared), ir.EnumType):
        names.append(enum.key)
    table = next((tables[name] for name in names if name in tables), None)
    if table is None or key.value is None:
        raise Unbindable(f"the spec has no table of attributes for {ir.spell(key.type)}")
    call.tables.add(table)
    return table


@binder("attribute in out length count size")
def attribute(call: Call, slot: Slot) -> None:
    words = slot.words
    words.take("attribute")
    key = call.slot(words.argument("attribute"))
    call.bind(key)
    table = attribute_table(call, key)
    assert key.value is not None
    size = call.slot(word.argument) if (word := words.take("size")) else None
    if ir.pointee(key.type):  # several, which one call reads
        words.take("out")
        slot.argument = OutputAttributes(table, key.value)
        slot.gives(results.AttributeValue(key.name, several=True))
        if size:
            size.argument = size.supplied = Part(slot.converted, "sizes")
        return
    if words.take("out"):
        _read_attribute(call, slot, table, key)
    else:
        _write_attribute(call, slot, table, key)
    if size:
        call.supply(size, Part(slot.converted, "size"))


def _read_attribute(call: Call, slot: Slot, table: str, key: Slot) -> None:
    assert key.value is not None
    length = slot.words.take("length")
    capacity = call.expression(length, call.slot(length.argument).c_name) if length else None
    slot.argument = OutputAttribute(table, key.value, capacity)
    word = slot.words.take("count")
    told = call.counter(call.slot(word.argument)) if word else None
    nbytes, count = (None, told) if length else (told, None)
    slot.gives(results.AttributeValue(key.name, nbytes, count))


def _write_attribute(call: Call, slot: Slot, table: str, key: Slot) -> None:
    assert key.value is not None
    slot.words.take("in")
    length = slot.words.take("length")
    kind = Attribute(table, key.value, key.name, many=bool(length))
    slot.takes(kind)
    if length:
        call.supply(call.slot(length.argument), Part(slot.converted, "count"))
