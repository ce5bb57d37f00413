"""What generated functions convert their arguments and results with."""

# ruff: noqa: F401
# mypy: implicit-reexport

from ctypes import byref, c_char_p, c_void_p, string_at
from math import prod

from .allocations import DeviceMemory, HostMemory, ManagedMemory
from .attributes import Attribute
from .buffers import any_buffer, device_buffer, host_buffer
from .callbacks import Callback
from .cells import (
    bool_cell,
    f32_cell,
    f64_cell,
    f128_cell,
    i8_cell,
    i16_cell,
    i32_cell,
    i64_cell,
    u8_cell,
    u16_cell,
    u32_cell,
    u64_cell,
)
from .kernels import Kernel, kernel_arguments
from .layouts import WORKSPACE
from .memory import (
    described,
    device,
    each_holds,
    extent,
    host,
    host_or_device,
    itemsize,
    layout,
    pointer_to,
    register,
    sized,
    strided,
    unregister,
)
from .numbers import (
    address,
    encoded,
    enum,
    f32,
    f64,
    f128,
    i32,
    i64,
    mutable,
    padded,
    path,
    record,
    reference,
    small,
    text,
    u32,
    u64,
)
from .objects import (
    Object,
    StreamObject,
    changing,
    consumed,
    destroy,
    hand_over,
    handle,
    keep,
    parent,
    remember,
    share,
    stream,
)
from .resources import as_pointer
from .scalars import Result, number_in, scalar, scale
from .sequences import (
    array,
    cell,
    characters,
    check_length,
    empty,
    items,
    items_at,
    listed,
    options,
    pointers_to,
    sizes_of,
    text_of,
)
from .values import decode
