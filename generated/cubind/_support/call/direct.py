"""Lets the C module make a call, where the arguments are all integers and pointers."""

import ctypes
from typing import Any

from ..c import buffers
from ..c.records import Record
from ..speedups import stand_in

_USES_ERRNO = ctypes.CFUNCTYPE(None, use_errno=True)._flags_ & ~ctypes.CFUNCTYPE(None)._flags_
_RESULTS = {
    ctypes.c_int: "i",
    ctypes.c_uint: "I",
    ctypes.c_long: "l",
    ctypes.c_ulong: "L",
    ctypes.c_void_p: "P",
    None: "v",
}
_ARGUMENTS = {"Buffer": buffers.Buffer, "c_void_p": ctypes.c_void_p, "Array": ctypes.Array}
_ERRNO = {"get_errno": ctypes.get_errno, "set_errno": ctypes.set_errno}

# These give what the C module can read, as well as ctypes.
as_pointer = stand_in("as_pointer", buffers.as_pointer, {})
byref = stand_in("byref", ctypes.byref, {"Record": Record})


def direct(function: Any) -> Any:
    """For a ctypes function with no `argtypes`."""
    if not hasattr(function, "restype") or function.errcheck or function.restype not in _RESULTS:
        return function
    given = {**_ARGUMENTS, **(_ERRNO if function._flags_ & _USES_ERRNO else {})}
    address = int.from_bytes(bytes(function), "little")
    return stand_in("function", function, given, address, _RESULTS[function.restype])
