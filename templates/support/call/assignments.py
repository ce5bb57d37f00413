"""Refuses an assignment that could have no effect, such as one to a misspelt property."""

from difflib import get_close_matches
from functools import cache
from inspect import get_annotations, isfunction
from typing import TYPE_CHECKING, Any

from .. import SERVED


@cache
def _declared(cls: type) -> frozenset[str] | None:
    """None for a program's own class, which may have any attributes."""
    if not f"{cls.__module__}.".startswith(tuple(SERVED)):
        return None
    return frozenset(name for each in cls.__mro__ for name in get_annotations(each))


def _check(owner: object, name: str, value: object) -> None:
    cls: Any = type(owner)
    if (declared := _declared(cls)) is None or name in declared:
        return
    if isfunction(getattr(cls, name, None)) and not callable(value):  # as a mock is
        raise AttributeError(f"{name} is a method of a {cls.__name__}, so call it")
    if hasattr(cls, name):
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
                _check(self, name, value)
            assign(self, name, value)
