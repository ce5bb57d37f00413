"""Reads the arrays of PyTorch, CuPy, JAX, Numba and any other library, and imports none of them."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, TypeAlias

from ..memory.buffers import DESCRIBERS, EXCHANGES, Buffer, Copy, device_buffer
from ..memory.elements import ITEMSIZES
from .autograd import check_gradients as check_gradients
from .autograd import note_write as note_write
from .dlpack import ON_DEVICE, ON_HOST, from_dlpack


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
_CUPY_ELEMENTS: dict[object, str | None] = {}
# For the types that are read without their `__cuda_array_interface__`, which is slow to make.
READERS: dict[type, Callable[[Any, str], Buffer | None]] = {}


class Exchange(NamedTuple):
    """How the C module reads a type's arrays through DLPack, and asks what that leaves out."""

    capsule: object
    is_negated: Callable[[Any], bool]
    is_conjugated: Callable[[Any], bool]
    is_misnamed: Callable[[Any], bool]  # asked if its elements are of one byte
    requires_gradient: Callable[[Any], bool]
    is_recording: Callable[[], bool]  # gradients
    note_writes: Callable[[tuple[Any, ...]], object]


def _may_be_narrow(tensor: Any) -> bool:
    """PyTorch exports int4 and the like as int8."""
    return _TENSOR_ELEMENTS.get(tensor.dtype) not in ITEMSIZES


def element_name(dtype: Any) -> str:
    """Of any library's data type, or of its name."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


def is_tensor(value: object) -> bool:
    if type(value) in _TENSOR_TYPES:
        return True
    if not isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return False
    cls, torch = type(value), sys.modules["torch"]
    _TENSOR_TYPES.add(cls)
    READERS[cls] = _from_tensor
    capsule = getattr(cls, "__dlpack_c_exchange_api__", None)
    # Any other subclass may answer in its own way.
    if capsule is not None and cls in (torch.Tensor, torch.nn.Parameter):
        lazy = torch.Tensor.is_neg, torch.Tensor.is_conj, _may_be_narrow
        tracking = attrgetter("requires_grad"), torch.is_grad_enabled, torch._C._increment_version
        EXCHANGES[cls] = Exchange(capsule, *lazy, *tracking)
    return True


def is_cupy_array(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("cupy"), "ndarray", None)


def _from_tensor(tensor: Any, name: str, on_host: bool = False) -> Buffer | None:
    """Not through `__cuda_array_interface__`, which refuses gradients and misnames bfloat16."""
    if not (getattr(tensor, "is_cpu", False) if on_host else tensor.is_cuda):
        return None
    if hasattr(tensor, "is_neg") and (tensor.is_neg() or tensor.is_conj()):
        raise ValueError(
            f"{name} is conjugated or negated only in PyTorch's eyes, and not in memory; "
            "call resolve_conj() or resolve_neg() on it"
        )
    if (element := _TENSOR_ELEMENTS.get(tensor.dtype)) is None:
        element = _TENSOR_ELEMENTS[tensor.dtype] = element_name(tensor.dtype)
    found = Buffer(tensor.data_ptr(), tensor.nbytes, tensor, element, tensor.shape)
    found.is_tracked = True
    if found.nbytes and not found.address:
        raise ValueError(f"{name} has elements, but no storage")
    if tensor.is_contiguous():
        return found
    itemsize = tensor.element_size()
    return found.laid_out(name, itemsize, tensor.shape, [s * itemsize for s in tensor.stride()])


def _from_cupy_array(array: Any, name: str) -> Buffer:
    if (dtype := array.dtype) not in _CUPY_ELEMENTS or not (nbytes := array.nbytes):
        found = _from_interface(array, name, array.__cuda_array_interface__)
        _CUPY_ELEMENTS[dtype] = found.element
        return found
    found = Buffer(array.data.ptr, nbytes, array, _CUPY_ELEMENTS[dtype], array.shape)
    if array._c_contiguous:
        return found
    return found.laid_out(name, array.itemsize, array.shape, array.strides)


_describe_cupy_array = attrgetter(
    *("data.ptr", "data", "dtype", "nbytes", "_c_contiguous", "shape", "strides", "data.device_id")
)


def _from_interface(value: Any, name: str, interface: dict[str, Any]) -> Buffer:
    if interface.get("mask") is not None:
        raise ValueError(f"{name} is a masked array")
    found, typestr = Buffer(interface["data"][0] or 0, holder=value), interface["typestr"]
    found.read_only = bool(interface["data"][1])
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


def _is_of_jax(value: Any) -> bool:
    return hasattr(value, "block_until_ready")


def _unless_immutable(found: Buffer, value: Any) -> Buffer:
    found.read_only |= _is_of_jax(value)
    return found


def _exported(value: Any, name: str, places: tuple[int, ...]) -> Buffer | None:
    return _unless_immutable(from_dlpack(value, name), value) if _exports(value, places) else None


def is_device_array(value: Any) -> bool:
    if type(value) in (int, float):
        return False
    if is_tensor(value):
        return bool(value.is_cuda)
    if hasattr(value, "_cubind_device") or hasattr(value, "__cuda_array_interface__"):
        return True
    return _exports(value, ON_DEVICE)


def device_array(value: Any, name: str) -> Buffer | None:
    if reader := READERS.get(type(value)):
        return reader(value, name)
    if type(value) is int:
        return None
    if hasattr(value, "_cubind_device"):
        return READERS.setdefault(type(value), type(value)._cubind_device)(value, name)
    if is_tensor(value):
        return _from_tensor(value, name)
    if is_cupy_array(value):
        DESCRIBERS[type(value)] = _describe_cupy_array
        return READERS.setdefault(type(value), _from_cupy_array)(value, name)
    if _is_of_jax(value):  # which may not be computed yet
        value.block_until_ready()
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _unless_immutable(_from_interface(value, name, interface), value)
    return _exported(value, name, ON_DEVICE)


def host_array(value: Any, name: str) -> Buffer | None:
    """An array on the host that lacks Python's buffer protocol."""
    if is_tensor(value):
        return _from_tensor(value, name, on_host=True)
    return _exported(value, name, ON_HOST)


def _tensor_address(name: str, tensor: Any) -> int:
    if tensor.is_cuda and not tensor.is_conj() and not tensor.is_neg():
        return tensor.data_ptr()  # type: ignore[no-any-return]
    return device_buffer(tensor, name).address


def lasting_address(found: Buffer, name: str) -> int:
    """For a kernel, which is given the address when the export has been let go."""
    if isinstance(found.holder, Copy):
        raise TypeError(f"{name} must be an array itself, but its exporter gave a copy")
    return found.address


def address_reader(example: Any, name: str) -> Callable[[Any], int]:
    """The quickest way to the address of device arrays of this one's type."""
    if is_tensor(example):
        return partial(_tensor_address, name)
    if is_cupy_array(example):
        DESCRIBERS[type(example)] = _describe_cupy_array
        return attrgetter("data.ptr")
    device_buffer(example, name)
    return lambda value: lasting_address(device_buffer(value, name), name)
