"""Builds each function's table at its first call, so that importing it costs little."""

from __future__ import annotations

from .. import PACKAGE, call
from ..lazy import lazy_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .library import Symbols

# Not imported by name, since a package that uses no GPU lacks it.
_GPU = lazy_module(f"{PACKAGE}._support.gpu")


class Tables:
    """Gives the decorators of a library's tables."""

    def __init__(self, package: Any, symbols: Symbols, **errors: Any) -> None:
        self._package, self._symbols, self._errors = package, symbols, errors

    def __call__(self, name: str, attribute: str = "") -> Callable[[Any], Callable[..., Any]]:
        """For the C function of that name. The table is built at the first call.

        What runs it then takes the decorated function's place in its module.
        """

        def decorate(describe: Any) -> Callable[..., Any]:
            built = None

            def first(*arguments: object) -> Any:
                nonlocal built
                if built is None:
                    built = self._build(describe(), name, attribute or name)
                    describe.__globals__[describe.__name__] = built
                return built(*arguments)

            first.__name__, first.__wrapped__ = describe.__name__, describe  # type: ignore[attr-defined]
            return first

        return decorate

    def target(self, name: str, attribute: str = "") -> Any:
        names = {"library": self._package, "gpu": _GPU}
        return call.Target(name, self._symbols, attribute or name, names=names, **self._errors)

    def _build(self, table: Any, name: str, attribute: str) -> Callable[..., Any]:
        return call.executor(table, self.target(name, attribute))
