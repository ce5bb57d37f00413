"""Storage for one value that C writes. An array of one is quicker than a value and `byref`."""

import ctypes
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..c.codecs import NUMBERS

T = TypeVar("T")


def _of(ctype: "type[ctypes._SimpleCData[T]]") -> Callable[[], Sequence[T]]:
    return ctype * 1  # type: ignore[return-value]


i8_cell, u8_cell = _of(ctypes.c_int8), _of(ctypes.c_uint8)
i16_cell, u16_cell = _of(ctypes.c_int16), _of(ctypes.c_uint16)
i32_cell, u32_cell = _of(ctypes.c_int32), _of(ctypes.c_uint32)
i64_cell, u64_cell = _of(ctypes.c_int64), _of(ctypes.c_uint64)
f32_cell, f64_cell = _of(ctypes.c_float), _of(ctypes.c_double)
f128_cell, bool_cell = _of(ctypes.c_longdouble), _of(ctypes.c_bool)
pointer_cell, text_cell = _of(ctypes.c_void_p), _of(ctypes.c_char_p)
char_cell: Callable[[], Sequence[int]] = _of(NUMBERS["char"].returned)
