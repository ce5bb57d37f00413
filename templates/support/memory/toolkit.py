"""The methods of records as functions, for records in which a C field has a method's name."""

from .blocks import free
from .records import alignof_record as alignof
from .records import (
    array,
    array_at,
    array_from_buffer,
    calloc,
    from_address,
    from_address_or_none,
    from_buffer,
    from_buffer_copy,
    malloc,
)
from .records import assign as set
from .records import sizeof_record as sizeof

__all__ = [
    "alignof",
    "array",
    "array_at",
    "array_from_buffer",
    "calloc",
    "free",
    "from_address",
    "from_address_or_none",
    "from_buffer",
    "from_buffer_copy",
    "malloc",
    "set",
    "sizeof",
]
