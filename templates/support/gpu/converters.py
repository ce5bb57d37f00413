"""The converters that know of devices: arrays, scalars, streams, kernels and allocations."""

# ruff: noqa: F401
# mypy: implicit-reexport

from .allocations import DeviceMemory, DeviceView, HostMemory, ManagedMemory
from .arrays import DeviceArray, Workspace
from .batches import pointer_table
from .captures import begin_capture
from .context import InContext, Synchronizing, settle
from .images import check_image
from .kernels import Kernel, kernel_arguments
from .loading import driver_hint, find_library
from .operands import (
    check_place,
    device,
    device_sized,
    each_holds,
    fields_hold,
    layout,
    memory,
    memory_sized,
    operand,
)
from .order import Queuing, on_default_stream, on_field, on_handle, on_stream
from .readback import device_offset, device_range, device_sum
from .scalars import ScalarResult, scalar, scale
from .staging import aligned, check_alignment, staged
from .streams import EventLike, StreamLike, StreamObject, event, stream
