"""What the generator knows of CUDA as a language: its keywords, and its small types."""

import re

from .. import ir

PRELUDE = "cubind_cuda.h"  # in a package's `include`
SUFFIXES = (".cu", ".cuh")

_COMPLEX_HOMES = ("cutlass", "thrust", "cuda::std")
# The types that stand for one number, with its element type.
NUMBERS = {
    **dict.fromkeys(("__half", "__half_raw"), "float16"),
    **dict.fromkeys(("__nv_bfloat16", "__nv_bfloat16_raw"), "bfloat16"),
    **{"cutlass::half_t": "float16", "cutlass::bfloat16_t": "bfloat16"},
    **{f"{home}::complex<float>": "complex64" for home in _COMPLEX_HOMES},
    **{f"{home}::complex<double>": "complex128" for home in _COMPLEX_HOMES},
}
# They have members, but are bound as C would have them.
SMALL = frozenset({"__half", "__half2", "__nv_bfloat16", "__nv_bfloat162", "dim3"})

_WORDS = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|operator\s*<<"""
    r"|(<<<|\b(?:__(?:global|device|host|shared|constant|managed|forceinline|align|CUDACC|NVCC)__"
    r"|threadIdx|__syncthreads)\b)",
    re.DOTALL,
)


def is_used_in(text: str) -> bool:
    return any(found[1] for found in _WORDS.finditer(text))


def number_of(record: ir.Record) -> str:
    """Nothing for another type of such a name."""
    element = NUMBERS.get(record.key.removeprefix("struct "), "")
    return element if element.endswith(str(8 * (record.size or 0))) else ""


def padding_of(record: ir.Record) -> int:
    is_dim3 = record.key.removeprefix("struct ") == "dim3"
    return int(is_dim3 and [each.name for each in record.fields] == ["x", "y", "z"])
