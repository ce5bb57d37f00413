"""The functions that any expression may call, besides Python's own."""

from math import prod
from typing import Any

from ..library import split_version
from .conditions import is_set, is_zero
from .elements import itemsize
from .layouts import batched, grouped, strided
from .objects import answer, setting

_FUNCTIONS = (
    answer,
    batched,
    grouped,
    is_set,
    is_zero,
    itemsize,
    prod,
    setting,
    split_version,
    strided,
)
HELPERS: dict[str, Any] = {each.__name__: each for each in _FUNCTIONS}
