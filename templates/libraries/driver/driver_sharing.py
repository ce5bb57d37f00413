"""Gives a device array to another process, with no copy."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from weakref import WeakValueDictionary

from .. import Error
from .._support import gpu
from .._support.call.assignments import NoNewAttributes
from .._support.cuda.driver import context_of_memory, current_context, device_of, must, within
from .._support.cuda.driver import driver as library
from .._support.cuda.plans.expected import Expected
from .._support.cuda.streams.captures import any_capture, capture_of
from .._support.cuda.streams.current import Arrays, choose
from .._support.memory.buffers import Buffer, as_pointer
from .._support.memory.elements import ITEMSIZES
from .._support.memory.resources import Claim, Pin, Resource
from ._functions import _package as driver

_MADE_HERE: WeakValueDictionary[tuple[int, bytes], SharedArray] = WeakValueDictionary()
# The driver maps an allocation once in a context, however many arrays are in it.
_OPENED: WeakValueDictionary[tuple[bytes, int], gpu.DeviceMemory] = WeakValueDictionary()
_UNSHAREABLE = (
    "array cannot be shared, as pinned, managed, stream-ordered and virtual memory cannot; "
    "copy it to memory from `mem_alloc`, or from PyTorch's or CuPy's default allocator"
)


def _wait_before_closing(memory: Resource) -> None:
    """CUDA does not promise that closing waits for the work on the memory, as freeing does."""
    close = memory.release[0]

    def release(address: int, claim: Claim) -> None:
        library().cuCtxSynchronize()
        close(address, claim)

    memory.release[0], memory.must_wait = release, any_capture


class SharedArray(NoNewAttributes):
    """What `share` gives. Pickle it for another process, and keep it until that one is done."""

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...]  # in bytes
    _key: bytes
    _gpu: bytes  # its UUID, since each process numbers the GPUs in its own way
    _handle: bytes  # empty for an array with no elements
    _size: int  # of the allocation
    _offset: int
    _read_only: bool
    _source: tuple[object, ...] = ()

    def __init__(self) -> None:
        raise TypeError("a SharedArray comes from driver.share")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_source"}

    def __repr__(self) -> str:
        return f"<cubind.driver.SharedArray {self.dtype}{list(self.shape)}>"

    def _context(self) -> AbstractContextManager[None]:
        """One of the array's GPU. A thread that has none keeps it."""
        driver.init()
        devices = range(driver.device_get_count())
        found = [each for each in devices if bytes(driver.device_get_uuid(each)) == self._gpu]
        if not found:
            raise Error("this process cannot see the array's GPU; check CUDA_VISIBLE_DEVICES")
        if not current_context():
            driver.ctx_set_current(driver.device_primary_ctx_retain(found[0]))
        if driver.ctx_get_device() == found[0]:
            return nullcontext()
        return within(int(driver.device_primary_ctx_retain(found[0])))

    def _memory(self) -> gpu.DeviceMemory:
        memory = _OPENED.get(key := (self._handle, current_context()))
        if memory is None or memory.closed:
            try:
                handle = driver.IpcMemHandle.from_buffer_copy(self._handle)
                memory = _OPENED[key] = driver.ipc_open_mem_handle(handle)._sized(self._size)
                _wait_before_closing(memory._resource)
            except Error as error:
                error.add_note("The process that shared the array must still have its token.")
                raise
        return memory

    def open(self) -> Any:
        """A `DeviceView` of the same memory. In the process that shared it, the array itself."""
        if made := _MADE_HERE.get((os.getpid(), self._key)):
            return made._source[0]
        with self._context():
            memory = self._memory() if self._handle else driver.mem_alloc(1)
        layout = self._offset, self.dtype, self.shape, self.strides
        return gpu.DeviceView(memory, *layout, read_only=self._read_only)


def _wait_for(array: object) -> None:
    """The other process can come after no stream of this one."""
    found = Arrays([array])
    for stream in {choose(found.streams()), *found.streams(), *found.freed_on}:
        if capture_of(stream):
            raise RuntimeError("an array cannot be shared during a capture; share it before")
        must("cuStreamSynchronize", as_pointer(stream))


def _exported(found: Buffer) -> tuple[bytes, int, int]:
    """The handle and the size of its allocation, and its offset in that."""
    Status = driver.Status
    try:
        base, size = driver.mem_get_address_range(found.address)
        return bytes(driver.ipc_get_mem_handle(base)), size, found.address - base
    except Error as error:
        if error.status not in (
            Status.ERROR_INVALID_VALUE,
            Status.ERROR_NOT_FOUND,
            Status.ERROR_NOT_SUPPORTED,
        ):
            raise
        raise ValueError(_UNSHAREABLE) from error


def share(array: gpu.DeviceArray) -> SharedArray:
    """A token whose `open()`, in another process on this machine, gives the same array.

    array: device array. The call waits for the work on its current stream, and the token keeps it
        alive.
    """
    found = gpu.device(array, "array")
    if found.nbytes is None:
        raise TypeError("the size of array is unknown; give an array, not an address")
    if found.shape is None:
        layout = Expected("array", "uint8", (found.nbytes,), (1,), 1, False)
    else:
        layout = Expected.like(array, "array")
    token = object.__new__(SharedArray)
    token.shape, token.dtype = layout.shape, layout.element
    token.strides = tuple(step * ITEMSIZES[layout.element] for step in layout.strides)
    token._key, token._read_only = os.urandom(16), found.read_only
    driver.init()
    token._gpu = bytes(driver.device_get_uuid(device_of(found.address)))
    token._handle, token._size, token._offset = b"", 0, 0
    if layout.nbytes:
        if not (context := context_of_memory(found.address)):
            raise ValueError(_UNSHAREABLE)
        with within(context):
            _wait_for(array)
            token._handle, token._size, token._offset = _exported(found)
    resource = getattr(array, "_resource", None)
    token._source = array, found.holder, resource and Pin(resource)
    _MADE_HERE[os.getpid(), token._key] = token
    return token
