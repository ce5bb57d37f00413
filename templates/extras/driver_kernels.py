"""Kernels that are called like functions, and compiled from source in one step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from .._support import call, gpu
from .._support.errors import wrong_type
from .._support.gpu.compiling import compile_source, library
from .._support.gpu.dims import dims
from .._support.gpu.driver import ensure_context
from .._support.gpu.signatures import exact, parameters_in
from .._support.gpu.streams import address_in
from .._support.gpu.typed import Dims
from ._functions import _error, _symbols
from ._functions import _package as driver

_PORTABLE_CLUSTER = 8  # blocks
# The name of an instance of this tells a kernel's parameter types, even if it is extern "C".
_SIGNATURE = "\n\ntemplate <class> __global__ void cubind_signature() {}\n"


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
        pointer = call.handle(self, "the kernel", type(self))
        ensure_context()
        sizes = [call.u32(each, "a size") for each in (*dims(grid, "grid"), *dims(block, "block"))]
        if shared_memory := call.u32(shared_memory, "shared_memory"):
            self._allow(driver.FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_memory)
        packed = self._plan_for(arguments, exact).fill(arguments)
        with gpu.on_stream(stream, "stream", arguments, kernel=self) as queue:
            if 0 in sizes[:3]:  # no blocks, for no work
                return
            if cluster is None:
                if status := _symbols.cuLaunchKernel(
                    pointer, *sizes, shared_memory, queue, packed, None
                ):
                    raise _error("cuLaunchKernel", status)
                return
            attribute = driver.LaunchAttribute(driver.LaunchAttributeID.CLUSTER_DIMENSION)
            attribute.value.clusterDim = blocks = dims(cluster, "cluster")
            if call.prod(blocks) > _PORTABLE_CLUSTER:
                self._allow(driver.FunctionAttribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
            given: Any = *sizes, shared_memory, address_in(queue), [attribute]
            config = driver.LaunchConfig(*given)
            if status := _symbols.cuLaunchKernelEx(call.byref(config), pointer, packed, None):
                raise _error("cuLaunchKernelEx", status)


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
        kernel._types = parameters_in(signature)
        return kernel  # type: ignore[no-any-return]
