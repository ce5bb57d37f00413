"""CUDA C++ for compilers other than nvcc: where its headers are, and what to do with a launch."""

import math
import os
import re
from collections.abc import Sequence
from functools import cache

from ...errors import LibraryError

_TOKEN = re.compile(
    rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|operator\s*<<|<<<[\s\S]*?>>>\s*(?=\()|[()]"""
)

# nvcc includes it in every file, and NVRTC in none, not even by way of <cuda_runtime.h>.
DEVICE_RUNTIME = "cuda_device_runtime_api.h"
_IN_DEVICE_RUNTIME = re.compile(
    rb"\bcuda(Graph(SetConditional|Launch|KernelNode)|GetCurrentGraphExec|GridDependencySynchronize"
    rb"|TriggerProgrammaticLaunchCompletion)"
)
# What <cub/cub.cuh> has for a kernel's own use. The rest is host code, which NVRTC refuses.
_CUB = {
    "block": "adjacent_difference discontinuity exchange histogram load merge_sort radix_rank "
    "radix_sort reduce run_length_decode scan shuffle store",
    "warp": "exchange load merge_sort reduce scan store",
    "thread": "load operators reduce scan store",
}
# By cuda-pathfinder's name for each, a file that it has.
_COMPONENTS = {"cudart": "cuda_runtime.h", "nvcc": "crt/host_defines.h", "cccl": "cuda/std/utility"}
_STANDARD = "array limits tuple type_traits utility initializer_list".split()
_OF_C = "assert float limits math stddef stdint stdlib string".split()
# The digits and exponents of IEEE 754's formats. The device has no wider one than double.
_FLOAT_NAMES = "MANT_DIG DIG DECIMAL_DIG MIN_EXP MAX_EXP MIN_10_EXP MAX_10_EXP".split()
_SINGLE, _DOUBLE = (24, 6, 9, -125, 128, -37, 38), (53, 15, 17, -1021, 1024, -307, 308)
_FLOATS = ("FLT", "F", _SINGLE), ("DBL", "", _DOUBLE), ("LDBL", "", _DOUBLE)


def _float_macros() -> dict[str, object]:
    found: dict[str, object] = {"FLT_RADIX": 2, "FLT_ROUNDS": 1, "FLT_EVAL_METHOD": 0}
    for prefix, suffix, facts in _FLOATS:
        bits, _, _, lowest, highest, _, _ = facts
        numbers = {"EPSILON": 2.0 ** (1 - bits), "MAX": math.ldexp(1 - 2.0**-bits, highest)}
        numbers |= {"MIN": 2.0 ** (lowest - 1), "TRUE_MIN": 2.0 ** (lowest - bits)}
        found |= {f"{prefix}_{k}": v for k, v in zip(_FLOAT_NAMES, facts, strict=True)}
        found |= {f"{prefix}_{k}": f"{v!r}{suffix}" for k, v in numbers.items()}
    return found | {"DECIMAL_DIG": _DOUBLE[2]}


def _math_macros() -> dict[str, object]:
    pi, log, limits = math.pi, math.log, "::cuda::std::numeric_limits"
    return {
        **{"INFINITY": f"{limits}<float>::infinity()", "NAN": f"{limits}<float>::quiet_NaN()"},
        **{"HUGE_VALF": "INFINITY", "HUGE_VAL": "double(INFINITY)"},
        **{"M_E": math.e, "M_LOG2E": math.log2(math.e), "M_LOG10E": math.log10(math.e)},
        **{"M_LN2": log(2), "M_LN10": log(10), "M_SQRT2": 2**0.5, "M_SQRT1_2": 0.5**0.5},
        **{"M_PI": pi, "M_PI_2": pi / 2, "M_PI_4": pi / 4, "M_1_PI": 1 / pi, "M_2_PI": 2 / pi},
        "M_2_SQRTPI": 2 / pi**0.5,
    }


@cache
def standard_headers() -> dict[str, str]:
    """NVRTC has none, so these lead to libcu++'s, and define the macros that it leaves out."""
    macros = {"cfloat": _float_macros(), "cmath": _math_macros()}

    def text(home: str) -> str:
        # Some of libcu++'s declare nothing, not even their namespace.
        lines = [f"#include <cuda/std/{each}>" for each in ("cstddef", home)]
        lines += ["#include <cuda/std/limits>"] * (home == "cmath")
        lines.append("namespace std { using namespace ::cuda::std; }")
        lines += [
            f"#ifndef {k}\n#define {k} ({v})\n#endif" for k, v in macros.get(home, {}).items()
        ]
        return "\n".join(lines) + "\n"

    names = {each: each for each in _STANDARD}
    names |= {name: f"c{each}" for each in _OF_C for name in (f"c{each}", f"{each}.h")}
    found = {name: text(home) for name, home in names.items()}
    parts = (f"{key}/{key}_{each}" for key, listed in _CUB.items() for each in listed.split())
    found["cub/cub.cuh"] = "".join(f"#include <cub/{each}.cuh>\n" for each in parts)
    return found | {"cstdio": "", "stdio.h": ""}  # it has printf built in


def calls_device_runtime(source: bytes) -> bool:
    return bool(_IN_DEVICE_RUNTIME.search(source))


def for_any_architecture(symbol: str) -> str:
    """Thrust and CUB have their version and the architectures of a build in their namespaces."""
    return re.sub(r"\d+(THRUST|CUB)_\d+_SM_\d+(_\d+)*(_NS)?", r"\1", symbol)


def _found_by_pathfinder(component: str) -> str | None:
    try:
        from cuda.pathfinder import find_nvidia_header_directory
    except ImportError:
        return None
    return find_nvidia_header_directory(component)  # type: ignore[no-any-return, unused-ignore]


def toolkit_folders(given: Sequence[str], is_needed: bool = True) -> list[str]:
    """What to search besides the folders `given`, which may have CUDA's headers already.

    They come in several wheels, of which PyTorch installs only the first.
    """
    found = list(given)
    for component, sample in _COMPONENTS.items():
        within = [each for folder in found for each in (folder, f"{folder}/cccl")]
        home = next((each for each in within if os.path.exists(f"{each}/{sample}")), None)
        if (home := home or _found_by_pathfinder(component)) and home not in found:
            found.append(home)
        elif not home and is_needed and component == "cudart":
            raise LibraryError(
                "CUDA C++ needs CUDA's headers: install cubind with its cu13 or cu12 extra"
            )
    return found[len(given) :]


def without_launches(source: bytes) -> bytes:
    """`k<<<g, b>>>(x)` as `k(x), cubind_launch()`, which g++ parses, and refuses to emit."""
    depth, open_at = 0, list[int]()

    def rewrite(token: re.Match[bytes]) -> bytes:
        nonlocal depth
        if (text := token[0]).startswith(b"<<<"):
            open_at.append(depth)
            return b"\n" * text.count(b"\n")
        depth += (text == b"(") - (text == b")")
        if text == b")" and open_at and open_at[-1] == depth:
            open_at.pop()
            return b"), cubind_launch()"
        return text

    return _TOKEN.sub(rewrite, source) if b"<<<" in source else source
