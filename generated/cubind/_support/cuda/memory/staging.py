"""Gives a library other memory than the caller's, where it would fault on that or damage it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import Structure, byref, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any, TypeAlias

from ...call.objects import Object, keep
from ...errors import Error
from ...memory.buffers import Buffer, as_pointer
from ..driver import ensure_context_for, is_on_device, must
from ..streams.addresses import address_in
from ..streams.captures import hold_in_graph, is_in_body
from ..streams.handles import Queuing
from .allocations import allocated

Substitute: TypeAlias = Callable[[int], AbstractContextManager[Buffer]]  # it takes a stream

_UNIFIED = 4  # CU_MEMORYTYPE_UNIFIED


class Wanted(Buffer):
    """A workspace that the caller has left to us. It has a size, but no address yet."""

    __slots__ = ()

    def __init__(self, nbytes: int) -> None:
        super().__init__(0, nbytes)
        self.needed = nbytes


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


def _of_graph(nbytes: int, stream: int) -> int:
    hold_in_graph(stream, [memory := allocated(nbytes)])
    return memory._resource.address


@contextmanager
def temporary(nbytes: int, stream: int, zeroed: bool = True) -> Iterator[Buffer]:
    """Memory in stream order. A conditional node's body can have none, so it keeps other memory."""
    made = c_uint64()
    try:
        try:
            if not (address := is_in_body(stream) and _of_graph(nbytes, stream)):
                must("cuMemAllocAsync", byref(made), as_pointer(nbytes), as_pointer(stream))
        except Error as error:
            error.add_note(f"The call needs {int(nbytes):,} bytes of device memory while it runs.")
            raise
        if zeroed:
            clear(address or made.value, nbytes, stream)
        yield Buffer(address or made.value, nbytes)
    finally:
        if made:
            must("cuMemFreeAsync", made, as_pointer(stream))


def kept_memory(
    holder: Object, slot: object, nbytes: int, stream: int = 0, anew: bool = False
) -> Buffer:
    """Memory that lives with `holder`, and with any graph that `stream` is being captured into."""
    memory: Any = holder._resource.remembered.get(key := f"memory for {slot}")
    if anew or memory is None or memory.nbytes < nbytes:
        memory = holder._resource.remembered[key] = allocated(max(nbytes, 1))
        keep(holder, key, memory)
    hold_in_graph(stream, [memory])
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


@contextmanager
def _on(queue: Any, found: Buffer, substitute: Substitute) -> Iterator[Buffer]:
    """`queue` is the call's stream, or its handle."""
    ensure_context_for(found.address)
    if not isinstance(queue, Queuing):
        made = substitute(address_in(queue))
    else:
        made = substitute(queue._stream()) if queue._knows_stream() else _waiting(substitute)
    with made as other:
        yield other


def _is_for_host(found: Buffer, queue: Any) -> bool:
    if not isinstance(queue, Queuing):
        return False
    if (owner := queue._resource.owner).owned:
        return owner.remembered.get("buffers on device") is False
    return not is_on_device(found.address)


class InStreamOrder(AbstractContextManager[Buffer]):
    """Gives memory for a workspace that is `Wanted`. The C module can do the same."""

    is_repeatable = True

    def __init__(self, found: Wanted, queue: Any) -> None:
        self._inner = _on(queue, found, partial(temporary, found.size, zeroed=False))

    def __enter__(self) -> Buffer:
        return self._inner.__enter__()

    def __exit__(self, *exception: Any) -> bool | None:
        return self._inner.__exit__(*exception)


def aligned(
    found: Buffer | None, queue: Any, alignment: int | None, written: bool = False
) -> AbstractContextManager[Buffer | None]:
    """The buffer, or a copy of as much of it as the call needs."""
    if type(found) is Wanted and found.size:
        return InStreamOrder(found, queue)
    alignment = alignment or 1
    if found is None or not found.address % alignment or found.needed <= 0:
        return nullcontext(found)
    if _is_for_host(found, queue):
        return nullcontext(found)
    return _on(queue, found, partial(copied, found, int(found.needed), written=written))


@contextmanager
def _aligning(
    substitute: AbstractContextManager[Buffer], queue: Any, alignment: int, written: bool
) -> Iterator[Buffer | None]:
    """A holder may give the caller's own memory back."""
    with substitute as other, aligned(other, queue, alignment, written) as final:
        yield final


def staged(
    found: Buffer | None,
    queue: Any,
    alignment: int | None,
    written: bool,
    has_size: bool,
    holder: Object,
    *others: Any,
) -> AbstractContextManager[Buffer | None]:
    """What `holder` wants C to have in place of the buffer; or else the buffer, aligned."""
    substitute = found and holder._stage(found, found.needed if has_size else None, *others)
    if found is None or substitute is None:
        return aligned(found, queue, alignment, written)
    if isinstance(substitute, Buffer):
        return nullcontext(substitute)
    return _aligning(_on(queue, found, substitute), queue, alignment or 1, written)
