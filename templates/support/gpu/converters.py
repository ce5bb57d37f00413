"""What generated code uses of this room: the parts of tables, bases, helpers and annotations."""

# ruff: noqa: F401
# mypy: implicit-reexport

from .allocations import DeviceMemory, DeviceView, HostMemory, ManagedMemory
from .arrays import DeviceArray, Workspace
from .context import InContext, Synchronizing
from .kernels import Kernel
from .kinds import (
    Allocation,
    AnyArray,
    Array,
    ArrayList,
    Event,
    KernelArguments,
    Operand,
    PointerTable,
    Scalar,
    ScalarResult,
    Scale,
    SizedAnyArray,
    SizedArray,
    Stream,
)
from .loading import driver_hint, find_library
from .operands import device, layout, operand
from .queues import Queuing
from .readback import device_offset, device_range, device_sum
from .rules import (
    Aligned,
    BeginCapture,
    FieldSizes,
    GivesStream,
    InTurn,
    KernelTypes,
    OnDefaultStream,
    OnDevice,
    OnField,
    OnHandle,
    OnStream,
    Placed,
    Settle,
    TellsStream,
    WholeImage,
)
from .scalars import scalar
from .streams import EventLike, StreamLike, StreamObject
