"""A mapping of options, for parallel arrays of keys and values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..call.tables import Parameter, Term
from ..errors import wrong_type
from ..memory.codecs import Codec
from .record import ADDRESS
from .sequence import sequence


class OptionArrays:
    """Parallel arrays of keys and `void *` values, in which a number stands for itself.

    ctypes passes it as the array of values.
    """

    def __init__(self, given: Mapping[Any, Any] | None, name: str, key: Codec) -> None:
        given = {} if given is None else given
        if not hasattr(given, "keys"):
            raise wrong_type(name, "a mapping or None", given)
        self.count = len(given)
        self.keys = sequence(list(given), name, key) if given else None
        self._as_parameter_ = sequence(list(given.values()), name, ADDRESS) if given else None


class OptionMap(Parameter):
    """A mapping, for parallel arrays of keys and values."""

    def __init__(self, key: Codec) -> None:
        super().__init__()
        self.key = key

    def convert(self) -> Term:
        return self.applied(OptionArrays, self.key)
