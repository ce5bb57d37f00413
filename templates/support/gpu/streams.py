"""Streams as arguments: ours, and those of any other library."""

from typing import Any, Protocol, TypeAlias

from ..c.buffers import as_pointer, checked_address
from ..call.objects import Object, handle
from ..errors import wrong_type


class _Stream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


StreamLike: TypeAlias = _Stream | _TorchStream | int | None


class StreamObject(Object):
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def stream(value: Any, name: str) -> Any:
    if value is None:
        return None
    if hasattr(value, "_resource"):
        if not hasattr(value, "__cuda_stream__"):
            raise wrong_type(name, "a stream", value)
        return handle(value, name, type(value))
    if hasattr(value, "cuda_stream"):  # PyTorch
        address = value.cuda_stream
    elif hasattr(value, "__cuda_stream__"):
        address = value.__cuda_stream__()[1]
    elif type(value).__module__.startswith("cupy.cuda.stream"):  # before CuPy 14
        address = value.ptr
    elif type(value) is int:
        address = value
    else:
        raise wrong_type(name, "a stream, an address or None", value)
    return as_pointer(checked_address(address, name))
