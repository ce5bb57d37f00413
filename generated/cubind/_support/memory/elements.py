"""The element types of arrays, by NumPy's names: their sizes, and one number of each."""

import ctypes
from typing import Any

from .buffers import Buffer
from .codecs import BFLOAT16, NUMBERS, Codec, Complex, Integer

BITS = "bits"  # the element type of booleans that are packed eight to a byte

_CODECS: dict[str | None, Codec] = {
    "bool": NUMBERS["bool"],
    **{f"int{bits}": NUMBERS[f"i{bits}"] for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": NUMBERS[f"u{bits}"] for bits in (8, 16, 32, 64)},
    **{f"float{bits}": NUMBERS[f"f{bits}"] for bits in (16, 32, 64)},
    "bfloat16": BFLOAT16,
    "complex32": Complex(NUMBERS["f16"]),  # type: ignore[arg-type]
    "complex64": NUMBERS["c64"],
    "complex128": NUMBERS["c128"],
}
ITEMSIZES = {
    **{element: codec.size for element, codec in _CODECS.items() if element},
    **dict.fromkeys(("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"), 1),
    **{"float8_e8m0fnu": 1, "float4_e2m1fn_x2": 1, "float128": 16},
}
# By the letters of the buffer protocol's formats.
_KINDS = {
    **dict.fromkeys("hilqn", "int"),
    **dict.fromkeys("HILQN", "uint"),
    **dict.fromkeys("efdg", "float"),
    **dict.fromkeys(("Zf", "Zd", "Zg"), "complex"),
}
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def element_in(found: Buffer) -> str | None:
    if found.element or not isinstance(memory := found.holder, memoryview):
        return found.element
    if (kind := _KINDS.get(memory.format.lstrip("@=<>!"))) is None:
        return None
    order = "big-endian " if memory.format[0] in ">!" else ""
    return f"{order}{kind}{8 * memory.itemsize}"


def stands_for(given: str, wanted: str) -> bool:
    """Whether C programs keep elements of the one type in arrays of the other."""
    if given in ("int8", "uint8"):  # bytes are any type's storage
        return True
    if {given, wanted} & {"float16", "bfloat16"} and {given, wanted} & {"int16", "uint16"}:
        return True
    given, wanted = (_PARTS.get(each, each).removeprefix("u") for each in (given, wanted))
    return given == wanted


def itemsize(element: str | None) -> int:
    """Zero for an element type that is unknown or packed, which turns the size check off."""
    return ITEMSIZES.get(element or "", 0)


def element_term(element: str | None) -> str | None:
    """In a table, an element type is its own name or else an expression."""
    return repr(element) if element in ITEMSIZES or element == BITS else element


def size_term(element: str | None) -> str:
    return str(ITEMSIZES.get(element or "") or f"_.itemsize({element_term(element)})")


def element_of(codec: Codec) -> str | None:
    ctype = codec.ctype
    return next((k for k, each in _CODECS.items() if getattr(each, "ctype", None) is ctype), None)


def letter_of(element: str | None) -> str:
    """As the C module packs one; empty if it cannot."""
    pairs = {"complex64": "F", "complex128": "D", "float16": "e"}
    return pairs.get(element or "") or getattr(_CODECS.get(element), "letter", "")


def encode(value: Any, name: str, element: str | None) -> bytes:
    if (codec := _CODECS.get(element)) is None:
        raise ValueError(f"{name} would have to be of a type with no Python number: {element}")
    if isinstance(codec, Integer) and isinstance(value, float) and value.is_integer():
        value = int(value)
    return codec.pack(value, name)


def number_in(filled: ctypes.Array[ctypes.c_char], element: str | None, position: int = 0) -> Any:
    """One number of a buffer, or None if Python has no such type."""
    codec = _CODECS.get(element)
    return codec.load(filled, position * codec.size) if codec else None
