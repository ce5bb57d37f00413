"""Tells whether a kernel has more parameters than some number, without a call that fails.

The driver's only direct answer is an error for the parameter after the last, and tools such as
compute-sanitizer count that as the program's. But adding a kernel to a graph copies each argument
and runs nothing, and the system can tell whether a fresh page of memory has been read.
"""

import ctypes
import mmap
from ctypes import byref, c_size_t, c_uint, c_void_p

from ..driver import current_context, driver

_MOST_BYTES = 1 << 15  # of all of a kernel's parameters, and so the most that it can have

_libc = ctypes.CDLL(None)


class _KernelNode(ctypes.Structure):
    """CUDA_KERNEL_NODE_PARAMS_v2"""

    _fields_ = [
        ("function", c_void_p),
        ("grid_and_block", c_uint * 6),
        ("shared_bytes", c_uint),
        ("arguments", c_void_p),
        ("rest", c_void_p * 3),
    ]


def may_take_more(kernel: int, count: int, is_function: bool) -> bool:
    """True also where the question cannot be put. A function is a kernel in a context."""
    graph, function = c_void_p(), c_void_p(kernel)
    if not current_context() or not hasattr(driver(), "cuGraphCreate"):
        return True
    if not is_function and driver().cuKernelGetFunction(byref(function), c_void_p(kernel)):
        return True
    if driver().cuGraphCreate(byref(graph), 0):
        return True
    try:
        with mmap.mmap(-1, 2 * _MOST_BYTES, mmap.MAP_PRIVATE) as fresh:
            given = ctypes.addressof(ctypes.c_char.from_buffer(fresh))
            beyond = given + _MOST_BYTES
            pointers = bytes(c_void_p(given)) * count + bytes(c_void_p(beyond)) * _MOST_BYTES
            node = _KernelNode(
                function, (1,) * 6, 0, ctypes.cast(ctypes.c_char_p(pointers), c_void_p)
            )
            added = c_void_p(), graph, None, c_size_t(0)
            if driver().cuGraphAddKernelNode_v2(byref(added[0]), *added[1:], byref(node)):
                return True
            was_read = ctypes.c_ubyte()
            failed = _libc.mincore(c_void_p(beyond), c_size_t(1), byref(was_read))
            return bool(failed or was_read.value & 1)
    finally:
        driver().cuGraphDestroy(graph)
