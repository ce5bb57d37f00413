"""A kernel's parameter types, from its name, PTX or a declaration; and arguments of those."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from functools import cache
from numbers import Complex, Number
from typing import Any, NamedTuple

from ...call.objects import Object
from ...errors import wrong_type
from ...interop.arrays import is_device_array, lasting_address
from ...memory.elements import ITEMSIZES, encode
from ..operands import device

_NUMBERS = {
    **{"bool": "bool", "char": "int8", "signed char": "int8", "unsigned char": "uint8"},
    **{"short": "int16", "int": "int32", "long": "int64", "long long": "int64"},
    **{"unsigned short": "uint16", "unsigned int": "uint32"},
    **{"unsigned long": "uint64", "unsigned long long": "uint64"},
    **{"float": "float32", "double": "float64"},
    **dict.fromkeys(("__half", "_Float16", "cutlass::half_t"), "float16"),
    **dict.fromkeys(("__nv_bfloat16", "cutlass::bfloat16_t"), "bfloat16"),
    **dict.fromkeys(("__nv_fp8_e4m3", "cutlass::float_e4m3_t"), "float8_e4m3fn"),
    **dict.fromkeys(("__nv_fp8_e5m2", "cutlass::float_e5m2_t"), "float8_e5m2"),
    **{"complex<float>": "complex64", "complex<double>": "complex128"},
}
_VECTOR = re.compile(r"(u?)(char|short|int|long|longlong|float|double|__half|__nv_bfloat16)[1-4]")
_AS_BYTES = ctypes.Array, ctypes.Structure, ctypes.Union, ctypes.c_char
# Other spellings of those, as a program writes them.
_ALIASES = {
    **{"uint": "unsigned int", "size_t": "unsigned long", "ptrdiff_t": "long"},
    **{"half": "__half", "half2": "__half2", "nv_bfloat16": "__nv_bfloat16"},
    **{"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long"},
    **{"uint8_t": "unsigned char", "uint16_t": "unsigned short"},
    **{"cudaTextureObject_t": "unsigned long", "cudaSurfaceObject_t": "unsigned long"},
    **{"CUdeviceptr": "unsigned long", "uintptr_t": "unsigned long", "intptr_t": "long"},
    **{"uint32_t": "unsigned int", "uint64_t": "unsigned long"},
}
_INTEGER_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}
_QUALIFIERS = re.compile(r"\b(const|volatile|(__)?restrict(__)?)(?!\w)")
_PTX_KERNEL = re.compile(rb"\.entry\s+([\w$%]+)\s*\(([^)]*)\)")
_PTX_TYPE = re.compile(rb"\.([usf])(8|16|32|64)\b[^[]*$")


class Parameter(NamedTuple):
    spelling: str
    element: str | None  # of the number, or of what a pointer points at
    is_pointer: bool
    written: bool
    as_storage: bool  # it is a vector or a byte, so arrays of kindred types will do


# PTX tells neither an integer's sign, nor whether it is an address.
_WORD = Parameter("an integer or an address", None, False, False, True)


@cache
def _demangler() -> Any:
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    return function


def demangled(symbol: str) -> str:
    try:
        made = symbol.startswith("_Z") and _demangler()(symbol.encode(), None, None, None)
    except OSError:
        return ""
    if not made:
        return ""
    text = ctypes.string_at(made).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(made))
    return text


def parameter_of(spelling: str) -> Parameter:
    plain = " ".join(_QUALIFIERS.sub("", spelling).split())
    is_pointer, name = plain.endswith("*"), plain.removesuffix("*").strip()
    name = re.sub(r"^[\w:]+::(?=complex<)", "", name)
    name = _ALIASES.get(name.removeprefix("std::"), name)
    if (words := set(name.split())) and words <= _INTEGER_WORDS and "char" not in words:
        size = next((each for each in ("short", "long") if each in words), "int")
        name = "unsigned " * ("unsigned" in words) + size
    is_loose = name in ("char", "unsigned char")
    if is_pointer and (vector := _VECTOR.fullmatch(name)):
        name, is_loose = "unsigned " * bool(vector[1]) + vector[2].replace("gl", "g l"), True
    element = None if is_pointer and name in ("char", "unsigned char") else _NUMBERS.get(name)
    element = element or (name if name in ITEMSIZES else None)  # as NumPy calls it
    written = not re.search(r"\bconst\b[^*]*\*[^*]*$", re.sub(r"<.*>", "", spelling))
    return Parameter(spelling, element, is_pointer, written, is_loose)


def vector_of(spelling: str) -> tuple[Parameter, int] | None:
    """The type of a vector's parts, and how many it has."""
    plain = re.sub(r"_(16|32)a$", "", " ".join(_QUALIFIERS.sub("", spelling).split()))
    if not (
        vector := _VECTOR.fullmatch(
            plain := {"dim3": "uint3"}.get(plain, _ALIASES.get(plain, plain))
        )
    ):
        return None
    return parameter_of("unsigned " * bool(vector[1]) + vector[2].replace("gl", "g l")), int(
        plain[-1]
    )


