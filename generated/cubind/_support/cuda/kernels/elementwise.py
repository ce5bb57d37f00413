"""Kernels that run a few statements of CUDA C++ for each element of some strided arrays.

They do the small jobs around a library's call: copies, fills, checks, and exact arithmetic.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from ctypes import addressof, c_int64, c_void_p
from functools import cache, cached_property
from math import prod
from typing import Any, NamedTuple, TypeAlias

from ..driver import capability, must
from ..plans.expected import Shape
from .compiling import compile_source, library

Axis: TypeAlias = tuple[int, int, list[int]]  # its number, its length, and each array's stride

_THREADS, EACH = 256, 8  # in a block, and elements for each
UNITS = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64", 16: "uint4"}  # types to move bytes in
# The floating-point types that a kernel can read and write.
FLOATS = "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"

# Under the names of the element types. They need none of CUDA's headers, which may be missing.
_PRELUDE = r"""
typedef signed char int8; typedef short int16; typedef int int32; typedef long long int64;
typedef unsigned char uint8; typedef unsigned short uint16;
typedef unsigned uint32; typedef unsigned long long uint64;
typedef float float32; typedef double float64;

#define NARROW_FLOAT(name, Bits, store, load) struct name { \
    Bits bits; \
    name(float x) { uint16 made; asm(store : "=h"(made) : "f"(x)); bits = made; } \
    operator float() const { float x; asm(load : "=f"(x) : "h"(uint16(bits))); return x; } \
};
#define FLOAT8(name, format) NARROW_FLOAT(name, uint8, \
    "cvt.rn.satfinite." format "x2.f32 %0, %1, %1;", \
    "{.reg .b32 p; .reg .b16 x, y; cvt.rn.f16x2." format "x2 p, %1;" \
    "mov.b32 {x, y}, p; cvt.f32.f16 %0, x;}")
NARROW_FLOAT(float16, uint16, "cvt.rn.f16.f32 %0, %1;", "cvt.f32.f16 %0, %1;")
NARROW_FLOAT(bfloat16, uint16, "cvt.rn.bf16.f32 %0, %1;",
    "{.reg .b16 z; mov.b16 z, 0; mov.b32 %0, {z, %1};}")
FLOAT8(float8_e4m3fn, "e4m3")
FLOAT8(float8_e5m2, "e5m2")
"""

_KERNEL = """
struct Layout {{ int64 count, lengths[{rank}], strides[{rank}][{arrays}]; }};

extern "C" __global__ void elementwise(const Layout layout, {parameters}) {{
    auto element = [&]({index} rest) {{
        int64 at[{rank}], offsets[{arrays}] = {{}};
        for (int axis = 0; axis < {rank}; axis++) {{
            {index} length = layout.lengths[axis];
            at[axis] = axis + 1 < {rank} ? rest % length : rest;
            rest /= length;
            for (int i = 0; i < {arrays}; i++) offsets[i] += at[axis] * layout.strides[axis][i];
        }}
        {names}
        {body}
    }};
    {index} first = {index}(blockIdx.x) * {chunk} + threadIdx.x;
    if (first + {chunk} - {threads} < layout.count) {{
        #pragma unroll
        for (int i = 0; i < {chunk}; i += {threads}) element(first + i);
    }} else {{
        #pragma unroll 1
        for (; first < layout.count; first += {threads}) element(first);
    }}
}}
"""


class Operand(NamedTuple):
    name: str  # by which the statements know the element
    element: str
    strides: Shape | None  # in elements, for every axis; None for a number on the host


def _axes(shape: Shape, strides: Sequence[Shape], named: set[int]) -> list[Axis]:
    """From the first array's innermost outwards. Those that no index names merge if they can."""
    found: list[Axis] = []
    for axis in sorted(range(len(shape)), key=lambda axis: [each[axis] for each in strides]):
        steps = [each[axis] for each in strides]
        if axis not in named and shape[axis] == 1:
            continue
        if found and not named & {axis, found[-1][0]}:
            inner, length, inner_steps = found[-1]
            if steps == [length * step for step in inner_steps]:
                found[-1] = inner, length * shape[axis], inner_steps
                continue
        found.append((axis, shape[axis], steps))
    return found or [(-1, 1, [0] * len(strides))]


@cache
def _kernel(source: str, architecture: tuple[int, int]) -> Any:
    """It stays loaded, since a captured graph may use it at any later time."""
    driver = library("driver")
    image = compile_source(driver, library("nvrtc"), source, [], []).image
    return driver.Library(image).get_kernel("elementwise")


class Elementwise:
    """`body` sees each operand's element under its name, and the index on axis 2 as `i2`.

    Sizes are arguments, so one compiled kernel serves all that differ only in those.
    """

    def __init__(
        self,
        shape: Shape,
        operands: Sequence[Operand],
        body: str,
        helpers: str = "",
        each: int = EACH,
    ) -> None:
        """A thread takes `each` elements, one after another."""
        self.each = each
        self.shape, self.operands, self.body, self.helpers = shape, operands, body, helpers
        self._named = {int(axis) for axis in re.findall(r"\bi(\d+)\b", body)}
        strides = [e.strides for e in operands if e.strides is not None]
        self._axes = _axes(shape, strides, self._named)
        numbers = [prod(shape), *(length for _, length, _ in self._axes)]
        numbers += [step for _, _, steps in self._axes for step in steps]
        self._layout = (c_int64 * len(numbers))(*numbers)
        self._blocks = -(-prod(shape) // (_THREADS * each))

    @cached_property
    def function(self) -> c_void_p:
        """It is compiled at first use, and belongs to the context that is current then."""
        return c_void_p(int(_kernel(self.source, capability()).get_function()))

    @property
    def source(self) -> str:
        parameters, arrays = [], list[str]()
        for name, element, strides in self.operands:
            if strides is None:
                parameters.append(f"{element} {name}")
            else:
                parameters.append(f"{element} *__restrict__ {name}_start")
                arrays.append(f"auto &{name} = {name}_start[offsets[{len(arrays)}]];")
        places = {axis: place for place, (axis, _, _) in enumerate(self._axes)}
        indices = [f"int64 i{axis} = at[{places[axis]}];" for axis in sorted(self._named)]
        kernel = _KERNEL.format(
            parameters=", ".join(parameters),
            names=" ".join(arrays + indices),
            body=self.body,
            index="uint32" if prod(self.shape) < 1 << 31 else "uint64",
            rank=len(self._axes),
            arrays=len(arrays),
            threads=_THREADS,
            chunk=_THREADS * self.each,
        )
        return _PRELUDE + self.helpers + kernel

    def prepare(self, addresses: Sequence[int]) -> Any:
        """A number's address is on the host, and is read at the launch."""
        cells = (c_void_p * len(addresses))(*addresses)
        places = [
            address if operand.strides is None else addressof(cells) + 8 * position
            for position, (operand, address) in enumerate(
                zip(self.operands, addresses, strict=True)
            )
        ]
        arguments = (c_void_p * (1 + len(places)))(addressof(self._layout), *places)
        return arguments, cells

    def launch(self, stream: Any, prepared: Any) -> None:
        if self._blocks:
            sizes = self._blocks, 1, 1, _THREADS, 1, 1
            must("cuLaunchKernel", self.function, *sizes, 0, stream, prepared[0], None)

    def __call__(self, stream: Any, *addresses: int) -> None:
        self.launch(stream, self.prepare(addresses))
