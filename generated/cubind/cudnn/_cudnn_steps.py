"""A plan is a list of steps. Each runs something on the plan's arrays and its scratch memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from .._support import call
from .._support.cuda.plans.expected import Expected
from .._support.errors import wrong_type
from .._support.memory.buffers import Buffer
from .._support.memory.elements import encode
from ._cudnn_runs import Runner


@dataclass(eq=False)
class ByValue:
    """An input that is a number."""

    name: str
    element: str
    written = False
    nbytes = 0  # on the device

    def __str__(self) -> str:
        return f"{self.name}: {self.element}"

    def encoded(self, value: Any) -> bytes:
        if not isinstance(value, Real):
            raise wrong_type(self.name, "a number, as its example was", value)
        return encode(value, self.name, self.element)

    def find(self, value: Any) -> Buffer:
        return call.host(self.encoded(value), self.name)


class Scratch(NamedTuple):
    """A part of the workspace."""

    offset: int
    name: str = "a tensor between operations"


Slot: TypeAlias = Expected | ByValue
Place: TypeAlias = Slot | Scratch | bytes


def is_number(place: Place | None) -> bool:
    return isinstance(place, ByValue | bytes)


@dataclass
class Bindings:
    """Where each of a step's tensors is. Every pair starts with a tensor's id."""

    given: list[tuple[int, int]] = field(default_factory=list)  # the position of its slot
    constants: list[tuple[int, str]] = field(default_factory=list)  # its bytes, in hexadecimal
    scratch: list[tuple[int, int]] = field(default_factory=list)  # its offset in the workspace

    @classmethod
    def of(cls, places: Mapping[int, Place], slots: Sequence[Slot]) -> Bindings:
        made = cls()
        for number, place in places.items():
            if isinstance(place, bytes):
                made.constants.append((number, place.hex()))
            elif isinstance(place, Scratch):
                made.scratch.append((number, place.offset))
            else:
                made.given.append((number, [each is place for each in slots].index(True)))
        return made


class Step:
    """`candidates` gives the runners that could do it, the likeliest first."""

    def __init__(self, bindings: Bindings, candidates: Callable[[], Iterable[Runner]]) -> None:
        self.bindings, self._candidates = bindings, candidates
        self._constants = {k: call.host(bytes.fromhex(v), "") for k, v in bindings.constants}

    def candidates(self) -> Iterator[Runner]:
        return iter(self._candidates())

    def addresses(self, given: Sequence[int], workspace: int) -> dict[int, int]:
        """In the order of their ids."""
        pairs = [(number, given[position]) for number, position in self.bindings.given]
        pairs += [(number, workspace + offset) for number, offset in self.bindings.scratch]
        pairs += [(number, each.address) for number, each in self._constants.items()]
        return dict(sorted(pairs))
