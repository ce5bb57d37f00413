"""Numbers that a library takes by pointer, such as `alpha`, in a type that the call decides."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Unpack

from ...call.base_kinds import Options
from ...call.tables import Native, Parameter, Term
from ...errors import wrong_type
from ...interop.arrays import is_device_array
from ...memory.buffers import writable_buffer
from ...memory.elements import element_term, encode, itemsize, letter_of, number_in
from ...parameters.text import characters
from ..operands import device, layout
from ..pinned import pinned_array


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


class ScalarStorage:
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


class Scalar(Parameter):
    """A number behind a pointer, or `length` of them; a device array if `on_device`."""

    def __init__(
        self,
        element: str | None,
        on_device: str | None = None,
        *,
        length: str | None = None,
        holds: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self.element, self.on_device = element_term(element), on_device or False
        self.length, self.holds, self.is_resource = length, holds, bool(on_device)

    def convert(self) -> Term:
        sizes = {"length": self.length, "holds": self.holds}
        return self.applied(scalar, self.element, self.on_device, **sizes)

    def uses(self) -> Term:
        return [[repr(self.name), self.converted, False]]

    def native(self) -> Native | None:
        return None if self.length else Native("scalar")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        """Its letter, unless it is an array."""
        if conversion is None or conversion.args[3]:
            return None
        return letter_of(conversion.args[2]) or NotImplemented


class Scale(Parameter):
    """A double if the descriptor is of doubles, and else a float."""

    def __init__(self, descriptor: str) -> None:
        super().__init__()
        self.descriptor = descriptor

    def convert(self) -> Term:
        return self.applied(scale, self.descriptor)

    def native(self) -> Native | None:
        return Native("scalar")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return {4: "f", 8: "d"}[len(scope[self.converted])]


class ScalarResult(Scalar):
    """It is written by the call, and returned. If it is `read`, it goes in as well."""

    is_returned = written = True

    def __init__(self, *given: Any, read: bool = False, **options: Any) -> None:
        super().__init__(*given, **options)
        self.read = read

    def convert(self) -> Term:
        how = {"length": self.length, "read": self.read}
        return self.applied(ScalarStorage, self.element, self.on_device, **how)

    def uses(self) -> Term:
        return [[repr(self.name), f"{self.converted}._as_parameter_", True]]

    def result(self) -> Term:
        return f"{self.converted}.read()"

    def native(self) -> Native | None:
        return None if self.length or self.value else Native("scalar_result")

    def plain(self) -> tuple[str, object] | None:
        return "", None
