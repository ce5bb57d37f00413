"""Storage for one value that C writes. An array of one is quicker than a value and `byref`."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from ..memory.codecs import NUMBERS

_CODES = "i8 u8 i16 u16 i32 u32 i64 u64 f32 f64".split()

CELLS: dict[str, Any] = {
    **{code: NUMBERS[code].ctype * 1 for code in _CODES},
    **{"f128": ctypes.c_longdouble * 1, "bool": ctypes.c_bool * 1},
    **{"ptr": ctypes.c_void_p * 1, "text": ctypes.c_char_p * 1},
    "char": NUMBERS["char"].returned * 1,
}
# Those that the C module reads and writes, as `struct` spells them.
LETTERS = {code: NUMBERS[code].letter for code in _CODES} | {"ptr": "P"}

i32_cell: Callable[[], Sequence[int]] = CELLS["i32"]
u64_cell: Callable[[], Sequence[int]] = CELLS["u64"]
