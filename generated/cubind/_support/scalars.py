"""Numbers that a library takes by pointer, such as `alpha`, in a type that the call decides."""

from __future__ import annotations

from struct import Struct
from struct import error as StructError

from .buffers import is_device_array
from .errors import wrong_type
from .memory import ITEMSIZES, device, layout_of
from .sequences import characters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LETTERS = dict(
    zip(
        "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split(),
        "? b B h H i I q Q e f d".split(),
        strict=True,
    ),
    complex32="2e",
    complex64="2f",
    complex128="2d",
)
_FORMATS = {element: Struct(f"<{letters}") for element, letters in _LETTERS.items()}


def encode(value: Any, name: str, element: str | None) -> bytes:
    if type(value) is not float and is_device_array(value):
        raise TypeError(f"{name} must be a number in host pointer mode, not a device array")
    if element == "bfloat16":
        bits = int.from_bytes(encode(value, name, "float32"), "little")
        rounded = bits if value != value else bits + 0x7FFF + (bits >> 16 & 1)  # to nearest even
        return (rounded >> 16).to_bytes(2, "little")
    if element not in _FORMATS:
        raise ValueError(f"{name} would have to be of a type with no Python number: {element}")
    try:
        if element.startswith("complex"):
            return _FORMATS[element].pack(value.real, value.imag)
        whole = "int" in element and isinstance(value, float) and value.is_integer()
        return _FORMATS[element].pack(int(value) if whole else value)
    except (StructError, AttributeError, OverflowError):
        if hasattr(value, "__index__") or ("int" not in element and isinstance(value, float)):
            raise OverflowError(f"{name} does not fit in {element}: {value}") from None
        raise wrong_type(name, f"a number that is a {element}", value) from None


def decode(data: bytes, element: str | None) -> list[Any]:
    if element == "bfloat16":
        return decode(
            b"".join(b"\0\0" + data[i : i + 2] for i in range(0, len(data), 2)), "float32"
        )
    found = _FORMATS[element or ""].iter_unpack(data)
    return [complex(*parts) if len(parts) == 2 else parts[0] for parts in found]


def number_in(filled: Any, element: str | None) -> Any:
    """The number at the start of a buffer, or None if Python has no such type."""
    known = element in _FORMATS or element == "bfloat16"
    return decode(filled.raw, element)[0] if known else None


def scale(value: Any, name: str, descriptor: Any) -> bytes:
    """A double beside double data, and a float beside all else."""
    wanted = layout_of(descriptor)
    if type(value) is float and wanted.low < value < wanted.high:
        return wanted.pack(value)
    return encode(value, name, "float64" if wanted.element == "float64" else "float32")


def scalar(
    value: Any,
    name: str,
    element: str | None,
    on_device: bool = False,
    length: int | None = None,
    least: int = 1,
) -> Any:
    """One number, or a sequence of `length`; or a device array of them, or of `least`."""
    if on_device:
        # An int is no address here: it is far more likely a number given in the wrong mode.
        if not hasattr(value, "_cubind_device") and not is_device_array(value):
            raise wrong_type(name, "a device array in device pointer mode", value)
        return device(value, name, element, ITEMSIZES.get(element or "", 0) * (length or least))
    if length is None:
        return encode(value, name, element)
    if not hasattr(value, "__len__") or is_device_array(value):
        raise wrong_type(name, "a sequence of numbers in host pointer mode", value)
    if len(value) != length:
        raise ValueError(f"{name} must have {length} elements, not {len(value)}")
    return b"".join(encode(item, name, element) for item in value)


class Result:
    """Numbers that the call writes: to the host, or to the device array that was given."""

    def __init__(
        self,
        given: Any,
        name: str,
        element: str | None,
        on_device: bool = False,
        length: int | None = None,
        read: bool = False,
    ) -> None:
        self.given, self.element, self.on_device, self.length = given, element, on_device, length
        if on_device:
            self.pointer = scalar(given, name, element, True, length)
            return
        if given is not None and not read:
            raise TypeError(f"{name} is returned in host pointer mode, so it must be None")
        blank = encode(0, name, element) * (length or 1)
        self.pointer = characters(len(blank))
        self.pointer.raw = scalar(given, name, element, False, length) if read else blank

    @property
    def value(self) -> Any:
        if self.on_device:
            return self.given
        numbers = decode(self.pointer.raw, self.element)
        return numbers[0] if self.length is None else tuple(numbers)
