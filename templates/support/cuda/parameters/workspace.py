"""Scratch memory that the caller may leave to the call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import index
from typing import Any

from ...call.tables import Apply, Later, Native, Parameter, Term, When
from ...memory.buffers import Buffer
from ..driver import address_of
from ..memory.staging import InStreamOrder, Wanted, aligned


def _or_wanted(
    nbytes: int | None, convert: Callable[[], Buffer], is_unused: object = False
) -> Buffer:
    if is_unused:
        return Buffer(0, 0)
    return convert() if nbytes is None else Wanted(max(index(nbytes), 0))


class _OnHost(bytearray):
    """A workspace that the call has made."""


def _or_on_host(value: Any, nbytes: int | None) -> Any:
    return value if nbytes is None else _OnHost(max(nbytes, 0)) or None


class OptionalWorkspace(Parameter):
    """An `array` that may be None. C then gets as many bytes as that needs, or else `size`.

    If `unused` is true, None is NULL. A size that is `volatile` is worked out at each call.
    """

    is_resource = is_memory = True

    def __init__(
        self, array: Any, size: str = "", *, unused: str = "", volatile: bool = False
    ) -> None:
        super().__init__()
        self.array, self.written, self.is_volatile = array, array.written, volatile
        self.size, self._unused = size or array.nbytes, unused
        self.is_on_host = array.places == ("host",)

    def named(self, name: str) -> None:
        self.name = name
        self.array.named(name)
        is_none = f"{name} is None"
        self._is_unused = self._unused and f"{is_none} and ({self._unused})"
        self._nbytes = When(f"{is_none} and not ({self._unused or False})", self.size)
        # As an argument, it is kept alive for as long as the stream needs it.
        self.becomes = Apply(_or_on_host, name, self._nbytes) if self.is_on_host else None

    def convert(self) -> Term:
        given = Later(self.array.convert())
        if self.is_on_host:
            return Apply(_or_wanted, None, given, is_unused=f"{self.name} is None")
        return Apply(_or_wanted, self._nbytes, given, is_unused=self._is_unused or None)

    def check(self) -> Term:
        return self.array.check()

    def uses(self) -> Term:
        return self.array.uses()

    def stage(self, queue: Term) -> Term:
        if self.is_on_host:
            return None
        return self.array.stage(queue) or Apply(aligned, self.converted, queue, None)

    def native(self) -> Native | None:
        return self.array.native()  # type: ignore[no-any-return]

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        """For memory in stream order: its size, and the functions that allocate and free it."""
        given, found = scope[self.name], scope[self.converted]
        is_asked = given is None if self.is_on_host else type(found) is Wanted
        if type(given) is _OnHost or (is_asked and self.is_volatile):
            return NotImplemented
        if type(scope["__staged"][self.name]) is InStreamOrder:
            return found.size, address_of("cuMemAllocAsync"), address_of("cuMemFreeAsync")
        return self.array.recipe(conversion, scope)
