"""Everything that generated functions use, under one name."""

from __future__ import annotations

from ctypes import byref, c_char_p, c_void_p, string_at

from .attributes import Attribute
from .buffers import any_buffer, device_buffer, host_buffer
from .callbacks import Callback
from .errors import Error
from .kernels import Kernel, kernel_arguments
from .library import Library, Symbols, describe_failure, driver_hint
from .memory import (
    described,
    device,
    extent,
    host,
    host_or_device,
    itemsize,
    layout,
    pointer_to,
    sized,
)
from .numbers import (
    address,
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
    handle,
    keep,
    parent,
    remember,
    share,
    stream,
)
from .resources import as_pointer
from .scalars import Result, scalar, scale
from .sequences import (
    array,
    cell,
    characters,
    check_length,
    empty,
    items,
    items_at,
    options,
    pointers_to,
    sizes_of,
    text_of,
)
from .tables import publish
from .values import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import deprecated
else:

    def deprecated(message):
        """PEP 702's marker without its warning: most of cuDNN's classic API is deprecated."""

        def mark(function):
            function.__deprecated__ = message
            return function

        return mark
