"""CUDA C++ for `test_cuda_headers.py`."""

import subprocess
from pathlib import Path

from ..support import write

HERE = Path(__file__).parent


def nvcc_prints(folder, header, expressions, *flags, before=""):
    """The values of integer expressions in a host program."""
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    source = f'#include <cstdio>\n#include "{header}"\nint main() {{ {before}\n{lines} }}'
    write(folder / "main.cu", source)
    subprocess.run(["nvcc", "-std=c++17", "-w", *flags, "main.cu"], cwd=folder, check=True)
    return list(map(int, subprocess.check_output([folder / "a.out"]).split()))
