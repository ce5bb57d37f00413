"""The arrays that a plan was made for. It refuses any that is laid out differently."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from math import gcd
from typing import Any

from ...call.access_patterns import tensor
from ...interop.arrays import device_array
from ...memory.buffers import MOST_REMEMBERED, Buffer, any_buffer, device_buffer, writable_buffer
from ...memory.elements import ITEMSIZES
from ...parameters.array import check
from ..devices import ensure_context_of

MOST_ALIGNMENT = 16  # that any kernel makes use of

Shape = tuple[int, ...]


def long_axes(shape: Shape, strides: Shape) -> list[tuple[int, int]]:
    """The stride of an axis of length one means nothing, and libraries disagree on it."""
    return [(length, step) for length, step in zip(shape, strides, strict=True) if length != 1]


def packed(shape: Sequence[int], order: Sequence[int] | None = None) -> Shape:
    """Strides with no gaps. `order` has the axes from the outermost in."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


def _strides(found: Buffer, name: str, itemsize: int) -> Shape:
    if any(step % itemsize for _, step in long_axes(tuple(found.shape or ()), found.strides)):
        raise ValueError(f"the strides of {name} are not whole elements")
    return tuple(max(step, 0) // itemsize for step in found.strides)


@dataclass(slots=True)
class Expected:
    name: str
    element: str
    shape: Shape
    strides: Shape  # in elements
    alignment: int
    written: bool
    _passed: set[object] = field(default_factory=set, init=False, repr=False)
    _reach: int = field(default=0, init=False, repr=False, compare=False)

    @classmethod
    def like(cls, array: Any, name: str, written: bool = False) -> Expected:
        """Only its layout counts, so it may be on the host."""
        if isinstance(array, cls):
            return replace(array, name=name, written=written)
        found = any_buffer(array, name, writable=False)
        if found.shape is None:
            raise TypeError(f"{name} has no shape; give an array")
        ensure_context_of(found)
        element, shape = found.element or str(getattr(array, "dtype", "")), tuple(found.shape)
        if element not in ITEMSIZES:
            raise ValueError(f"{name} has elements of an unknown type, {element!r}")
        if 0 in shape:  # its strides and its address mean nothing
            return cls(name, element, shape, packed(shape), MOST_ALIGNMENT, written)
        strides, reach = _strides(found, name, ITEMSIZES[element]), 1
        for length, step in sorted(long_axes(shape, strides), key=lambda axis: axis[1]):
            if written and step < reach:
                raise ValueError(f"the elements of {name} overlap: it has strides {strides}")
            reach += (length - 1) * step
        address = found.address | MOST_ALIGNMENT
        return cls(name, element, shape, strides, address & -address, written)

    def __str__(self) -> str:
        return f"{self.name}: {self.element}{list(self.shape)}"

    def saved(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Expected:
        return replace(cls(**saved), shape=tuple(saved["shape"]), strides=tuple(saved["strides"]))

    @property
    def nbytes(self) -> int:
        last = sum((length - 1) * step for length, step in long_axes(self.shape, self.strides))
        return 0 if 0 in self.shape else (last + 1) * ITEMSIZES[self.element]

    @property
    def run_alignment(self) -> int:
        """What the start of every row, or of every column, is aligned to."""
        steps = (step for _, step in long_axes(self.shape, self.strides) if step != 1)
        return gcd(self.alignment, *(step * ITEMSIZES[self.element] for step in steps))

    def find(self, array: Any) -> Buffer:
        found = device_array(array, self.name) or device_buffer(array, self.name)
        layout = found.element, found.shape, found._strides, found.nbytes, found.read_only
        if layout not in self._passed:
            self._compare(found)
            if len(self._passed) < MOST_REMEMBERED:
                self._passed.add(layout)
        if found.address % self.alignment and self.nbytes:
            raise ValueError(f"{self.name} is not aligned to {self.alignment} bytes, as planned")
        found.needed = self._reach = self._reach or tensor(
            ITEMSIZES[self.element], self.shape, self.strides
        )
        return found

    def _compare(self, found: Buffer) -> None:
        check(writable_buffer(found, self.name) if self.written else found, self.name, None, 0)
        if found.shape is None:
            check(found, self.name, None, self.nbytes)
            return
        check(found, self.name, self.element, 0, True)
        if (shape := tuple(found.shape)) != self.shape:
            raise ValueError(f"{self.name} has shape {shape}, but the plan is for {self.shape}")
        strides = _strides(found, self.name, ITEMSIZES[self.element])
        if self.nbytes and long_axes(shape, strides) != long_axes(shape, self.strides):
            raise ValueError(
                f"{self.name} has strides {strides}, but the plan is for {self.strides}"
            )
