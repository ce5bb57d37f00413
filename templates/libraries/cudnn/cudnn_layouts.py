"""What cuDNN's descriptors say of their buffers, and descriptors for existing arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, Self, TypeAlias

from .. import Object
from .._support.call.access_patterns import tensor
from .._support.cuda.plans.expected import packed
from .._support.gpu import DeviceArray
from .._support.hints import HostBuffer
from .._support.memory.buffers import MOST_REMEMBERED, Buffer, any_buffer
from .._support.memory.elements import ITEMSIZES, itemsize
from ._functions import _package as cudnn

Layout: TypeAlias = tuple[Any, tuple[int, ...], tuple[int, ...]]

_LEAST_RANK, _USUAL_RANK = 3, 4


def element_of(data_type: int) -> str | None:
    return cudnn._DTYPE.get(data_type)


def data_type_of(element: str | None) -> cudnn.DataType:
    # cuDNN's own booleans are eight to a byte.
    wanted = "uint8" if element == "bool" else element
    for data_type, each in cudnn._DTYPE.items():
        if each == wanted:
            return cudnn.DataType(data_type)  # type: ignore[arg-type]
    raise ValueError(f"cuDNN has no data type for {element or 'these'} elements")


def array_layout(array: Any, rank: int | None = None) -> Layout:
    """The data type, dimensions and strides of an array, padded with ones to `rank`."""
    found = any_buffer(array, "array", writable=False)
    if found.shape is None:
        raise TypeError("an address has no shape; give an array")
    if found.element is None and hasattr(array, "dtype"):
        found.element = str(array.dtype)
    return _layout(found.element, found.shape, found._strides or found.size, rank)


@lru_cache(MOST_REMEMBERED, typed=True)
def _layout(
    element: str | None, shape: Sequence[int], steps: tuple[int, ...] | int, rank: int | None
) -> Layout:
    """`steps` are the strides in bytes, or the size of a contiguous array."""
    steps = Buffer(0, steps, shape=shape).strides if isinstance(steps, int) else steps
    data_type, size = data_type_of(element), ITEMSIZES[element or ""]
    if any(stride % size for stride in steps):
        raise ValueError("the array's strides are not whole elements")
    if rank is None:
        rank = _USUAL_RANK if len(shape) < _LEAST_RANK else 0
    padding = [1] * (rank - len(shape))
    dims, strides = [*shape, *padding], [*(s // size for s in steps), *padding]
    # Libraries disagree on the stride of a dimension of one; cuDNN wants one that could be real.
    for axis in reversed(range(len(dims))):
        if dims[axis] == 1 and strides[axis] <= 0:
            strides[axis] = 1 if axis + 1 == len(dims) else dims[axis + 1] * strides[axis + 1]
    return data_type, tuple(dims), tuple(strides)


def _described(descriptor: Any, strides: Sequence[int] | None) -> tuple[str | None, int]:
    """With the pattern of its elements, unless they are vectors or bits."""
    element, nbytes = element_of(descriptor.data_type), descriptor.get_size_in_bytes()
    if element == "bits":
        return element, 0
    pattern = tensor(itemsize(element), descriptor.dims, strides) if strides else 0
    return element, (
        pattern if 0 < pattern <= nbytes and "x" not in descriptor.data_type.name else nbytes
    )


def _packed_strides(dims: Sequence[int], tensor_format: int) -> list[int] | None:
    axes = list(range(len(dims)))
    orders = {cudnn.TensorFormat.NCHW: axes, cudnn.TensorFormat.NHWC: [0, *axes[2:], 1]}
    if (order := orders.get(tensor_format)) is None or len(dims) < 2:  # type: ignore[call-overload]
        return None
    return [prod(dims[inner] for inner in order[order.index(axis) + 1 :]) for axis in axes]


class TensorBase(Object):
    @classmethod
    def from_array(cls, array: DeviceArray | HostBuffer, *, rank: int | None = None) -> Self:
        """Describe an array, strides and all, with dimensions of one added at the end up to `rank`.

        By default only an array of rank 2 or less is padded, to 4. Recurrent layers and CTC need
        rank 3, whereas a few routines such as `add_tensor` need at least 4.
        """
        make: Any = cls
        return make(*array_layout(array, rank))  # type: ignore[no-any-return]

    def _describe(self: Any) -> tuple[str | None, int]:
        return _described(self, self.strides)


class FilterBase(Object):
    @classmethod
    def from_array(cls, array: DeviceArray | HostBuffer) -> Self:
        """Describe weights of shape (K, C, ...) that are contiguous or channels-last."""
        data_type, dims, strides = array_layout(array)
        for tensor_format in (cudnn.TensorFormat.NCHW, cudnn.TensorFormat.NHWC):
            wanted = _packed_strides(dims, tensor_format) or strides
            if all(
                n == 1 or ours == theirs
                for n, ours, theirs in zip(dims, strides, wanted, strict=True)
            ):
                make: Any = cls
                return make(data_type, tensor_format, dims)  # type: ignore[no-any-return]
        raise ValueError("a filter must be contiguous or channels-last")

    def _describe(self: Any) -> tuple[str | None, int]:
        return _described(self, _packed_strides(self.dims, self.format))


class RNNDataBase(Object):
    def _describe(self: Any) -> tuple[str | None, int]:
        data_type, layout, longest, vector_size, lengths, _ = self.get()
        outer = {
            "SEQ_MAJOR_PACKED": [sum(lengths)],
            "SEQ_MAJOR_UNPACKED": [longest, len(lengths)],
        }.get(layout.name, [len(lengths), longest])
        element, dims = element_of(data_type), [*outer, vector_size]
        return element, tensor(itemsize(element), dims, packed(dims))


class SeqDataBase(Object):
    def _describe(self: Any) -> tuple[str | None, int]:
        element, dims = element_of(self.data_type), [self.dims[each] for each in self.axes]
        return element, tensor(itemsize(element), dims, packed(dims))
