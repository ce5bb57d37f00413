"""The kinds of arrays that may be on a device."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self, Unpack

from ...call import objects
from ...call.base_kinds import Options
from ...call.tables import Apply, Native, Term
from ...parameters import array
from .. import operands
from ..memory import staging
from . import info


class _Staging:
    """What the kinds of memory that may be on a device have in common."""

    converted: Any
    written: bool
    is_workspace = False  # C may write to it, whatever the prototype says
    has_size = True
    _alignment: str | None = None
    _staged: tuple[str, ...] = ()

    def aligned(self: Any, alignment: str) -> Any:
        """C gets a copy of one that is not at a multiple of so many bytes."""
        self._alignment = alignment
        return self

    def staged(self: Any, holder: str, *others: str) -> Any:
        """C gets what the holder's `_stage` gives for it."""
        self._staged = holder, *others
        return self

    def stage(self, queue: Term) -> Term:
        how = self.converted, queue, self._alignment, self.written or self.is_workspace
        if self._staged:
            return Apply(staging.staged, *how, self.has_size, *self._staged)
        return Apply(staging.aligned, *how) if self._alignment else None

    def _flagged(self, native: Native | None, is_typed: bool = True) -> Native | None:
        """An untyped buffer may be known to its holder by its address."""
        more = ["aligned"] * bool(self._alignment) + ["aligned", "shaped"] * bool(self._staged)
        more += ["addressed"] * bool(self._staged and not is_typed)
        return native and native._replace(flags=(*native.flags, *more))

    def recipe(self: Any, conversion: Any, scope: Mapping[str, Any]) -> object:
        """The address of the memory that C gets in its place, if there is any."""
        if not self._staged or (found := scope[self.converted]) is None:
            return None
        if not scope.get(self._staged[0], objects.Object)._has_repeatable_checks:
            return NotImplemented
        other = scope["__staged"][self.name].enter_result
        return None if other is found else other.address


class AnyArray(_Staging, array.HostArray):
    """On the host or on a device."""

    places: tuple[str, ...] = ("host", "device")
    _convert: Any = operands.memory

    def __init__(self, *given: Any, bounded: bool = False, **options: Any) -> None:
        """It is `bounded` if a count's check tells how much of it the call uses."""
        super().__init__(*given, **options)
        self.has_size = bounded or bool(self.nbytes)

    def native(self) -> Native | None:
        return self._flagged(super().native(), self.element is not None or not self.has_size)


class Array(AnyArray):
    """On a device. With `as_storage`, the types that C programs keep its elements in will do."""

    places = ("device",)
    _convert = operands.device

    def __init__(self, *given: Any, as_storage: bool = False, **options: Any) -> None:
        super().__init__(*given, **options)
        self.as_storage, self._meaning = as_storage, ""

    def reports(self, meaning: str) -> Self:
        """If it is None, the call reads it itself, and raises for a number that is not zero."""
        self._meaning, self.optional = meaning, True
        return self

    def stage(self, queue: Term) -> Term:
        if not self._meaning:
            return super().stage(queue)
        blame = "_.library", "FUNCTION", repr(self._meaning)
        return Apply(info.reported, self.converted, queue, repr(self.name), self.nbytes, *blame)

    def applied(self, function: Any, /, *inputs: Term, **named: Term) -> Apply:
        return super().applied(function, *inputs, **named, as_storage=self.as_storage)


class SizedAnyArray(_Staging, array.SizedHostArray):
    places: tuple[str, ...] = ("host", "device")
    is_workspace = True
    _convert = operands.memory_sized

    def native(self) -> Native | None:
        return self._flagged(super().native(), is_typed=False)


class SizedArray(SizedAnyArray):
    places = ("device",)

    def convert(self) -> Term:
        return self.applied(operands.device_sized, self.element, written=self.written)


class Operand(_Staging, array.Memory):
    """Device memory that a descriptor describes."""

    places = ("device",)
    has_size = False

    def __init__(self, descriptor: str, *, written: bool = False, **options: Unpack[Options]):
        super().__init__(written, False, **options)
        self.descriptor = descriptor

    def convert(self) -> Term:
        return self.applied(operands.operand, self.descriptor, written=self.written)

    def native(self) -> Native | None:
        return self._flagged(Native("array", flags=("device", "shaped")))
