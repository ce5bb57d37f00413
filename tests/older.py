"""Records the ABIs of CUDA 12 in headers/older. Run `make older`; the wheels take about 8 GB."""

import sys

from .matrix import CUDA, OLDER, install
from .support import run

if __name__ == "__main__":
    for name in OLDER:
        flags = [f"-I{path}" for path in sorted(install(name).glob("*/include"))]
        status, printed = run("record", *CUDA, *flags)
        print(printed, end="")
        if status:
            sys.exit(status)
