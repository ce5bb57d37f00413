"""The one argument that a Pythonic function can pass for `...`."""

from dataclasses import dataclass, replace

from .. import ir
from ..model.arguments import Kind
from ..model.expressions import Node
from ..model.library import AttributeType
from ..resolve.findings import Mismatch
from ..syntax.aliases import Names
from . import callback
from .attribute import attribute_table
from .binding import Call, Slot, binder
from .callback import Callback
from .help import Help
from .row import Row


@dataclass(frozen=True)
class Variadic(Kind):
    """An argument for `...`, whose type is in a table, under `key`."""

    table: str
    key: Node
    key_name: str
    callbacks: tuple[tuple[tuple[int, ...], Callback], ...] = ()  # each with its keys

    kept = "both"

    def entry(self, row: Row) -> str:
        made = ", ".join(f"{keys}: {each.entry(row)}" for keys, each in self.callbacks)
        given = *row.attributes(self.table), self.key, f"{{{made}}}" if made else None
        return row.make("call.Variadic", *given)

    def annotation(self, names: Names) -> list[str]:
        return [names.hints.member("Any")]

    def help(self, text: Help) -> str:
        return f"a value of the type that {self.key_name} has."


_DOUBLE = ir.Scalar("float", 8, "double")


def declare(call: Call, slot: Slot) -> None:
    """Give it the type that its role implies, so that it can be bound as any parameter is."""
    words = slot.words
    is_behind = words.any("out", "inout", "in", "length", "atleast")
    if word := words.take("as"):
        named = call.types.named(word.argument)
        resolved = ir.resolve(named)
        if is_behind or not call.source.is_complete(named) or isinstance(resolved, ir.Signature):
            slot.type = ir.Pointer(named)
        elif isinstance(resolved, ir.Scalar) and resolved.kind == "float":
            slot.type = named if resolved.size > 8 else _DOUBLE
        elif isinstance(resolved, ir.Scalar | ir.EnumType | ir.Pointer):
            slot.type = named
        else:
            raise Mismatch(f"{word.argument} cannot be passed for `...`", word.keys)
    elif words.any("text", "path"):
        slot.type = ir.Pointer(ir.C_STRING) if is_behind else ir.C_STRING
    elif words.any("attribute", "fixed", "address", "host", "device", "memory"):
        slot.type = ir.Pointer(ir.Void())
    else:
        raise Mismatch("the type of `...` is not known; give it with `as`", words.role.keys)


@binder("attribute transient")
def by_option(call: Call, slot: Slot) -> None:
    word = slot.words.take("attribute")
    assert word is not None
    key = call.slot(word.argument)
    call.bind(key)
    table = attribute_table(call, key)
    assert key.value is not None
    keys: dict[ir.Type, list[int]] = {}
    for row in call.scope.tables.rows[table]:
        if isinstance(row.value, AttributeType) and (declared := row.value.declared):
            if isinstance(ir.resolve(ir.pointee(declared) or declared), ir.Signature):
                keys.setdefault(declared, []).append(row.key)
    made = ((tuple(own), callback.of_type(call, type_, slot.c_name)) for type_, own in keys.items())
    pinned = "keep" not in slot.words and not slot.words.take("transient")
    kind = Variadic(
        table, key.value, key.name, tuple((own, replace(each, pinned=pinned)) for own, each in made)
    )
    slot.takes(kind)
