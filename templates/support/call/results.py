"""The kinds of outputs, and the ways in which what C gives becomes a Python value."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from ctypes import addressof, byref, c_void_p
from functools import partial
from typing import Any, TypeAlias

from ..c.buffers import as_pointer
from ..c.codecs import Codec
from ..c.resources import Claim, Release, is_claimed
from .attributes import Attribute, AttributeList, reserve_attribute
from .cells import CELLS, LETTERS
from .elements import element_term, number_in
from .failures import filled
from .objects import Object, with_owner
from .sequences import empty, items, items_at
from .strings import bytes_at, characters, decode, freeing, text_at
from .tables import Apply, Later, Native, Parameter, Rule, Table, Term, When, storage_recipe


class Reader:
    """Makes a value of what C gave, from more than that alone."""

    claim: Term = None

    def read(self, raw: Term, claim: str) -> Term:
        raise NotImplementedError

    def undo(self) -> Term:
        """What follows a failure."""


Reading: TypeAlias = Reader | Callable[[Any], Any] | None


def _read(reading: Reading, raw: Term, name: str) -> Term:
    if isinstance(reading, Reader):
        return reading.read(raw, f"__claim_{name}")
    return raw if reading is None else Apply(reading, raw)


def rescue(claim: Claim, read: Callable[[], object]) -> None:
    """The object that `read` makes is dropped at once, and so destroyed."""
    if claim and not is_claimed(claim):
        read()


def as_address(raw: int | None) -> int:
    return raw or 0


class Borrowed(Reader):
    def __init__(self, cls: type[Object], *, within: str | None = None) -> None:
        self.cls, self.within = cls, within

    def read(self, raw: Term, claim: str) -> Term:
        return Apply(self.cls._borrowed, raw, self.within)


class Owned(Reader):
    def __init__(
        self,
        cls: type[Object],
        release: Callable[..., None],
        *,
        within: str | None = None,
        with_parent: bool = False,
        reused: bool = False,
        on_device: bool | None = None,
    ) -> None:
        """`with_parent`: the release takes the parent too. What is `reused` may be ours already."""
        self.cls, self.within, self.reused, self.on_device = cls, within, reused, on_device
        self.claim = Apply(with_owner, release, within) if with_parent else release

    def read(self, raw: Term, claim: str) -> Term:
        made = Apply(
            self.cls._owning_once if self.reused else self.cls._owning, raw, claim, self.within
        )
        return made if self.on_device is None else Apply(self.cls._placed, made, self.on_device)


class Copied(Reader):
    """With no `element`, it is bytes; with no `count`, one element."""

    def __init__(self, element: Codec | None, count: str | None = None) -> None:
        self.element, self.count = element, count

    def read(self, raw: Term, claim: str) -> Term:
        if self.element is None:
            return Apply(bytes_at, raw, self.count)
        found = Apply(items_at, raw, self.element, self.count or 1)
        return found if self.count else Apply(list.pop, found)


class CopiedText(Reader):
    def __init__(self, count: str | None = None, *, width: int = 1) -> None:
        self.count, self.width = count, width

    def read(self, raw: Term, claim: str) -> Term:
        return Apply(text_at, raw, self.count, width=self.width)


class Freed(Reader):
    """A copy, after which C's own is released."""

    def __init__(self, copy: Reader, release: Release) -> None:
        self.copy, self.claim = copy, release

    def read(self, raw: Term, claim: str) -> Term:
        return Apply(freeing, raw, claim, Later(self.copy.read(raw, claim)))


class Returns(Rule):
    """The C function's own result, or an expression of it, is the first value that is returned."""

    is_given_anyway = False

    def __init__(self, reading: Reading = None, of: str = "RESULT", *, nullable: bool = False):
        self.reading, self.of, self.nullable = reading, of, nullable
        self.claim = reading.claim if isinstance(reading, Reader) else None

    def undo(self) -> Term:
        return self.reading.undo() if isinstance(self.reading, Reader) else None

    def result(self) -> Term:
        value = _read(self.reading, self.of, "RESULT")
        return When(self.of, value) if self.nullable else value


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
        self.claim = reading.claim if isinstance(reading, Reader) else None

    def convert(self) -> Term:
        return Apply(CELLS[self.code])

    def argument(self) -> Term:
        return When(f"not {self.omit}", self.converted) if self.omit else self.converted

    def undo(self) -> Term:
        return self.reading.undo() if isinstance(self.reading, Reader) else None

    def result(self) -> Term:
        value = _read(self.reading, raw := f"{self.converted}[0]", self.name)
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
            made = _read(self.reading, f"{record}.{self.field}", self.name)
            return Apply(_holding, record, repr(self.field), made)
        made = _read(self.reading, Apply(addressof, record), self.name)
        return Apply(_stored_in, made, record) if self.reading else record


