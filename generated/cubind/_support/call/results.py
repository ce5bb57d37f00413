"""How what C gives becomes a Python value, and how it is released."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any, TypeAlias

from ..memory.buffers import as_pointer
from ..memory.resources import Claim, is_claimed
from .objects import Object, with_owner
from .tables import Apply, Parameter, Rule, Table, Term, When


class Reader:
    """Makes a value of what C gave, from more than that alone."""

    claim: Term = None
    needs_context = False

    def read(self, raw: Term, claim: str) -> Term:
        raise NotImplementedError

    def undo(self) -> Term:
        """What follows a failure."""


Reading: TypeAlias = Reader | Callable[[Any], Any] | None


def read_with(reading: Reading, raw: Term, name: str) -> Term:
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
        self.needs_context = cls._needs_context

    def read(self, raw: Term, claim: str) -> Term:
        made = Apply(
            self.cls._owning_once if self.reused else self.cls._owning, raw, claim, self.within
        )
        return made if self.on_device is None else Apply(self.cls._placed, made, self.on_device)


class Returns(Rule):
    """The C function's own result, or an expression of it, is the first value that is returned."""

    is_given_anyway = False

    def __init__(self, reading: Reading = None, of: str = "RESULT", *, nullable: bool = False):
        self.reading, self.of, self.nullable = reading, of, nullable
        self.claim = reading.claim if isinstance(reading, Reader) else None

    def undo(self) -> Term:
        return self.reading.undo() if isinstance(self.reading, Reader) else None

    def result(self) -> Term:
        value = read_with(self.reading, self.of, "RESULT")
        return When(self.of, value) if self.nullable else value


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
