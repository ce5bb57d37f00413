"""Memory that a library has allocated."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from operator import index
from typing import Any, Self

from .. import PACKAGE
from ..c.buffers import Buffer
from ..c.resources import Resource
from ..call.elements import ITEMSIZES
from ..call.objects import handle
from .arrays import element_name
from .context import InContext


def _interface(address: int, shape: tuple[int, ...], element: str) -> dict[str, Any]:
    standard = not element.startswith(("bfloat", "float8", "float4", "complex32"))
    typestr = f"<{element[0] if standard else 'V'}{ITEMSIZES[element]}"
    return {"shape": shape, "typestr": typestr, "data": (address, False), "version": 3}


class _Allocation(InContext):
    nbytes: int | None = None
    """The size, where the function that gave the memory tells it."""

    def _sized(self, nbytes: int) -> Self:
        self.nbytes = index(nbytes)
        return self

    def _size(self) -> int:
        if self.nbytes is None:
            raise ValueError(f"the size of this {type(self).__name__} is unknown")
        return self.nbytes

    def _address(self, name: str = "the memory") -> int:
        handle(self, name, type(self))
        return self._resource.address


class DeviceMemory(_Allocation):
    """Device memory. It has no element type; PyTorch and CuPy see it as bytes."""

    __module__ = PACKAGE
    _tag = "device memory"

    def _cubind_device(self, name: str) -> Buffer:
        return Buffer(self._address(name), self.nbytes, self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _interface(self._address(), (self._size(),), "uint8")

    def view(
        self, dtype: Any, shape: int | Sequence[int] | None = None, offset: int = 0
    ) -> DeviceView:
        """This memory from byte `offset` on, as a contiguous array of a dtype or its name."""
        element = element_name(dtype)
        if element not in ITEMSIZES:
            raise ValueError(f"dtype must be one of {', '.join(ITEMSIZES)}, not {element}")
        size = ITEMSIZES[element]
        lengths: Any = (self._size() - offset) // size if shape is None else shape
        lengths = tuple(map(index, lengths if hasattr(lengths, "__iter__") else [lengths]))
        if offset < 0 or offset % size or min(lengths, default=0) < 0:
            raise ValueError(f"no {element} array of shape {lengths} can start at byte {offset}")
        view = DeviceView(self, offset, element, lengths)
        if self.nbytes is not None and offset + view.nbytes > self.nbytes:
            raise ValueError(f"the view ends at byte {offset + view.nbytes} of {self.nbytes}")
        return view


class DeviceView:
    """A typed array over `DeviceMemory`, which it keeps alive."""

    __module__ = PACKAGE

    def __init__(self, base: DeviceMemory, offset: int, dtype: str, shape: tuple[int, ...]) -> None:
        self.base, self._offset, self.dtype, self.shape = base, offset, dtype, shape
        self.nbytes = self._cubind_device("the view").nbytes or 0
        self._resource = base._resource

    def _cubind_device(self, name: str) -> Buffer:
        found = Buffer(self.base._address(name) + self._offset, None, self, self.dtype)
        return found.laid_out(name, ITEMSIZES[self.dtype], self.shape, None)

    def __int__(self) -> int:
        return self.base._address() + self._offset

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _interface(int(self), self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"<DeviceView {self.dtype}{list(self.shape)} of {self.base!r}>"


class _HostAccessible(_Allocation):
    def _cubind_memory(self) -> memoryview:
        """A view that puts off the freeing of this memory for as long as it exists."""
        window: Any = (ctypes.c_ubyte * self._size()).from_address(self._address())
        window.hold = Resource("", 0, None)
        window.hold.keep("memory", [self._resource])
        return memoryview(window).cast("B")

    def __buffer__(self, flags: int, /) -> memoryview:
        return self._cubind_memory()

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return _interface(0, (self._size(),), "uint8") | {"data": self._cubind_memory()}


class HostMemory(_HostAccessible):
    """Page-locked host memory. `numpy.asarray` views it as bytes."""

    __module__ = PACKAGE
    _tag = "host memory"


class ManagedMemory(DeviceMemory, _HostAccessible):
    """Memory that both the host and the device can use."""

    __module__ = PACKAGE
