"""A fake driver and a fake cuBLAS, for the code that only a GPU would otherwise reach."""

import os
import subprocess
import sys
from pathlib import Path

from ..support import INCLUDES, ROOT

HERE = Path(__file__).parent


def build(folder):
    """The variables that make a process load the fakes."""
    chosen = {}
    for name, soname in (("driver", "libcuda.so.1"), ("cublas", "libcublas.so.13")):
        flags = "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-Wl,-soname,{soname}"
        source = "-isystem", INCLUDES[1], HERE / f"{name}.c"
        subprocess.run(["gcc", *flags, *source, "-o", folder / soname], check=True)
        chosen[f"CUBIND_{name.upper()}_LIBRARY"] = str(folder / soname)
    return chosen


def run_cases(file, variables, *options):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", HERE / file, *options]
    done = subprocess.run(
        command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
