"""Refuses an assignment that could have no effect, such as one to a misspelt property."""

from difflib import get_close_matches
from functools import cache
from inspect import get_annotations
from typing import TYPE_CHECKING, Any

from .. import SERVED


@cache
def _declared(cls: type) -> frozenset[str] | None:
    """None for a program's own class, which may have any attributes."""
    if not f"{cls.__module__}.".startswith(tuple(SERVED)):
        return None
    return frozenset(name for each in cls.__mro__ for name in get_annotations(each))


def _check(value: object, name: str) -> None:
    cls: Any = type(value)
    if hasattr(cls, name) or (declared := _declared(cls)) is None or name in declared:
        return
    public = [each for each in (*dir(cls), *declared) if each[0] != "_"]
    close = [each for each in public if each.startswith("set_") and each.endswith(f"_{name}")]
    advice = "".join(
        f"; did you mean {e}?" for e in close[:1] or get_close_matches(name, public, 1)
    )
    raise AttributeError(f"a {cls.__name__} has no attribute {name!r} to assign{advice}")


class NoNewAttributes:
    """Its public attributes are those that its class has, or annotates."""

    __slots__ = ()

    if not TYPE_CHECKING:  # or else a type checker would allow any

        def __setattr__(self, name, value, assign=object.__setattr__):
            if name[:1] != "_":
                _check(self, name)
            assign(self, name, value)
