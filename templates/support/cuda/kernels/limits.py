"""Tells which limit a launch has passed, once the driver has refused it."""

from collections.abc import Iterator, Sequence
from ctypes import byref, c_int
from math import prod
from typing import Any

from ...call.conditions import exceeds
from ..driver import driver, must

# CU_DEVICE_ATTRIBUTE_*
_THREADS, _BLOCK, _GRID, _SHARED_ON_REQUEST = 1, (2, 3, 4), (5, 6, 7), 97
# CU_FUNC_ATTRIBUTE_*
_OWN_THREADS, _STATIC_SHARED, _OWN_SHARED = 0, 1, 8
_RAISE = "raise the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES first"


def _of_device(attribute: int, device: int) -> int:
    must("cuDeviceGetAttribute", byref(value := c_int()), attribute, device)
    return value.value


def _of_kernel(attribute: int, kernel: Any, device: int) -> int | None:
    """None for what is no handle of the driver's, such as the address of a host function."""
    tag, value = getattr(kernel, "_tag", ""), c_int()
    if tag == "struct CUfunc_st":
        must("cuFuncGetAttribute", byref(value), attribute, kernel._resource.pointer)
    elif tag == "struct CUkern_st":
        must("cuKernelGetAttribute", byref(value), attribute, kernel._resource.pointer, device)
    else:
        return None
    return value.value


def _passed(
    kernel: Any, grid: Sequence[int], block: Sequence[int], shared: int, device: int
) -> Iterator[str]:
    threads, what = prod(block), "the number of threads in a block"
    yield exceeds(what, threads, _of_device(_THREADS, device))
    for name, sizes, attributes in (("block", block, _BLOCK), ("grid", grid, _GRID)):
        for axis, size, attribute in zip("xyz", sizes, attributes, strict=False):
            if not size:
                yield f"the {name}'s {axis} is 0, but must be at least 1"
            yield exceeds(f"the {name}'s {axis}", size, _of_device(attribute, device))
    if (own := _of_kernel(_OWN_THREADS, kernel, device)) is not None:
        yield exceeds(what, threads, own, "that is from the kernel's registers or launch bounds")
    static, what = (
        _of_kernel(_STATIC_SHARED, kernel, device) or 0,
        "the size of dynamic shared memory",
    )
    beside = f"the kernel has {static:,} bytes of its own" * bool(static)
    yield exceeds(what, shared, _of_device(_SHARED_ON_REQUEST, device) - static, beside)
    if (own := _of_kernel(_OWN_SHARED, kernel, device)) is not None and block:
        yield exceeds(what, shared, own, _RAISE)


def _sizes(value: Any) -> Sequence[int]:
    return (value.x, value.y, value.z) if hasattr(value, "z") else value


def launch_limits(kernel: Any, grid: Any, block: Any, shared: int) -> str:
    """The first limit of the current device or of the kernel that a launch passes, if any.

    With no `block`, it is about a request for so much shared memory.
    """
    if not driver():
        return ""
    must("cuCtxGetDevice", byref(device := c_int()))
    return next(
        filter(None, _passed(kernel, _sizes(grid), _sizes(block), shared, device.value)), ""
    )
