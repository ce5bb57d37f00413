"""The rule for a call's arrays as a whole: their overlaps, and what their libraries track."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from .. import foreign_arrays
from ..memory.buffers import Buffer, Use
from .overlap import InPlace, check_apart
from .tables import Apply, Later, Parameter, Rule, Table, Term, When, names_in

USES = "__uses"  # the variable that has them all


def gather(parts: Iterable[Iterable[Any]]) -> list[Use]:
    """Without what is None, or a number."""
    return [use for part in parts for use in part if type(use[1]) is Buffer]


def _check(
    parts: Iterable[Iterable[Any]], in_place: Callable[[], InPlace] | None, runs_code: bool
) -> list[Use]:
    uses = gather(parts)
    if in_place and len(uses):
        check_apart(uses, in_place)
    for _, found, _ in uses:
        if found.is_tracked:
            foreign_arrays.check_gradients(uses, runs_code)
            break
    return uses


def note_writes(uses: Iterable[Use]) -> None:
    for _, found, written in uses:
        if written and found.is_tracked:
            foreign_arrays.note_write(found.holder)


def _track(holders: Mapping[int, Parameter], *arguments: object) -> None:
    """For the C module, which does this itself for the arguments that are arrays."""
    parts = [kind.arrays_in(arguments[position]) for position, kind in holders.items()]
    note_writes(_check(parts, None, runs_code=True))


class Together(Rule):
    """`names` are the parameters that are, or hold, the arrays which the call works on.

    If they are `disjoint`, an output may share memory only with what is `in_place` with it.
    """

    def __init__(self, *names: str, disjoint: bool = False) -> None:
        self.names, self.disjoint = names, disjoint

    def join(self, table: Table) -> None:
        self.table, self.kinds = table, {name: table.parameters[name] for name in self.names}

    def _in_place(self) -> Term:
        return {name: term for name, kind in self.kinds.items() if (term := kind.sharing())}

    def conclude(self) -> tuple[Term, str]:
        parts = [each.uses() for each in self.kinds.values()]
        parts += (each.uses() for each in self.table.rules)
        in_place = Later(self._in_place()) if self.disjoint else None
        runs_code = any(kind.runs_code for kind in self.kinds.values())
        return Apply(_check, [*filter(None, parts)], in_place, runs_code), USES

    def begin(self) -> Term:
        return When(USES, Apply(note_writes, USES))

    def depends_on(self) -> Iterator[str]:
        yield from names_in(self._in_place())
        yield from (name for name, kind in self.kinds.items() if kind.is_holder)

    def flags(self, name: str) -> tuple[str, ...]:
        writes = any(kind.written or kind.runs_code for kind in self.kinds.values())
        kind = self.kinds.get(name)
        return ("watched", *["written"] * kind.written) if kind and writes else ()

    def conditions(self, scope: Mapping[str, Any]) -> dict[str, object]:
        """The C module does not see the arrays that are within other arguments."""
        within = {name: gather([e.arrays_in(scope[name])]) for name, e in self.kinds.items()}
        uses = [use for each in within.values() for use in each]
        holders = {self.table.given.index(n): self.kinds[n] for n, e in within.items() if e}
        is_writing = any(use[2] for use in scope[USES]) or any(
            e.runs_code for e in holders.values()
        )
        is_tracked = is_writing and any(found.is_tracked for _, found, _ in uses)
        spans = ((e.address, e.address + int(e.needed)) for _, e, _ in uses if e.needed > 0)
        return {
            "others": tuple(spans) if self.disjoint else (),
            "track": partial(_track, holders) if is_tracked else None,
        }
