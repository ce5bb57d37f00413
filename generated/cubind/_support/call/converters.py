"""The converters of the Pythonic layer. Each checks one kind of argument, or reads one result."""

# ruff: noqa: F401
# mypy: implicit-reexport

from ctypes import addressof, get_errno, set_errno
from math import prod

from ..c.resources import consumed
from ..library import split_version
from .attributes import Attribute, AttributeList, KindAttribute, variadic
from .buffers import extent, host, host_sized, register, unregister
from .callbacks import Callback, CallbackArray
from .cells import (
    bool_cell,
    char_cell,
    f32_cell,
    f64_cell,
    f128_cell,
    i8_cell,
    i16_cell,
    i32_cell,
    i64_cell,
    pointer_cell,
    text_cell,
    u8_cell,
    u16_cell,
    u32_cell,
    u64_cell,
)
from .conditions import absent, check_carried, is_set, is_zero, require
from .direct import as_pointer, byref, direct
from .elements import itemsize, number_in
from .failures import closing, failure, filled
from .layouts import batched, compare_sides, grouped, strided
from .numbers import enum, f32, f64, f128, i32, i64, small, u32, u64, wide_enum
from .objects import (
    Object,
    changing,
    destroy,
    hand_over,
    handle,
    keep,
    remember,
    setting,
    share,
    with_owner,
)
from .options import flag
from .records import address, carried, mutable, pointer_to, record, reference
from .sequences import Options, cell, empty, items, items_at, listed, sequence
from .strings import (
    bytes_at,
    characters,
    counted_text,
    decode,
    encoded,
    freeing,
    path,
    text,
    text_at,
    wide_text,
)
from .values import codec_of
