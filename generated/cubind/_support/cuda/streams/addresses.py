"""The addresses of streams and events: ours, and those of any other library."""

import sys
from ctypes import c_void_p
from operator import attrgetter
from typing import Any, Protocol, TypeAlias

from ...call.native import STREAM_READERS
from ...call.objects import Object, handle
from ...errors import wrong_type
from ...memory.buffers import as_pointer, checked_address


class _Stream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class _AnyTorchStream(Protocol):
    @property
    def stream_id(self) -> int: ...


StreamLike: TypeAlias = _Stream | _TorchStream | _AnyTorchStream | int | None


class StreamObject(Object):
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def _by_protocol(value: Any) -> int:
    return value.__cuda_stream__()[1]  # type: ignore[no-any-return]


class _Event(Protocol):
    def synchronize(self) -> Any: ...


class _Handled(Protocol):
    @property
    def handle(self) -> Any: ...


EventLike: TypeAlias = _Event | _Handled


def _library_of(value: object) -> str:
    """The package that has the value's class, or one of its bases."""
    names = {cls.__module__.partition(".")[0] for cls in type(value).__mro__}
    return next((each for each in ("torch", "cupy", "numba", "cuda") if each in names), "")


def _number(handle_: Any) -> int:
    return int(getattr(handle_, "value", handle_) or 0)


def address_in(argument: c_void_p | None) -> int:
    """Of a stream that has been converted for a call."""
    return argument and argument.value or 0


def stream_address(value: Any, name: str) -> int:
    if value is None:
        return 0
    if reader := STREAM_READERS.get(type(value)):
        return checked_address(reader(value), name)
    if hasattr(value, "_resource"):
        return int(stream(value, name).value or 0)
    if type(value) is int:
        address = value
    elif hasattr(value, "cuda_stream"):  # PyTorch
        address = value.cuda_stream
        if hasattr(type(value), "cuda_stream"):
            STREAM_READERS[type(value)] = attrgetter("cuda_stream")
    elif hasattr(value, "__cuda_stream__"):
        address = _by_protocol(value)
        if hasattr(type(value), "__cuda_stream__"):
            STREAM_READERS[type(value)] = _by_protocol
    elif _library_of(value) == "torch" and hasattr(value, "stream_id"):  # of any accelerator
        if value.device.type != "cuda":
            raise TypeError(f"{name} must be a CUDA stream, not one of {value.device}")
        same = {key: getattr(value, key) for key in ("stream_id", "device_index", "device_type")}
        address = sys.modules["torch"].cuda.Stream(**same).cuda_stream
    elif type(value).__module__.startswith("cupy.cuda.stream"):  # before CuPy 14
        address = value.ptr
    elif _library_of(value) == "numba" and hasattr(value, "auto_synchronize"):
        address = _number(value.handle)
    else:
        raise wrong_type(name, "a stream, an address or None", value)
    return checked_address(address, name)


def stream(value: Any, name: str) -> Any:
    """A `c_void_p`, or None."""
    if value is None:
        return None
    if not hasattr(value, "_resource"):
        return c_void_p(stream_address(value, name))
    if not hasattr(value, "__cuda_stream__"):
        raise wrong_type(name, "a stream", value)
    return handle(value, name, type(value))


def event(value: Any, name: str, cls: type[Object]) -> Any:
    """Ours, or PyTorch's, CuPy's, Numba's, cuda.core's or cuda.bindings'."""
    if type(value) is cls or not any("vent" in each.__name__ for each in type(value).__mro__):
        return handle(value, name, cls)
    match _library_of(value):
        case "torch":
            address = value.cuda_event if hasattr(value, "cuda_event") else value.event_id
        case "cupy":
            address = value.ptr
        case "numba" | "cuda":
            address = _number(getattr(value, "handle", value))
        case _:
            return handle(value, name, cls)
    if not address:
        raise ValueError(
            f"{name} has no CUDA event yet; PyTorch makes one when it first records it"
        )
    return as_pointer(address)
