"""Kernels that are called like functions, and compiled from source in one step."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from .._support import call, gpu
from .._support.cuda.devices import first_device
from .._support.cuda.driver import ensure_context
from .._support.cuda.kernels.annotations import Dims
from .._support.cuda.kernels.compiling import compile_source, library
from .._support.cuda.kernels.dims import dims
from .._support.cuda.kernels.packing import arrays_given, kernel_arguments
from .._support.cuda.kernels.signatures import parameters_in
from .._support.cuda.streams.addresses import stream_address
from .._support.errors import wrong_type
from .._support.parameters.number import u32
from ._functions import _package as driver
from ._functions import _table

_PORTABLE_CLUSTER = 8  # blocks
# The name of an instance of this tells a kernel's parameter types, even if it is extern "C".
_SIGNATURE = "\n\ntemplate <class> __global__ void cubind_signature() {}\n"


@_table("cuLaunchKernel")
def _launch() -> call.Table:
    return call.Table(
        kernel=call.Handle(driver.Function, driver.Kernel),
        **{f"{each}_{axis}": call.Number("u32") for each in ("grid", "block") for axis in "xyz"},
        shared_memory=call.Number("u32"),
        stream=gpu.Stream(chosen=True),
        arguments=gpu.KernelArguments("kernel"),
        extra=call.Passed(value="None"),
    ).where(call.Together("arguments"), gpu.OnDevice("kernel"), gpu.OnStream("stream", "arguments"))


@_table("cuLaunchKernelEx")
def _launch_with() -> call.Table:
    return call.Table(
        config=call.Record(driver.LaunchConfig),
        kernel=call.Handle(driver.Function, driver.Kernel),
        arguments=gpu.KernelArguments("kernel"),
        extra=call.Passed(value="None"),
    ).where(
        call.Together("arguments"),
        gpu.OnDevice("kernel"),
        gpu.OnField("config", "hStream", "arguments"),
    )


class Launchable(gpu.Kernel):
    def _allow(self, attribute: driver.FunctionAttribute, least: int) -> None:
        """Raise a limit, which is the device's own for a kernel that is in no context."""
        this: Any = self
        device = () if isinstance(self, driver.Function) else (driver.ctx_get_device(),)
        granted = vars(self).setdefault("_granted", {})
        if granted.get(key := (attribute, *device), 0) < least:
            if this.get_attribute(attribute, *device) < least:
                this.set_attribute(attribute, least, *device)
            granted[key] = least

    def __call__(
        self,
        *arguments: Any,
        grid: Dims,
        block: Dims,
        cluster: Dims | None = None,
        shared_memory: int = 0,
        stream: gpu.StreamLike = None,
    ) -> None:
        """Launch it. Where its parameters' types are known, numbers are converted to them, and
        arrays must have their element types. `shared_memory` is the dynamic part, in bytes.
        """
        if type(grid) is type(block) is int and grid and not shared_memory and cluster is None:
            _launch(self, grid, 1, 1, block, 1, 1, shared_memory, stream, arguments)
        else:
            self._launch(arguments, grid, block, cluster, shared_memory, stream)

    def _check_only(self, arguments: Any, block: Any, stream: Any) -> None:
        """No blocks, for no work."""
        call.handle(self, "the kernel", type(self))
        for size in dims(block, "block"):
            u32(size, "a size")
        stream_address(stream, "stream")
        kernel_arguments(arguments, self)

    def _launch(
        self, arguments: Any, grid: Any, block: Any, cluster: Any, shared: int, stream: Any
    ) -> None:
        sizes = *dims(grid, "grid"), *dims(block, "block")
        if shared or cluster is not None:  # whose limits are those of a device
            kernel_arguments(arguments, self)
            ensure_context(partial(first_device, arrays_given(arguments, self)))
        if shared and u32(shared, "shared_memory"):
            self._allow(driver.FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        if min(sizes[:3]) == 0:
            return self._check_only(arguments, block, stream)
        if cluster is None:
            return _launch(self, *sizes, shared, stream, arguments)  # type: ignore[no-any-return]
        attribute = driver.LaunchAttribute(driver.LaunchAttributeID.CLUSTER_DIMENSION)
        attribute.value.clusterDim = blocks = dims(cluster, "cluster")
        if call.prod(blocks) > _PORTABLE_CLUSTER:
            self._allow(driver.FunctionAttribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
        named = stream is not None and (stream_address(stream, "stream") or driver.STREAM_LEGACY)
        given: Any = *sizes, shared, named or None, [attribute]
        _launch_with(driver.LaunchConfig(*given), self, arguments)


class KernelBase(Launchable):
    @classmethod
    def from_source(cls, source: str, name: str, options: Sequence[str] = ()) -> Self:
        """Compile CUDA C++ with NVRTC, for the present device unless `options` name another.

        `name` is as C++ would say it, such as `ns::scale<float, 4>`. The result is kept on disk.
        """
        if not isinstance(name, str):
            raise wrong_type("name", "a str", name)
        names = f"&{name}", f"&cubind_signature<decltype(&{name})>"
        text = source + _SIGNATURE if isinstance(source, str) else source
        image, (symbol, signature) = compile_source(driver, library("nvrtc"), text, options, names)
        driver.init()
        kernel: Any = driver.Library(image).get_kernel(symbol)
        kernel._take_types(parameters_in(signature))
        return kernel  # type: ignore[no-any-return]
