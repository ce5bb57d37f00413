"""The functions that any expression may call, besides Python's own."""

from math import prod
from typing import Any

from ..loading.library import split_version
from ..memory.elements import itemsize
from .access_patterns import batched, grouped, strided
from .conditions import exceeds, is_set, is_zero, misaligned
from .objects import answer, setting, setting_of

_FUNCTIONS = (
    answer,
    batched,
    exceeds,
    grouped,
    is_set,
    is_zero,
    itemsize,
    misaligned,
    prod,
    setting,
    setting_of,
    split_version,
    strided,
)
HELPERS: dict[str, Any] = {each.__name__: each for each in _FUNCTIONS}