def parameters_in(symbol: str) -> list[Parameter] | None:
    """The last list of parameters in a mangled name; None if it has none."""
    text, depth, found, end = demangled(symbol), 0, list[str](), 0
    if text.startswith("void cubind_signature<"):
        text = text.removesuffix(">()")
    if not text.endswith(")"):
        return None
    for at in reversed(range(len(text))):
        depth += (text[at] in ")>]") - (text[at] in "(<[")
        if not end or not depth or (depth == 1 and text[at] == ","):
            found += [text[at + 1 : end].strip()] if end else []
            end = at
        if not depth:
            return [parameter_of(each) for each in reversed(found) if each]
    return None


def _unnamed(spelling: str) -> str:
    """A declaration's type, with an array as a pointer."""
    spelling, brackets = re.subn(r"(\s*\[\d*\])+$", "", spelling.strip())
    *start, last = re.findall(r"\*|[^\s*]+", spelling) or [""]
    words = [e for e in start if not _QUALIFIERS.fullmatch(e) and e not in ("enum", "struct")]
    is_name = words and last.isidentifier() and last not in _INTEGER_WORDS
    return " ".join(start if is_name else [*start, last]) + "*" * bool(brackets)


def declared(spelling: str) -> Parameter | None:
    """None for a class, whose name tells nothing."""
    if not re.fullmatch(r"[A-Za-z_][\w\s:<>,*]*", plain := _unnamed(spelling)):
        raise ValueError(f"{spelling!r} is no C type")
    found = parameter_of(plain)
    if found.element or found.is_pointer or vector_of(plain):
        return found
    return _WORD if "enum" in plain.split() else None


def _in_ptx(declaration: bytes) -> Parameter | None:
    if not (found := _PTX_TYPE.search(declaration)):  # it is just so many bits
        return None
    spelling = {b"16": "__half", b"32": "float", b"64": "double"}.get(found[2], "")
    return parameter_of(spelling) if found[1] == b"f" else _WORD


def kernels_in_ptx(text: bytes) -> dict[str, list[Parameter | None]]:
    entries = _PTX_KERNEL.findall(re.sub(rb"//.*", b"", text))
    return {
        name.decode(): [_in_ptx(each) for each in listed.split(b",") if each.strip()]
        for name, listed in entries
    }


def _pointer(parameter: Parameter, name: str) -> Callable[[Any], bytes]:
    _, element, _, written, as_storage = parameter

    def convert(value: Any) -> bytes:
        found = device(value, name, element, written=written, as_storage=as_storage)
        if not found.is_contiguous:
            raise ValueError(
                f"{name} is not contiguous; if the kernel expects that, give its address"
            )
        return lasting_address(found, name).to_bytes(8, "little")

    return convert


def _untyped(value: Any, name: str) -> Callable[[Any], Any] | None:
    if isinstance(value, Number) and not hasattr(value, "dtype"):
        raise TypeError(
            f"{name} is a Python {type(value).__name__}, but its type in the kernel is not known; "
            "give a NumPy or ctypes scalar, or give the kernel's declare() its parameters' types"
        )
    return (
        _pointer(Parameter("", None, True, False, True), name) if is_device_array(value) else None
    )


def _is_real(value: Any) -> bool:
    is_scalar = not hasattr(value, "__len__") and not is_device_array(value)
    kind = getattr(getattr(value, "dtype", None), "kind", "") if is_scalar else ""
    return kind in ("f", "c") or isinstance(
        value, float | complex | ctypes.c_float | ctypes.c_double
    )


def exact(value: Any, parameter: Parameter | None, name: str) -> Callable[[Any], Any] | None:
    """What makes bytes of values of this type; None leaves it to their size."""
    if parameter is None:
        return _untyped(value, name)
    spelling, element, is_pointer, _, _ = parameter
    if is_pointer:
        is_address = value is None or isinstance(value, ctypes._Pointer | ctypes.c_void_p)
        return None if is_address else _pointer(parameter, name)
    if element == "uint64" and (isinstance(value, Object) or is_device_array(value)):
        return _untyped(value, name)  # a texture object and a CUdeviceptr are such numbers
    if isinstance(value, ctypes._SimpleCData) and element and type(value) is not ctypes.c_char:
        return lambda each: encode(each.value, name, element)
    if element and "float8" in element and str(getattr(value, "dtype", "")) == element:
        return None
    if element and not isinstance(value, _AS_BYTES):
        if hasattr(value, "dtype") and hasattr(value, "tobytes") and not hasattr(value, "__len__"):
            return lambda each: encode(each.item(), name, element)
        if not isinstance(value, Complex):
            raise wrong_type(name, f"a number, for {spelling}", value)
        return lambda each: encode(each, name, element)
    if parameter is _WORD and _is_real(value):
        raise wrong_type(name, spelling, value)
    is_vector = _VECTOR.fullmatch(spelling)
    if isinstance(value, int | float if is_vector else float) and not hasattr(value, "dtype"):
        raise wrong_type(name, f"a {spelling}, as a tuple, a dict or a record", value)
    return None if isinstance(value, Number) else _untyped(value, name)  # an enum, or a class
