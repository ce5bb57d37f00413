"""Reads the arrays of PyTorch, CuPy, JAX, Numba and any other library, and imports none of them."""

import sys
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, Protocol, TypeAlias

from ..c.buffers import Buffer, device_buffer, host_buffer
from .dlpack import ON_DEVICE, ON_HOST, from_dlpack
from .driver import device_address_of


class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Mapping[str, Any]: ...


class _DLPackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


DeviceArray: TypeAlias = _CudaArray | _DLPackArray | int
Workspace: TypeAlias = _CudaArray | _DLPackArray | tuple[int, int] | None

_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_TENSOR_TYPES: set[type] = set()
_TENSOR_ELEMENTS: dict[object, str] = {}


def element_name(dtype: Any) -> str:
    """Of any library's data type, or of its name."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


def is_tensor(value: object) -> bool:
    if type(value) in _TENSOR_TYPES:
        return True
    if not isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return False
    _TENSOR_TYPES.add(type(value))
    return True


def _is_lazy(tensor: Any) -> bool:
    return hasattr(tensor, "is_neg") and bool(tensor.is_neg() or tensor.is_conj())


def _from_tensor(tensor: Any, name: str) -> Buffer:
    """Not through `__cuda_array_interface__`, which refuses gradients and misnames bfloat16."""
    if _is_lazy(tensor):
        raise ValueError(
            f"{name} is conjugated or negated only in PyTorch's eyes, and not in memory; "
            "call resolve_conj() or resolve_neg() on it"
        )
    if (element := _TENSOR_ELEMENTS.get(tensor.dtype)) is None:
        element = _TENSOR_ELEMENTS[tensor.dtype] = element_name(tensor.dtype)
    found = Buffer(tensor.data_ptr(), tensor.nbytes, tensor, element, tensor.shape)
    if tensor.is_contiguous():
        return found
    itemsize = tensor.element_size()
    return found.laid_out(name, itemsize, tensor.shape, [s * itemsize for s in tensor.stride()])


def _from_interface(value: Any, name: str, interface: dict[str, Any]) -> Buffer:
    if interface.get("mask") is not None:
        raise ValueError(f"{name} is a masked array")
    found, typestr = Buffer(interface["data"][0] or 0, holder=value), interface["typestr"]
    kind, itemsize = typestr[1], int(typestr[2:])
    if typestr[0] == ">" and itemsize > 1:
        raise ValueError(f"{name} is big-endian")
    if kind in _KINDS or kind == "b":
        found.element = f"{_KINDS[kind]}{8 * itemsize}" if kind in _KINDS else "bool"
    else:
        found.element = getattr(getattr(value, "dtype", None), "name", None)
    return found.laid_out(name, itemsize, interface["shape"], interface.get("strides"))


def _exports(value: Any, places: tuple[int, ...]) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in places


def is_device_array(value: Any) -> bool:
    if is_tensor(value):
        return bool(value.is_cuda)
    if hasattr(value, "_cubind_device") or hasattr(value, "__cuda_array_interface__"):
        return True
    return _exports(value, ON_DEVICE)


def device_array(value: Any, name: str) -> Buffer | None:
    if is_tensor(value):
        return _from_tensor(value, name) if value.is_cuda else None
    if hasattr(value, "_cubind_device"):
        return value._cubind_device(name)  # type: ignore[no-any-return]
    if hasattr(value, "block_until_ready"):  # JAX's may not be computed yet
        value.block_until_ready()
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _from_interface(value, name, interface)
    return from_dlpack(value, name) if _exports(value, ON_DEVICE) else None


def host_array(value: Any, name: str) -> Buffer | None:
    """An array on the host that lacks Python's buffer protocol."""
    if is_tensor(value):
        return _from_tensor(value, name) if getattr(value, "is_cpu", False) else None
    return from_dlpack(value, name) if _exports(value, ON_HOST) else None


def pinned_array(value: Any, name: str) -> Buffer | None:
    """Page-locked host memory, at the address by which the device reaches it."""
    try:
        found = host_buffer(value, name, writable=False)
    except TypeError:
        return None
    address = device_address_of(found.address)
    if not address or not device_address_of(found.address + max(found.size - 1, 0)):
        return None
    found.address = address
    return found


def address_reader(example: Any, name: str) -> Callable[[Any], int]:
    """The quickest way to the address of device arrays of this one's type."""

    def general(value: Any) -> int:
        return device_buffer(value, name).address

    if is_tensor(example):
        return lambda tensor: (
            tensor.data_ptr()
            if tensor.is_cuda and not tensor.is_conj() and not tensor.is_neg()
            else general(tensor)
        )
    if type(example).__module__ == "cupy" and hasattr(example, "data"):
        return attrgetter("data.ptr")
    general(example)
    return general
