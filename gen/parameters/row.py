"""What a kind writes its entry in a function's table with."""

from dataclasses import dataclass

from ..model import results, types
from ..model.arguments import Length, Part
from ..model.expressions import NONE, Literal, Node, Variable
from ..model.functions import Entry
from ..resolve.scope import ELEMENTS, HELPERS
from ..syntax import type_codes, unparse
from ..syntax.aliases import Names
from ..syntax.unparse import literal


@dataclass
class Table:
    names: Names
    entries: tuple[Entry, ...] = ()
    rules: tuple[Node, ...] = ()

    def __post_init__(self) -> None:
        taken = {each.name for each in self.entries}
        # In an expression, `_` has the names that a parameter hides.
        self.within = Names.of(
            call="" if taken.isdisjoint({*HELPERS, "answer"}) else "_",
            **{name: f"_.{name}" if name in taken else name for name in ("library", "gpu")},
        )

    def make(self, cls: str, *given: object, **named: object) -> str:
        """A node is an expression. Trailing None and false options are left out."""
        module, _, name = cls.partition(".")
        parts = [self.text(each) for each in given]
        while parts and parts[-1] == "None":
            parts.pop()
        parts += [f"{key}={self.text(each)}" for key, each in named.items() if each]
        return f"{getattr(self.names, module).member(name)}({', '.join(parts)})"

    def text(self, value: object) -> str:
        return literal(self.expression(value)) if isinstance(value, Node) else str(value)

    def expression(self, node: Node) -> str:
        match node:
            case Length(array=array, optional=optional):
                return f"len({self.expression(array)}{' or ()' * optional})"
            case Part(holder=holder, part=part):
                return f"{self.expression(holder)}.{part}"
            case results.Snapshot(array=array):
                return f"tuple({self.expression(array)})"
            case results.Read(type=types.Enum(name=name), raw=raw):
                return f"{self.within.library.member(name)}({self.expression(raw)})"
            case results.Nullable(raw=raw, value=value):
                return f"{self.expression(value)} if {self.expression(raw)} else None"
        return unparse.write(node, self.within, self.expression)

    def cls(self, type_: types.Enum | types.Record | types.Handle) -> str:
        return self.names.library.member(type_.name)

    def codec(self, type_: types.Type) -> str:
        return f'{self.names.codec}("{type_codes.code(type_)}")'

    def attributes(self, table: str) -> tuple[str, str]:
        return str(self.names.codec), self.names.library.member(f"_{table}")

    def element(self, node: Node | None) -> str | None:
        """An element type stands for itself, so a parameter of such a name needs brackets."""
        match node:
            case Literal(value=str(name)) if name in ELEMENTS:
                return literal(name)
            case Variable(name=name) if name in ELEMENTS:
                return literal(f"({name})")
        return None if node in (None, NONE) else self.text(node)


@dataclass(kw_only=True)
class Row(Table):
    entry: Entry
    options: dict[str, object]  # the keywords that any kind may have, such as `optional`