class _Counted(Storage):
    def __init__(self, room: str, count: str | None, within_room: str, measured: bool) -> None:
        """If the function `within_room` was told the room, a count beyond that is its fault."""
        super().__init__(measured=measured)
        self.room, self._count, self._within_room = room, count, within_room

    def argument(self) -> Term:
        return f"{self.converted} or None" if self.measured else self.converted

    def count(self) -> Term:
        if self._within_room:
            return Apply(filled, self._count, self.converted, repr(self._within_room))
        return self._count


class OutputArray(_Counted):
    def __init__(
        self,
        element: Codec,
        room: str,
        count: str | None = None,
        *,
        within_room: str = "",
        measured: bool = False,
        within: str | None = None,
        as_list: bool = False,
    ) -> None:
        super().__init__(room, count, within_room, measured)
        self.element, self.within, self.as_list = element, within, as_list

    def convert(self) -> Term:
        return Apply(empty, self.element, self.room)

    def result(self) -> Term:
        found = Apply(items, self.converted, self.count(), self.within)
        return found if self.as_list else Apply(tuple, found)


def _characters_in(array: Any, count: int | None, is_text: bool) -> str | bytes:
    return decode(array.value[:count]) if is_text else array.raw[:count]


class OutputBytes(_Counted):
    def __init__(
        self,
        room: str,
        count: str | None = None,
        *,
        within_room: str = "",
        measured: bool = False,
        text: bool = False,
    ) -> None:
        super().__init__(room, count, within_room, measured)
        self.text = text

    def convert(self) -> Term:
        return Apply(characters, self.room)

    def result(self) -> Term:
        return Apply(_characters_in, self.converted, self.count(), self.text)


class OutputNumber(Storage):
    """Its type may be another output, so there is room for the largest."""

    def __init__(self, element: str) -> None:
        super().__init__()
        self.element = element

    def convert(self) -> Term:
        return Apply(characters, 16)

    def result(self) -> Term:
        return Apply(number_in, self.converted, element_term(self.element))


class OutputAttribute(Storage):
    """Its type is in `types`, under `key`. With `several`, that is an array of keys."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        types: Mapping[object, str],
        key: str,
        room: str | None = None,
        *,
        nbytes: str | None = None,
        count: str | None = None,
        several: bool = False,
    ) -> None:
        super().__init__()
        self.reserve = partial(AttributeList if several else reserve_attribute, codec_of, types)
        self.key, self.room, self.nbytes, self.count = key, room, nbytes, count
        self.several = several

    def convert(self) -> Term:
        return Apply(self.reserve, self.key, repr(self.name), room=self.room)

    def result(self) -> Term:
        read = AttributeList.read if self.several else Attribute.read
        return Apply(read, self.converted, nbytes=self.nbytes, count=self.count)


class Releases(Rule):
    """The call destroys something. It is made only by whoever empties `claim`."""


class _Address(Parameter):
    def __init__(self, indirect: bool = False) -> None:
        super().__init__()
        self.indirect = indirect

    def convert(self) -> Term:
        return (
            Apply(byref, Apply(c_void_p, self.name))
            if self.indirect
            else Apply(as_pointer, self.name)
        )


class _Claim(Parameter):
    is_passed, replaces = False, True

    def convert(self) -> Term:
        return None


def release(*, indirect: bool = False, owner: int | None = None) -> Table:
    """A `Release`. C may take a pointer to the handle, and at some position its parent."""
    passed = [("address", _Address(indirect))]
    if owner is not None:
        passed.insert(owner, ("owner", _Address()))
    table = Table(**dict(passed), claim=_Claim()).where(Releases())
    table.given = [*["owner"] * (owner is not None), "address", "claim"]
    return table
