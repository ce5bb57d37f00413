"""Device memory that grows without moving."""

from __future__ import annotations

import threading
from ctypes import byref, c_uint64
from functools import partial

from .. import Error
from .._support import call, gpu
from .._support.cuda.context import identify, run_if_alive, sparing_captures
from .._support.cuda.driver import current_context, ensure_context, must, release_with
from .._support.cuda.driver import driver as library
from .._support.cuda.memory.allocations import describe_as_memory
from .._support.cuda.streams.captures import any_capture
from .._support.memory.buffers import as_pointer
from .._support.memory.codecs import integer
from .._support.memory.resources import Claim, Resource
from ._functions import _package as driver


def _release(
    home: tuple[int, int | None], reserved: int, pieces: list[int], address: int, claim: Claim
) -> None:
    """Unlike freeing, unmapping does not wait for the work on the memory."""
    run_if_alive(*home, library().cuCtxSynchronize)
    while pieces:
        library().cuMemUnmap(as_pointer(address + sum(pieces[:-1])), as_pointer(pieces[-1]))
        pieces.pop()
    release_with("cuMemAddressFree", address, claim, as_pointer(reserved))


class VirtualMemory(gpu.DeviceMemory):
    """Device memory that grows in place, within `reserve` bytes of addresses.

    It starts with `nbytes`, on the current device. Its views stay valid as it grows.
    """

    nbytes: int

    def __init__(self, reserve: int, nbytes: int = 0) -> None:
        reserve = integer(reserve, "reserve", 1, 1 << 62)
        driver.init()
        ensure_context()
        place = driver.MemLocation(driver.MemLocationType.DEVICE, driver.ctx_get_device())
        self._properties = driver.MemAllocationProp(driver.MemAllocationType.PINNED, location=place)
        least = driver.MemAllocationGranularityFlags.MINIMUM
        self._unit = driver.mem_get_allocation_granularity(self._properties, least)
        self._reserved, self._pieces, self._lock = (
            self._rounded(reserve),
            list[int](),
            threading.Lock(),
        )
        self._home = current_context(), identify(0)
        self.nbytes, address = 0, c_uint64()
        claim: Claim = [partial(_release, self._home, self._reserved, self._pieces)]
        try:
            must("cuMemAddressReserve", byref(address), *map(as_pointer, (self._reserved, 0, 0, 0)))
        except Error as error:
            raise ValueError(
                f"{reserve:,} bytes of addresses cannot be reserved; ask for fewer"
            ) from error
        finally:
            if address:
                self._adopt(self._owning(address.value, claim))
        self._adopt(self, type(self).grow, nbytes)

    @classmethod
    def _guard(cls, resource: Resource) -> None:
        """It belongs to no context."""
        resource.must_wait, resource.guard = any_capture, sparing_captures

    @property
    def reserved(self) -> int:
        """The most that it can grow to: `reserve`, rounded up to the driver's granularity."""
        return self._reserved

    def _rounded(self, nbytes: int) -> int:
        return -(-nbytes // self._unit) * self._unit

    def _map(self, start: int, size: int) -> None:
        access = driver.MemAccessDesc(self._properties.location, driver.MemAccessFlags.READWRITE)
        with driver.mem_create(size, self._properties) as piece:  # the mapping keeps its memory
            try:
                self._pieces.append(size)
                driver.mem_map(start, size, 0, piece)
                driver.mem_set_access(start, size, [access])
            except BaseException:
                library().cuMemUnmap(as_pointer(start), as_pointer(self._pieces.pop()))
                raise

    def grow(self, nbytes: int) -> None:
        """To at least `nbytes` in all. What is added has any values."""
        pointer = call.handle(self, "the memory", type(self))
        if (nbytes := integer(nbytes, "nbytes", 0, 1 << 62)) > self._reserved:
            raise ValueError(
                f"nbytes is {nbytes:,}, but only {self._reserved:,} are reserved; reserve more, "
                "which costs no memory"
            )
        with self._lock:
            if (more := self._rounded(nbytes) - sum(self._pieces)) > 0:
                sparing_captures(self._map, pointer.value + sum(self._pieces), more)
            self.nbytes = max(self.nbytes, nbytes)


describe_as_memory(VirtualMemory)
