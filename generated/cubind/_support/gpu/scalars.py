"""Numbers that a library takes by pointer, such as `alpha`, in a type that the call decides."""

from typing import Any

from ..c.buffers import writable_buffer
from ..call.elements import encode, itemsize, number_in
from ..call.strings import characters
from ..errors import wrong_type
from .arrays import is_device_array, pinned_array
from .operands import device, layout


def scalar(
    value: Any,
    name: str,
    element: str | None,
    on_device: object = False,
    /,
    *,
    length: int | None = None,
    holds: int = 1,
) -> Any:
    """One number, or a sequence of `length`; or a device array of them, or of `holds`."""
    if on_device:
        # An int is no address here: it is far more likely a number given in the wrong mode.
        if not is_device_array(value) and (type(value) is int or not pinned_array(value, name)):
            raise wrong_type(name, "a device array in device pointer mode", value)
        return device(value, name, element, itemsize(element) * (length or holds))
    if length is None:
        if type(value) is not float and is_device_array(value):
            raise TypeError(f"{name} must be a number in host pointer mode, not a device array")
        return encode(value, name, element)
    if not hasattr(value, "__len__") or is_device_array(value):
        raise wrong_type(name, "a sequence of numbers in host pointer mode", value)
    if len(value) != length:
        raise ValueError(f"{name} must have {length} elements, not {len(value)}")
    return b"".join(scalar(item, name, element) for item in value)


def scale(value: Any, name: str, descriptor: Any) -> Any:
    """A double beside double data, and a float beside all else."""
    return scalar(value, name, "float64" if layout(descriptor)[0] == "float64" else "float32")


class ScalarResult:
    """Numbers that the call writes: to the host, or to the device array that was given."""

    def __init__(
        self,
        given: Any,
        name: str,
        element: str | None,
        on_device: object = False,
        *,
        length: int | None = None,
        read: bool = False,
    ) -> None:
        self.given, self.element, self.on_device, self.length = given, element, on_device, length
        if on_device:
            self._as_parameter_: Any = scalar(given, name, element, True, length=length)
            writable_buffer(self._as_parameter_, name)
            return
        if given is not None and not read:
            raise TypeError(f"{name} is returned in host pointer mode, so it must be None")
        blank = encode(0, name, element) * (length or 1)
        self._as_parameter_ = characters(len(blank))
        self._as_parameter_.raw = scalar(given, name, element, length=length) if read else blank

    def read(self) -> Any:
        if self.on_device:
            return self.given
        if self.length is None:
            return number_in(self._as_parameter_, self.element)
        return tuple(number_in(self._as_parameter_, self.element, i) for i in range(self.length))
