"""The functions of `raw`: C's arguments in, C's result out."""

from __future__ import annotations

import ctypes

from ..lazy import publish
from ..memory.callbacks import FunctionPointer, is_python
from ..memory.codecs import NUMBERS, unwrap
from ..memory.pointers import Text
from ..memory.resources import consumed
from ..memory.type_tables import split_signature
from .library import deprecated as deprecated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ..memory.type_tables import Tables
    from .library import Library

    F = TypeVar("F", bound=Callable[..., Any])

_TEXT = Text()
_POINTER_TYPES = (ctypes.c_void_p, ctypes.c_char_p, ctypes.c_wchar_p)


def _promote(value: Any) -> Any:
    """An argument for `...`. An integer fills its 8-byte slot, which suits `%d` and `%ld` alike."""
    if isinstance(value, ctypes.c_longdouble):
        return value
    if not isinstance(value, _POINTER_TYPES):
        value = ord(value.value) if isinstance(value, ctypes.c_char) else unwrap(value)
    if hasattr(value, "dtype") and getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, float):
        return ctypes.c_double(value)
    if isinstance(value, ctypes.Structure):
        raise TypeError("a record cannot be a variadic argument; pass ctypes.byref(record)")
    return (NUMBERS["i64"] if isinstance(value, int) else _TEXT).argument(value)


class Raw:
    """Declares the contents of one `raw` module."""

    def __init__(self, namespace: dict[str, Any], library: Library, tables: Tables) -> None:
        self.namespace, self.library, self.tables = namespace, library, tables
        # C may hold on to a callback, so one made from a Python function lasts for ever.
        self.callbacks: dict[tuple[int, object], Any] = {}

    def function(self, code: str, symbol: str = "") -> Callable[[F], F]:
        """A decorator that gives the declaration below it a body."""

        def decorate(declared: Any) -> Any:
            name, bound = declared.__name__, None

            def call(*arguments: Any) -> Any:
                nonlocal bound
                bound = bound or self._bind(name, code, symbol or name)
                return bound(arguments)

            call.__name__ = call.__qualname__ = name
            call.__doc__, call.__module__ = declared.__doc__, declared.__module__
            call.__annotations__ = declared.__annotations__
            call.__dict__.update(declared.__dict__, __wrapped__=declared, _cubind_code=code)
            call.__dict__["_cubind_pointer"] = lambda: self.library.entry_point(symbol or name)
            return call

        return decorate

    def _bind(self, name: str, code: str, symbol: str) -> Callable[[tuple[Any, ...]], Any]:
        result, *codes = split_signature(code)
        variadic = codes[-1:] == ["..."]
        converters = [self._converter(part) for part in codes if part != "..."]
        function = self.library.function(symbol, self.tables.returned(result), True)
        count = len(converters)

        def call(arguments: tuple[Any, ...]) -> Any:
            if len(arguments) < count or (len(arguments) > count and not variadic):
                raise TypeError(f"{name} takes {count} arguments, but got {len(arguments)}")
            converted = []
            try:
                for position, value in enumerate(arguments):
                    converted.append(
                        (converters[position] if position < count else _promote)(value)
                    )
            except (TypeError, OverflowError) as error:
                raise type(error)(f"{name}, argument {len(converted) + 1}: {error}") from None
            returned = function(*converted)
            if (row := self.destroyers.get(name)) and (row.get("always") or not returned):
                # So that no owner destroys it again.
                consumed(unwrap(arguments[row["position"]]), row["tag"])
            return returned

        return call

    def _converter(self, code: str) -> Callable[[Any], Any]:
        codec = self.tables.codec(code)
        if not isinstance(codec, FunctionPointer):
            return codec.argument

        def callback(value: Any) -> Any:
            if not is_python(value):
                return codec.argument(value)
            key = id(codec), value if value.__hash__ else id(value)
            return self.callbacks.get(key) or self.callbacks.setdefault(key, codec.argument(value))

        return callback

    def publish(
        self,
        types: dict[str, str],
        destroyers: dict[str, dict[str, Any]],
        images: dict[str, dict[str, str]] | None = None,
        variables: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        """`destroyers` has the `position` and the `tag` of what such functions destroy."""
        self.destroyers, fresh = destroyers, self.tables.images(images or {})
        if variables:
            from .variables import export

            fresh |= export(self.namespace["__name__"], self.library, self.tables, variables)
        publish(
            self.namespace,
            {},
            made=types,
            make=lambda name: self.tables.codec(types[name]).typedef,
            fresh=fresh,
            unstarred=variables or (),
        )
