"""Chooses among C++ overloads, and calls one.

An overload's row has its `thunk`, its `cxx` name, the types of its `parameters` and `result`, and
whether it is `explicit`. One that cannot be called has a `refusal` in place of a thunk, and is
there so that no other is called where C++ would choose it.

A type here is a code of `c/tables.py`, or `text`, `stream`, or `auto` for a template's parameter,
with its number and perhaps `*`.
Before it, `&` marks a reference or an array that C++ may write to and `=` one that it may not;
`=text` is a `std::string`. A pointer is `*T`, or `*=T` to const.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from ctypes import addressof, sizeof
from typing import Any, NamedTuple

from ..memory import blocks
from ..memory.arrays import Array, ArrayOf, array_class
from ..memory.codecs import NUMBERS, Codec, write
from ..memory.records import Nested, Record
from .arguments import Arguments, checked, converted
from .lifetimes import Reach, parts, pointers_in
from .ranking import Ranking, type_of
from .shim import Shim

_WORD = NUMBERS["u64"]
_NO_VALUE = ("text", "stream", "void")


def _made(record: Any) -> Any:
    return record._cubind_made() if hasattr(record, "_cubind_made") else record


class Overload:
    def __init__(self, shim: Shim, ranking: Ranking, row: Mapping[str, Any]) -> None:
        self.shim, self.ranking, self.tables = shim, ranking, ranking.tables
        self.index, self.display = row.get("thunk", -1), row["cxx"]
        self.result, self.refusal = row.get("result", "void"), row.get("refusal", "")
        self.explicit = row.get("explicit", False)
        self.names, self.codes = list(row["parameters"]), list(row["parameters"].values())

    def arrange(self, values: Sequence[Any], named: dict[str, Any]) -> list[Any] | None:
        rest = self.names[len(values) :]
        if len(values) > len(self.names) or set(rest) != named.keys():
            return None
        return [*values, *(named[name] for name in rest)]

    def cost(self, values: Sequence[Any], may_construct: bool = True) -> int | None:
        total, deduced = 0, dict[str, object]()
        for code, value in zip(self.codes, values, strict=True):
            if code.startswith("auto") and code[4:5].isdigit():
                if deduced.setdefault(code, type_of(value)) != type_of(value):
                    return None
            if (cost := self.ranking.cost(code, value, may_construct)) is None:
                return None
            total += cost
        return total

    def invoke(
        self, values: Sequence[Any], this: Any = None, into: Any = None
    ) -> tuple[Any, int, Any]:
        """The result's owner, its offset there and its codec; with no codec, just the value."""
        if self.refusal:
            raise TypeError(f"C++ would call {self.display}, which is not bound: {self.refusal}")
        arguments = Arguments(self.shim, self.tables)
        if this is not None:
            arguments.place(checked(this))
        for pair in zip(self.codes, values, strict=True):
            arguments.add(*pair)
        by_reference, code = self.result[0] in "&=", self.result.lstrip("&=")
        codec = _WORD if code[0] == "*" or code in _NO_VALUE else self.tables.codec(code)
        if into is not None:
            out = into
        elif isinstance(codec, Nested) and not by_reference:
            out = blocks.allocate(codec.ctype, codec.alignment)
        else:
            out = array_class(_WORD if by_reference else codec, 1)()
        reach = Reach(self.shim, arguments.holders, arguments.pointers)
        text = self._call(arguments, out)
        reach.keep(out)
        arguments.write_back(self.display)
        if "stream" in self.codes:
            values[self.codes.index("stream")].write(text)
        if isinstance(out, Record):
            return _made(out), 0, None
        if code in _NO_VALUE:
            return text if code == "text" else None, 0, None
        return (*self._referent(out[0], codec, reach), codec) if by_reference else (out, 0, codec)

    def _call(self, arguments: Arguments, out: Any) -> str:
        """A call that fails leaves its records as they were."""
        before = [(each, bytes(each)) for each in arguments.holders if isinstance(each, Record)]
        try:
            return self.shim.call(
                self.index, arguments.addresses, addressof(out), arguments.fences, self.display
            )
        except BaseException:
            for record, data in before:
                write(record, 0, data)
            raise

    def _is_field(self, record: Any, offset: int, codec: Codec) -> bool:
        if not 0 <= offset <= sizeof(record) - codec.size:
            return False
        if isinstance(record, Array):
            return True
        in_padding = codec.mask() & ~(record._cubind_codec.mask() >> 8 * offset)
        # C++ may refer to the place just past an array, so the sanitizer lets it by.
        ends = (
            at + each.size
            for at, each in parts(record._cubind_codec)
            if isinstance(each, ArrayOf) and each.element is codec
        )
        indexed = any(code.lstrip("=")[0] in "iu" for code in self.codes)
        return not in_padding and not (indexed and offset in ends)

    def _referent(self, address: int, codec: Codec, reach: Reach) -> tuple[Any, int]:
        """A reference is followed only into what the call could get at, or to a static variable."""
        for record in reach.records:
            if self._is_field(record, offset := address - addressof(record), codec):
                return record, offset
        window, end = array_class(NUMBERS["u8"], codec.size), address + codec.size
        hosts = [e for e in reach.around(address, codec.size) if not isinstance(e, Record | Array)]
        if hosts:
            return blocks.place(window, address, blocks.Block(end), hosts[0]), 0
        if self.shim.is_static(address):
            return blocks.place(window, address, blocks.Block(end, foreign=True), None), 0
        if reach.has_host_arrays or not any(map(pointers_in, reach.records)):
            raise IndexError(f"{self.display}: index out of range")
        raise ValueError(f"{self.display}: the element is not in a host array, so it is not read")

    def __call__(self, values: Sequence[Any], this: Any = None) -> Any:
        owner, offset, codec = self.invoke(values, this)
        if codec is None or (
            not offset and isinstance(codec, Nested) and isinstance(owner, codec.ctype)
        ):
            return owner
        return codec.load(owner, offset)

    def assign(self, values: Sequence[Any], this: Any, value: Any) -> None:
        owner, offset, codec = self.invoke(values, this)
        if isinstance(codec, Nested) and not isinstance(value, codec.ctype):
            value = converted(codec, value)
        codec.store(owner, offset, value)


class Choice(NamedTuple):
    cost: int
    overload: Overload
    values: list[Any]


def choose(
    overloads: Sequence[Overload],
    values: Sequence[Any],
    named: dict[str, Any],
    may_construct: bool = True,
) -> Choice | None:
    """The cheapest, and of equals the first declared."""
    best = None
    for overload in overloads:
        arranged = overload.arrange(values, named)
        cost = None if arranged is None else overload.cost(arranged, may_construct)
        if arranged is not None and cost is not None and (best is None or cost < best.cost):
            best = Choice(cost, overload, arranged)
    return best


def no_match(
    overloads: Sequence[Overload], values: Sequence[Any], named: dict[str, Any]
) -> TypeError:
    def shown(value: Any) -> str:
        return f"{type(value).__name__}{f' of {value.dtype}' if hasattr(value, 'dtype') else ''}"

    given = [*map(shown, values), *(f"{name}={shown(value)}" for name, value in named.items())]
    known = "".join(f"\n  {each.display}" for each in overloads if not each.refusal)
    return TypeError(f"no overload takes ({', '.join(given)}); there are:{known}")
