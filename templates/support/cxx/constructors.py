"""Makes an object of a C++ class: by a constructor, as a copy, or from its fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..memory.arrays import ArrayOf
from ..memory.records import Record, assign, from_buffer
from .arguments import checked
from .copies import CopiedByCxx
from .overloads import Choice, Overload, choose, no_match
from .ranking import CONVERTED, as_class, derivation_cost, is_complex


class Constructors:
    def __init__(self, cls: Any, overloads: list[Overload], by_keyword: bool) -> None:
        self.cls, self.overloads, self.by_keyword = cls, overloads, by_keyword
        self.take_arguments = any(each.codes and not each.refusal for each in overloads)
        self.by_fields = not by_keyword and not self.take_arguments
        self.is_one_array = [type(f.codec) for f in cls._cubind_fields.values()] == [ArrayOf]
        self.implicit = [each for each in overloads if not each.explicit]
        self.of_one_array = [
            each for each in overloads if [code.lstrip("&=")[0] for code in each.codes] == ["["]
        ]

    def _choose(self, values: Sequence[Any], named: dict[str, Any]) -> Choice | None:
        """Several values also suit a constructor that takes one array."""
        best = choose(self.overloads, values, named)
        if best is None and len(values) > 1 and not named:
            return choose(self.of_one_array, [values], {})
        return best

    def initialize(self, this: Any, values: Sequence[Any], named: dict[str, Any]) -> None:
        best = self._choose(values, named)
        if len(values) == 1 and not named and (found := as_class(values[0], self.cls)):
            if best is None or derivation_cost(found[1]) <= best.cost:
                return self._copy(this, checked(values[0]), found[0])
        if best and not (best.overload.refusal and named and self.by_keyword):
            if self.take_arguments or not values:
                best.overload.invoke(best.values, into=this)
                return None
        if self.by_keyword and values and not self.take_arguments:
            raise TypeError(
                f"the constructor of {self.cls.__name__} is not bound, as REPORT.md explains; "
                "give its fields by name"
            )
        if not self.by_fields and (values or not self.by_keyword):
            raise no_match(self.overloads, values, named)
        return self._from_fields(this, values, named)

    def _copy(self, this: Any, source: Any, part: Any) -> None:
        if isinstance(codec := self.cls._cubind_codec, CopiedByCxx):
            codec.construct(this, source)
        else:
            assign(this, from_buffer(self.cls, part))

    def _from_fields(self, this: Any, values: Sequence[Any], named: dict[str, Any]) -> None:
        if (default := choose(self.overloads, [], {})) and not default.overload.refusal:
            default.overload.invoke([], into=this)
        fields = self.cls._cubind_fields
        values = [values] if len(values) > 1 and self.is_one_array else values
        given = dict(zip(fields, values, strict=False))
        if len(values) > len(fields) or given.keys() & named.keys():
            Record.__init__(this, *values, **named)  # which says what is wrong
        given |= named
        for name in [name for name in given if name in fields]:
            if isinstance(codec := fields[name].codec, CopiedByCxx):
                codec.construct(codec.load(this, fields[name].offset), given.pop(name))
        Record.__init__(this, **given)

    def conversion(self, value: Any) -> int | None:
        """What it costs to make one of these from a value, or from a tuple of arguments."""
        if is_complex(value):
            return CONVERTED if hasattr(self.cls, "__complex__") else None
        if not isinstance(value, tuple | list):
            best = choose(self.implicit, [value], {}, may_construct=False)
        elif self.by_fields:
            fits = len(value) <= len(self.cls._cubind_fields) or self.is_one_array
            return CONVERTED if fits else None
        elif len(value) == 1 and isinstance(value[0], tuple | list):
            return None
        else:
            best = self._choose(value, {})
        return best.cost if best else None
