"""A class whose copy constructor or `operator=` may do more than copy its bytes."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import sizeof
from typing import Any

from ..memory import blocks
from ..memory.arrays import Array
from ..memory.codecs import write
from ..memory.records import Nested
from .overloads import Overload
from .ranking import as_class


def _is_unused_element(record: Any) -> bool:
    """Whether it is still zero, in an array that `T.array(n)` made."""
    root = record
    while hasattr(owner := getattr(root, "_cubind_owner", None), "_cubind_block"):
        root = owner
    return isinstance(root, Array) and not any(bytes(record))


class CopiedByCxx(Nested):
    def __init__(self, plain: Nested, copying: Mapping[str, Overload]) -> None:
        super().__init__(plain.ctype, plain.size, plain.alignment)
        self.data_size, self.preset, self.copying = plain.data_size, plain.preset, copying

    def _overload(self, kind: str, words: str) -> Overload:
        if kind not in self.copying:
            name = self.ctype.__name__
            raise TypeError(f"a {name} cannot be copied: REPORT.md says why its {words} is missing")
        return self.copying[kind]

    def _source(self, value: Any) -> Any:
        return value if as_class(value, self.ctype) else self.argument(value)

    def construct(self, target: Any, value: Any) -> Any:
        """Whatever `target` was. A tuple or a dict has the arguments of another constructor."""
        if isinstance(value, tuple | list | dict):
            write(target, 0, bytes(self.data_size))
            target.__init__(**value) if isinstance(value, dict) else target.__init__(*value)
        else:
            constructor = self._overload("constructor", "copy constructor")
            constructor.invoke([self._source(value)], into=target)
        return target

    def duplicate(self, record: Any) -> Any:
        copy = self.construct(blocks.allocate(type(record), self.alignment), record)
        getattr(copy, "__dict__", {}).update(getattr(record, "__dict__", {}))  # of a subclass
        return copy

    def store(self, owner: Any, offset: int, value: Any) -> None:
        target, source = self.load(owner, offset), self._source(value)
        # A base has the virtual functions of the whole object, so that is the one to ask.
        whole = owner if not offset and isinstance(owner, self.ctype) else target
        if whole._cubind_is_constructed() and not _is_unused_element(target):
            self._overload("assignment", "`operator=`").invoke([source], whole)
        else:
            self.construct(target, source)

    def copy_items(self, owner: Any, offset: int, items: Any) -> None:
        for start in range(0, sizeof(items), self.size):
            if (item := self.load(items, start))._cubind_is_constructed():
                self.store(owner, offset + start, item)
            else:
                blocks.copy_into(owner, offset + start, item)
