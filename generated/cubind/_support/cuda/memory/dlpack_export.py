"""Exports our memory and views through DLPack."""

import ctypes
import sys
from ctypes import c_int64, c_void_p, sizeof
from typing import TYPE_CHECKING, Any

from ...interop import dlpack
from ...memory.elements import ITEMSIZES
from ...memory.resources import Pin, Resource
from ..driver import LEGACY_STREAMS, context_of, device_of, fence
from ..streams.captures import capture_of
from .deleters import STAMP, Deleter, collect

_CPU, _CUDA, _NO_ORDER = 1, 2, -1
_new_capsule = dlpack.python_function(
    "PyCapsule_New", ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p
)


def _fill(
    tensor: Any, room: int, address: int, element: str, shape: tuple[int, ...], steps: Any
) -> None:
    """The shape and the strides go at `room`."""
    lengths, strides = (c_int64 * len(shape) * 2).from_address(room)
    step = 1
    for axis in reversed(range(len(shape))):
        lengths[axis], strides[axis], step = shape[axis], step, step * max(shape[axis], 1)
    if steps:
        strides[:] = [each // ITEMSIZES[element] for each in steps]
    tensor.data, tensor.ndim, tensor.shape, tensor.strides = address, len(shape), lengths, strides
    tensor.code = dlpack.type_code(element)
    tensor.bits, tensor.lanes = (4, 2) if element.endswith("_x2") else (8 * ITEMSIZES[element], 1)


class Exporter:
    __slots__ = ()

    _is_on_host = _read_only = False
    _strides: tuple[int, ...] | None = None  # in bytes, unless it is contiguous

    if TYPE_CHECKING:
        _resource: Resource

    def _exported(self) -> tuple[int, str, tuple[int, ...]]:
        """The address, element type and shape of the array."""
        raise NotImplementedError

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CPU, 0) if self._is_on_host else (_CUDA, device_of(self._exported()[0]))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The memory lives for as long as what is made from this, even if it is closed."""
        address, element, shape = self._exported()
        device = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("this memory is exported only where it is, and without a copy")
        if stream not in (None, _NO_ORDER, *LEGACY_STREAMS) and stream and not capture_of(stream):
            fence(0, stream, context_of(stream))
        collect(every=False)
        is_versioned = max_version is not None and max_version[0] >= dlpack.VERSION[0]
        if self._read_only and not is_versioned:
            raise BufferError("this memory is read-only, which only DLPack 1.0 and later can say")
        cls = dlpack.ManagedVersioned if is_versioned else dlpack.Managed
        deleter = Deleter(sizeof(cls) + 16 * len(shape))
        managed = cls.from_address(deleter.address)
        _fill(managed.tensor, deleter.address + sizeof(cls), address, element, shape, self._strides)
        managed.tensor.device, managed.deleter = device, STAMP
        if is_versioned:
            managed.version, managed.flags = dlpack.VERSION, dlpack.READ_ONLY * self._read_only
        name = dlpack.VERSIONED if is_versioned else dlpack.LEGACY
        kept = deleter.kept = [_new_capsule(deleter.address, name, None), Pin(self._resource)]
        # A consumer renames the capsule. One that only the list refers to will find none.
        alone = sys.getrefcount(kept[0])
        capsule = kept[0]
        deleter.is_abandoned = lambda: (
            sys.getrefcount(kept[0]) == alone and dlpack.capsule_name(kept[0]) == name
        )
        deleter.begin()
        return capsule
