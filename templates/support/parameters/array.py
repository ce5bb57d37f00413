"""Memory as an argument: its element type and size are checked before the call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

from ..call.base_kinds import Options
from ..call.shapes import check_pattern
from ..call.tables import Apply, Native, Parameter, Term, When
from ..memory.buffers import Buffer, any_buffer, host_buffer
from ..memory.codecs import integer
from ..memory.elements import element_in, element_term, size_term, stands_for
from . import text as strings


def check(
    found: Buffer, name: str, element: str | None, nbytes: int, exact: bool = False, /
) -> Buffer:
    """With `exact`, an array must have the very element type, if it has one."""
    found.needed = nbytes
    if element and found.element != element and (given := element_in(found)) not in (None, element):
        is_byte = given == "bool" and element in ("int8", "uint8")
        if not is_byte and (exact or not stands_for(str(given), element)):
            raise ValueError(f"{name} has {given} elements, but {element} is expected")
    if found.nbytes is not None:
        if found.nbytes < nbytes:
            raise too_small(found, name, nbytes)
        if type(nbytes) is not int or not found.dense:
            check_pattern(found, name, nbytes, element)
    return found


def too_small(found: Buffer, name: str, nbytes: int) -> ValueError:
    return ValueError(f"{name} has {found.nbytes} bytes, but {int(nbytes)} are needed")


def host(
    value: Any, name: str, element: str | None = None, nbytes: int = 0, *, written: bool = False
) -> Buffer:
    return check(host_buffer(value, name, written), name, element, nbytes)


def whole_size(found: Buffer, name: str) -> int:
    if found.nbytes is None:
        raise TypeError(f"the size of {name} is unknown; give (address, nbytes)")
    if not found.dense:
        raise ValueError(f"{name} is not contiguous")
    return found.nbytes


def sized(find: Callable[[Any, str], Buffer], value: Any, name: str, element: str | None) -> Buffer:
    """A buffer that goes with its size, such as a workspace: a buffer, None or a pair."""
    if value is None:
        return Buffer(0, 0)
    if not isinstance(value, tuple) or len(value) != 2:
        found = find(value, name)
        return check(found, name, element, whole_size(found, name))
    nbytes = integer(value[1], f"the size of {name}", 0, 1 << 63)
    found = check(find(value[0], name), name, element, nbytes)
    found.nbytes, found.shape = nbytes, None
    return found


def host_sized(
    value: Any, name: str, element: str | None = None, *, written: bool = False
) -> Buffer:
    return sized(partial(host_buffer, writable=written), value, name, element)


def _at_least(found: Buffer, name: str, nbytes: int) -> None:
    if found.size < nbytes:
        raise too_small(found, name, nbytes)


class Memory(Parameter):
    """The base of the kinds of buffers."""

    is_resource = is_memory = True
    places: tuple[str, ...] = ("host",)

    def __init__(self, written: bool, text: bool, **options: Unpack[Options]) -> None:
        """With `text`, a str will do too."""
        super().__init__(**options)
        self.written, self.text = written, text

    def applied(self, function: Callable[..., Any], /, *inputs: Term, **named: Term) -> Apply:
        given = Apply(strings.encoded, self.name) if self.text else self.name
        return Apply(function, given, repr(self.name), *inputs, **named)

    def uses(self) -> Term:
        return [[repr(self.name), self.converted, self.written]]

    def native(self) -> Native | None:
        return Native("array", flags=self.places)


class HostArray(Memory):
    """It has elements of that type, and at least `length` of them or else `nbytes`."""

    _convert: Any = host

    def __init__(
        self,
        element: str | None = None,
        length: str | None = None,
        *,
        nbytes: str | None = None,
        written: bool = False,
        text: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(written, text, **options)
        self.element, self.nbytes = element_term(element), nbytes
        if length:
            self.nbytes = f"{size_term(element)} * ({length})"

    def convert(self) -> Term:
        sizes = [self.nbytes] if self.nbytes else []
        return self.applied(type(self)._convert, self.element, *sizes, written=self.written)

    def unused(self) -> str:
        unused = super().unused()
        return f"({unused}) or not ({self.nbytes})" if unused and self.nbytes else unused

    def native(self) -> Native | None:
        return Native("array", flags=(*self.places, *["shaped"] * bool(self.nbytes)))

    def found_again(self) -> Term:
        return When(
            f"{self.name} is not None", Apply(any_buffer, self.name, repr(self.name), False)
        )


class SizedHostArray(Memory):
    """It supplies its own size, as a workspace does. That must be at least `nbytes`."""

    _convert: Any = host_sized

    def __init__(
        self,
        element: str | None = None,
        *,
        nbytes: str | None = None,
        written: bool = False,
        text: bool = False,
    ) -> None:
        super().__init__(written, text)
        self.element, self.nbytes = element_term(element), nbytes

    def convert(self) -> Term:
        return self.applied(type(self)._convert, self.element, written=self.written)

    def check(self) -> Term:
        return self.nbytes and Apply(_at_least, self.converted, repr(self.name), self.nbytes)
