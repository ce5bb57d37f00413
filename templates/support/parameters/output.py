"""Parameters that C writes and Python returns."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import addressof, byref
from typing import Any

from ..call.cells import CELLS, LETTERS
from ..call.failures import filled
from ..call.objects import Object
from ..call.results import Reader, Reading, read_with
from ..call.tables import Apply, Native, Parameter, Term, When, storage_recipe
from ..memory.codecs import Codec
from ..memory.elements import element_term, number_in
from .sequence import empty, items
from .text import characters, decode


class Storage(Parameter):
    """The base of the outputs."""

    is_output = is_returned = True

    def native(self) -> Native | None:
        return None if self.claim or self.measured else Native("storage")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return storage_recipe(conversion, scope[self.converted])


class Output(Storage):
    """One value of the type that `code` names."""

    def __init__(
        self,
        code: str,
        reading: Reading = None,
        *,
        nullable: bool = False,
        anyway: bool = False,
        omit: str = "",
    ) -> None:
        """C is not asked for it if the expression `omit` is true."""
        super().__init__()
        self.code, self.reading, self.nullable = code, reading, nullable
        self.is_given_anyway, self.omit = anyway, omit
        if isinstance(reading, Reader):
            self.claim, self.needs_context = reading.claim, reading.needs_context

    def convert(self) -> Term:
        return Apply(CELLS[self.code])

    def argument(self) -> Term:
        return When(f"not {self.omit}", self.converted) if self.omit else self.converted

    def undo(self) -> Term:
        return self.reading.undo() if isinstance(self.reading, Reader) else None

    def result(self) -> Term:
        value = read_with(self.reading, raw := f"{self.converted}[0]", self.name)
        is_there = f"{raw} is not None" if self.code == "text" else raw
        return When(is_there, value) if self.nullable else value

    def native(self) -> Native | None:
        return None if self.omit else super().native()

    def plain(self) -> tuple[str, object] | None:
        is_plain = self.code in LETTERS and not (self.nullable or isinstance(self.reading, Reader))
        return (LETTERS[self.code], self.reading) if is_plain else None


class Counter(Output):
    """It tells how much of another output there is, and is not returned."""

    is_returned = False


class OutputValue(Storage):
    """A complex number, or a vector."""

    def __init__(self, codec: Codec) -> None:
        super().__init__()
        self.codec = codec

    def convert(self) -> Term:
        return Apply(empty, self.codec, 1)

    def result(self) -> Term:
        return f"{self.converted}[0]"


def _stored_in(made: Object, record: object) -> Object:
    made._resource.keep("its storage", [record])
    return made


def _holding(record: Any, field: str, made: Object) -> Any:
    setattr(record, field, made)
    return record


class OutputRecord(Storage):
    def __init__(
        self, cls: Any, reading: Reader | None = None, *, field: str = "", anyway: bool = False
    ) -> None:
        """`reading` makes an object of the address in that field, and the record keeps it.

        With no field, the record's own address is a handle, and that is returned.
        """
        super().__init__()
        self.cls, self.reading, self.field, self.is_given_anyway = cls, reading, field, anyway
        self.claim = reading and reading.claim

    def convert(self) -> Term:
        return Apply(self.cls)

    def argument(self) -> Term:
        return Apply(byref, self.converted)

    def undo(self) -> Term:
        return self.reading and self.reading.undo()

    def plain(self) -> tuple[str, object] | None:
        return None if self.reading else ("", None)

    def result(self) -> Term:
        record = self.converted
        if self.field:
            made = read_with(self.reading, f"{record}.{self.field}", self.name)
            return Apply(_holding, record, repr(self.field), made)
        made = read_with(self.reading, Apply(addressof, record), self.name)
        return Apply(_stored_in, made, record) if self.reading else record


class _Counted(Storage):
    def __init__(
        self, capacity: str, count: str | None, within_capacity: str, measured: bool
    ) -> None:
        """`within_capacity` names a function that was told it, and must not count beyond it."""
        super().__init__(measured=measured)
        self.capacity, self._count, self._within_capacity = capacity, count, within_capacity

    def argument(self) -> Term:
        return f"{self.converted} or None" if self.measured else self.converted

    def count(self) -> Term:
        if self._within_capacity:
            return Apply(filled, self._count, self.converted, repr(self._within_capacity))
        return self._count


class OutputArray(_Counted):
    def __init__(
        self,
        element: Codec,
        capacity: str,
        count: str | None = None,
        *,
        within_capacity: str = "",
        measured: bool = False,
        within: str | None = None,
        as_list: bool = False,
    ) -> None:
        super().__init__(capacity, count, within_capacity, measured)
        self.element, self.within, self.as_list = element, within, as_list

    def convert(self) -> Term:
        return Apply(empty, self.element, self.capacity)

    def result(self) -> Term:
        found = Apply(items, self.converted, self.count(), self.within)
        return found if self.as_list else Apply(tuple, found)


def _characters_in(array: Any, count: int | None, is_text: bool) -> str | bytes:
    return decode(array.value[:count]) if is_text else array.raw[:count]


class OutputBytes(_Counted):
    def __init__(
        self,
        capacity: str,
        count: str | None = None,
        *,
        within_capacity: str = "",
        measured: bool = False,
        text: bool = False,
    ) -> None:
        super().__init__(capacity, count, within_capacity, measured)
        self.text = text

    def convert(self) -> Term:
        return Apply(characters, self.capacity)

    def result(self) -> Term:
        return Apply(_characters_in, self.converted, self.count(), self.text)


class OutputNumber(Storage):
    """Its type may be another output, so there is capacity for the largest."""

    def __init__(self, element: str) -> None:
        super().__init__()
        self.element = element

    def convert(self) -> Term:
        return Apply(characters, 16)

    def result(self) -> Term:
        return Apply(number_in, self.converted, element_term(self.element))
