"""Has clang try each call that the shim is to make, as members of templates may not compile."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ... import ir
from .. import thunks
from .parser import Unit
from .records import Layouts


def _lines(members: list[ir.Member]) -> Iterator[str]:
    for i, member in enumerate(members):
        yield (
            f"void cubind_f{i}({thunks.PARAMETERS}) {{ {thunks.statement(member)} }} "
            f"auto cubind_r{i}({thunks.PARAMETERS}) -> decltype({thunks.call(member)});"
        )


def _is_another(member: ir.Member, result: Any) -> bool:
    """Whether its arguments lead to another overload, as they do if it fails a constraint."""
    if member.name in (ir.CONSTRUCTOR, ir.COPY, ir.ASSIGNMENT):
        return False
    is_undeduced = isinstance(expected := member.signature.result, ir.Blob)
    return not is_undeduced and Layouts().convert(result) != expected


def checked(
    members: list[ir.Member], parse: Callable[[list[str]], Unit]
) -> dict[ir.Member, ir.Member | None]:
    """Each of those that cannot be called: with its refusal, or None if C++ would not choose it."""
    found: dict[ir.Member, ir.Member | None] = {}
    # A template's error is reported for its first use alone, hence the loop.
    while left := [each for each in members if not each.refusal and each not in found]:
        unit = parse(list(_lines(left)))
        for index, reason in sorted(unit.refused.items()):
            found[left[index]] = replace(left[index], refusal=f"does not compile: {reason}")
        if not unit.refused:
            declared = unit.declared()
            results = (declared[f"cubind_r{i}"].result_type for i in range(len(left)))
            pairs = zip(left, results, strict=True)
            return found | {member: None for member, result in pairs if _is_another(member, result)}
    return found
