"""The converters that know of devices: arrays, scalars, streams, kernels and allocations."""

# ruff: noqa: F401
# mypy: implicit-reexport

from .allocations import DeviceMemory, DeviceView, HostMemory, ManagedMemory
from .arrays import DeviceArray, Workspace
from .context import InContext
from .kernels import Kernel, kernel_arguments
from .loading import driver_hint, find_library
from .operands import device, device_sized, each_holds, layout, memory, memory_sized, operand
from .scalars import ScalarResult, scalar, scale
from .streams import StreamLike, StreamObject, stream
