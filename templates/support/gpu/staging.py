"""Gives a library other memory than the caller's, where it would fault on that or damage it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import Structure, byref, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any, TypeAlias

from ..c.buffers import Buffer
from ..call.direct import as_pointer
from ..call.objects import Object, keep
from .allocations import allocated
from .captures import hold_if_captured
from .driver import ensure_context_for, is_on_device, must
from .order import Queuing
from .streams import address_in

Substitute: TypeAlias = Callable[[int], AbstractContextManager[Buffer]]  # it takes a stream

_UNIFIED = 4  # CU_MEMORYTYPE_UNIFIED


class _Side(Structure):
    _fields_ = [
        ("start", c_size_t * 2),
        ("memory_type", c_int),
        ("host", c_void_p),
        ("device", c_uint64),
        ("array", c_void_p),
        ("pitch", c_size_t),
    ]


class _Copy2D(Structure):
    _fields_ = [("source", _Side), ("target", _Side), ("width", c_size_t), ("height", c_size_t)]


def clear(address: int, nbytes: int, stream: int) -> None:
    must("cuMemsetD8Async", as_pointer(address), 0, as_pointer(nbytes), as_pointer(stream))


def copy(
    target: int, source: int, width: int, stream: int, height: int = 1, pitch: int = 0
) -> None:
    """`height` runs of `width` bytes, which start `pitch` apart on both sides."""
    if height == 1:
        must("cuMemcpyAsync", *map(as_pointer, (target, source, width, stream)))
    else:
        sides = (_Side(memory_type=_UNIFIED, device=e, pitch=pitch) for e in (source, target))
        must("cuMemcpy2DAsync_v2", byref(_Copy2D(*sides, width, height)), as_pointer(stream))


@contextmanager
def temporary(nbytes: int, stream: int) -> Iterator[Buffer]:
    """Zeros, in stream order."""
    must("cuMemAllocAsync", byref(made := c_uint64()), as_pointer(nbytes), as_pointer(stream))
    try:
        clear(made.value, nbytes, stream)
        yield Buffer(made.value, nbytes)
    finally:
        must("cuMemFreeAsync", made, as_pointer(stream))


def kept_memory(
    holder: Object, slot: object, nbytes: int, stream: int, anew: bool = False
) -> Buffer:
    """Memory that lives with `holder`, and with any graph that `stream` is being captured into."""
    memory: Any = holder._resource.remembered.get(key := f"memory for {slot}")
    if anew or memory is None or memory.nbytes < nbytes:
        memory = holder._resource.remembered[key] = allocated(max(nbytes, 1))
        keep(holder, key, memory)
    hold_if_captured(stream, memory._resource)
    return Buffer(memory._resource.address, nbytes)


@contextmanager
def copied(found: Buffer, nbytes: int, stream: int, written: bool) -> Iterator[Buffer]:
    with temporary(nbytes, stream) as other:
        copy(other.address, found.address, nbytes, stream)
        yield other
        if written:
            copy(found.address, other.address, nbytes, stream)


def check_alignment(found: Buffer | None, name: str, alignment: int) -> None:
    if found is not None and found.address % alignment:
        raise ValueError(f"{name} is not aligned to {alignment} bytes")


@contextmanager
def _waiting(substitute: Substitute) -> Iterator[Buffer]:
    """For a call whose stream is unknown."""
    must("cuCtxSynchronize")
    with substitute(0) as other:
        must("cuCtxSynchronize")
        yield other
        must("cuCtxSynchronize")
    must("cuCtxSynchronize")


def _on(queue: Any, found: Buffer, substitute: Substitute) -> AbstractContextManager[Buffer]:
    """`queue` is the call's stream, or its handle."""
    ensure_context_for(found.address)
    if not isinstance(queue, Queuing):
        return substitute(address_in(queue))
    return substitute(queue._stream()) if queue._knows_stream() else _waiting(substitute)


def _is_for_host(found: Buffer, queue: Any) -> bool:
    if not isinstance(queue, Queuing):
        return False
    if (owner := queue._resource.owner).owned:
        return owner.remembered.get("buffers on device") is False
    return not is_on_device(found.address)


def aligned(
    found: Buffer | None, nbytes: int, queue: Any, alignment: int, written: bool = False
) -> AbstractContextManager[Buffer | None]:
    """The buffer, or a copy of its first `nbytes`."""
    if found is None or not found.address % alignment or nbytes <= 0 or _is_for_host(found, queue):
        return nullcontext(found)
    return _on(queue, found, partial(copied, found, int(nbytes), written=written))


def staged(
    found: Buffer | None, nbytes: int | None, queue: Any, holder: Object, *others: Any
) -> AbstractContextManager[Buffer | None]:
    """What `holder` wants C to have in place of the buffer."""
    if found is None or (substitute := holder._stage(found, nbytes, *others)) is None:
        return nullcontext(found)
    return _on(queue, found, substitute)
