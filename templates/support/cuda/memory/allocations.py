"""Memory that a library has allocated."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from functools import cached_property
from operator import index
from typing import TYPE_CHECKING, Any, Generic, Self, overload

from ... import PACKAGE
from ...call.assignments import NoNewAttributes
from ...call.objects import handle
from ...call.results import rescue
from ...interop.arrays import element_name
from ...memory.buffers import DESCRIBERS, Buffer
from ...memory.elements import ITEMSIZES
from ...memory.resources import Claim, Pin, Resource
from ..context import InContext, sparing_captures
from ..driver import device_of, must, release_with
from ..streams.captures import is_capturing_here
from .dlpack_export import Exporter
from .stream_ordered import free_on_stream

if TYPE_CHECKING:
    from typing import Literal

    from typing_extensions import TypeVar

    _Element = Literal[
        "bool",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "float16",
        "float32",
        "float64",
        "complex64",
        "complex128",
        "bfloat16",
    ]
    E = TypeVar("E", bound=_Element, default=Any)
else:
    from typing import TypeVar

    E = TypeVar("E")


def _interface(
    address: int, shape: tuple[int, ...], element: str, read_only: bool = False
) -> dict[str, Any]:
    standard = not element.startswith(("bfloat", "float8", "float4", "complex32"))
    typestr = f"<{element[0] if standard else 'V'}{ITEMSIZES[element]}"
    return {"shape": shape, "typestr": typestr, "data": (address, read_only), "version": 3}


class _Allocation(InContext, Exporter):
    _outlives_green_context = True
    _pin: Pin | None = None
    _freed_on: tuple[int, ...] = ()

    nbytes: int | None = None
    """The size, where the function that gave the memory tells it."""

    @classmethod
    def _guard(cls, resource: Resource) -> None:
        """Freeing does a capture no harm, but it would make it wait for the device."""
        super()._guard(resource)
        resource.must_wait = is_capturing_here

    @cached_property
    def _device(self) -> int:
        return -1 if self._is_on_host else device_of(self._resource.address)

    def _summary(self) -> str:
        return "" if self.nbytes is None else f"of {self.nbytes:,} bytes"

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

    def _exported_address(self) -> int:
        """The address, for a view of which we know only that it has a reference to this object."""
        address = self._address()
        self._pin = self._pin or Pin(self._resource)
        return address

    def _exported(self) -> tuple[int, str, tuple[int, ...]]:
        return self._address(), "uint8", (self._size(),)


class DeviceMemory(_Allocation):
    """Device memory. It has no element type; PyTorch and CuPy see it as bytes."""

    __module__ = PACKAGE
    _tag = "device memory"

    def _cubind_device(self, name: str) -> Buffer:
        found = Buffer(self._resource.address, self.nbytes, self)
        found.in_use = handle(self, name, type(self))
        return found

    def _freed_in_order(self, stream: Any) -> Self:
        self._freed_on = free_on_stream(self._resource, stream)
        return self

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _interface(self._exported_address(), (self._size(),), "uint8")

    @overload
    def view(
        self, dtype: E, shape: int | Sequence[int] | None = None, offset: int = 0
    ) -> DeviceView[E]: ...

    @overload
    def view(
        self, dtype: object, shape: int | Sequence[int] | None = None, offset: int = 0
    ) -> DeviceView: ...

    def view(
        self, dtype: Any, shape: int | Sequence[int] | None = None, offset: int = 0
    ) -> DeviceView:
        """This memory from byte `offset` on, as a contiguous array of a dtype or its name."""
        element = sys.intern(element_name(dtype))
        if element not in ITEMSIZES:
            raise ValueError(f"dtype must be one of {', '.join(ITEMSIZES)}, not {element}")
        size, offset = ITEMSIZES[element], index(offset)
        lengths: Any = (self._size() - offset) // size if shape is None else shape
        lengths = tuple(map(index, lengths if hasattr(lengths, "__iter__") else [lengths]))
        if offset < 0 or offset % size or min(lengths, default=0) < 0:
            raise ValueError(f"no {element} array of shape {lengths} can start at byte {offset}")
        view = DeviceView(self, offset, element, lengths)
        if self.nbytes is not None and offset + view.nbytes > self.nbytes:
            raise ValueError(f"the view ends at byte {offset + view.nbytes} of {self.nbytes}")
        return view


class DeviceView(Exporter, NoNewAttributes, Generic[E]):
    """A typed array over `DeviceMemory`, which it keeps alive. `strides` are in bytes."""

    __module__ = PACKAGE

    base: DeviceMemory
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    nbytes: int  # to the end of its last element

    if TYPE_CHECKING:

        @property
        def _element_(self) -> E: ...

    def __init__(
        self,
        base: DeviceMemory,
        offset: int,
        dtype: str,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        read_only: bool = False,
    ) -> None:
        self.base, self._offset, self.dtype, self.shape = base, offset, sys.intern(dtype), shape
        self._strides, self._read_only = strides, read_only
        found = self._cubind_device("the view")
        self.nbytes, self.strides = found.size, strides or found.strides
        self._strides = None if found.is_contiguous else strides
        self._resource, self._freed_on = base._resource, base._freed_on
        self._pin: Pin | None = None

    def _cubind_device(self, name: str) -> Buffer:
        found = Buffer(self.base._resource.address + self._offset, None, self, self.dtype)
        found.in_use = handle(self.base, name, type(self.base))
        found.read_only = self._read_only
        return found.laid_out(name, ITEMSIZES[self.dtype], self.shape, self._strides)

    def _exported(self) -> tuple[int, str, tuple[int, ...]]:
        return int(self), self.dtype, self.shape

    def __int__(self) -> int:
        return self.base._address() + self._offset

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        address = int(self)
        self._pin = self._pin or Pin(self._resource)
        found = _interface(address, self.shape, self.dtype, self._read_only)
        return found | {"strides": self._strides} if self._strides else found

    def __repr__(self) -> str:
        return f"<DeviceView {self.dtype}{list(self.shape)} of {self.base!r}>"


class _HostAccessible(_Allocation):
    def _cubind_memory(self) -> memoryview:
        """A view that puts off the freeing of this memory for as long as it exists."""
        window: Any = (ctypes.c_ubyte * self._size()).from_address(self._address())
        window.pin = Pin(self._resource)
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
    _is_on_host = True


class ManagedMemory(DeviceMemory, _HostAccessible):
    """Memory that both the host and the device can use."""

    __module__ = PACKAGE


def allocated(nbytes: int) -> DeviceMemory:
    """In the current context, for the bindings' own use. It does a capture no harm."""
    address = ctypes.c_uint64()
    claim: Claim = [_free]
    try:
        sparing_captures(must, "cuMemAlloc_v2", ctypes.byref(address), ctypes.c_uint64(nbytes))
        return DeviceMemory._owning(address.value, claim)._sized(nbytes)
    except KeyboardInterrupt:
        rescue(claim, lambda: DeviceMemory._owning(address.value, claim))
        raise


def _free(address: int, claim: Claim) -> None:
    release_with("cuMemFree_v2", address, claim)


def _describe_memory(memory: _Allocation) -> tuple[Any, ...]:
    resource, device = memory._resource, memory._device
    return (
        resource.address,
        resource.pointer,
        None,
        memory.nbytes,
        True,
        (),
        (),
        device,
        memory._freed_on,
    )


def _describe_view(view: DeviceView) -> tuple[Any, ...]:
    address, pointer = view._resource.address + view._offset, view._resource.pointer
    return (
        address,
        None if view._read_only else pointer,  # which leaves it to Python
        view.dtype,
        view.nbytes,
        not view._strides,
        view.shape,
        view._strides or (),
        view.base._device,
        view._freed_on,
    )


def describe_as_memory(*classes: type) -> None:
    DESCRIBERS.update(dict.fromkeys(classes, _describe_memory))


describe_as_memory(DeviceMemory, HostMemory, ManagedMemory)
DESCRIBERS[DeviceView] = _describe_view
