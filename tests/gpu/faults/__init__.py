"""Ordinary programs that a binding could get wrong in silence, and their right results."""

from . import layouts, order, ownership, protocols, ranks, release, roles, streams

CASES = {
    f"{module.__name__.rpartition('.')[2]}.{name.removeprefix('case_')}": case
    for module in (layouts, order, ownership, protocols, ranks, release, roles, streams)
    for name, case in vars(module).items()
    if name.startswith("case_")
}
