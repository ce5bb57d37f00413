"""The one argument that a Pythonic function can pass for `...`."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..call.tables import Apply, Later, Parameter, Term
from ..errors import wrong_type
from ..memory.arrays import ArrayOf
from ..memory.codecs import Codec, Integer, Real
from ..memory.elements import element_of
from ..memory.records import Nested
from .array import host
from .attribute import check_known
from .callback import Callback
from .record import named
from .sequence import sequence


def variadic(
    codec_of: Callable[[str], Codec],
    table: Mapping[object, str],
    key: int,
    value: Any,
    name: str,
    callbacks: Mapping[tuple[int, ...], Callable[[], object]],
) -> Any:
    """The argument for `...`, promoted as in C. `callbacks` has the keys that take a function."""
    check_known(table, key)
    for keys, make in callbacks.items():
        if key in keys:
            return make()
    match codec := codec_of(table[key].lstrip("=")):
        case Integer():
            if isinstance(value, str | bytes | float | None):
                raise wrong_type(name, "an integer", value)
            number = named(lambda given: codec.checked(given, codec.low, codec.high), value, name)
            return ctypes.c_int64(number)
        case Real():
            return ctypes.c_double(codec.load(codec.pack(value, name), 0))
        case ArrayOf() if isinstance(value, tuple | list | range | bytes):
            return sequence(list(value), name, codec.element, length=codec.length)
        case ArrayOf() if value is not None:  # not copied, since C may write to it
            return host(value, name, element_of(codec.element), codec.size)
        case Nested() if value is not None:
            return ctypes.byref(named(codec.argument, value, name))
    return None if value is None else named(codec.argument, value, name)


class Variadic(Parameter):
    """An argument for `...`. Its type is in `types`, under `key`."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        types: Mapping[object, str],
        key: str,
        functions: Mapping[tuple[int, ...], Callback] = {},
    ) -> None:
        """`functions` has the keys that take one."""
        super().__init__()
        self.promote = partial(variadic, codec_of, types)
        self.key, self.functions = key, functions

    def named(self, name: str) -> None:
        for each in (self, *self.functions.values()):
            each.name = name

    def convert(self) -> Term:
        made = {keys: Later(each.convert()) for keys, each in self.functions.items()}
        return Apply(self.promote, self.key, self.name, repr(self.name), made)
