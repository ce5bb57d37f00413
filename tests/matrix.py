"""Generates the shipped specs from other versions of NVIDIA's wheels. Run `make matrix`.

Each result is imported, held against gcc, and called where its library needs no GPU. The wheels
take about 4 GB, under build/matrix.
"""

import importlib
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from .abi import Check
from .support import ROOT, load, run

WORK = ROOT / "build/matrix"
CUDA = ("driver", "runtime", "nvrtc", "cublas", "cublaslt")


def cuda_12(version):
    parts = ("cuda-runtime", "cuda-nvcc", "cuda-nvrtc", "cuda-cccl", "cublas")
    return [f"nvidia-{name}-cu12=={version}.*" for name in parts]


WHEELS = {
    "cuda_12_4": cuda_12("12.4"),
    "cuda_12_9": cuda_12("12.9"),
    "cudnn_8_9": ["nvidia-cudnn-cu12==8.9.*"],
    "cudnn_9_1": ["nvidia-cudnn-cu12==9.1.*"],
}
# What each row generates, and the wheels that it needs besides its own.
ROWS = {name: (CUDA, []) for name in ("cuda_12_4", "cuda_12_9")}
ROWS |= {"cudnn_8_9": (["cudnn"], ["cuda_12_4"]), "cudnn_9_1": (["cudnn"], ["cuda_12_4"])}
CALLS = {
    "runtime": "assert m.get_error_name(0) == 'cudaSuccess'",
    "nvrtc": "p = m.Program('__global__ void k() {}'); p.compile(); assert p.get_ptx()",
    "cublas": "assert m.get_property(0) == m.VER_MAJOR",
    "cublaslt": "assert m.MatrixLayout(0, 2, 3, 2).get_attribute(m.MatrixLayoutAttribute.LD) == 2",
    "cudnn": "assert m.TensorDescriptor(m.DataType.FLOAT, (1, 2, 3), (6, 3, 1)).dims == (1, 2, 3)",
}


def install(name):
    if not (WORK / name / "nvidia").exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-cache-dir"]
        subprocess.run([*pip, "--target", WORK / name, *WHEELS[name]], check=True)
    return WORK / name / "nvidia"


def call(package, library, folders):
    """In a process of its own, since two versions of a library do not mix."""
    file = package._library.file
    paths = [path for folder in folders for path in folder.glob("*/lib")]
    chosen = next(path / file for path in paths if (path / file).exists())
    changed = {package._library.variable: str(chosen), "LD_LIBRARY_PATH": ":".join(map(str, paths))}
    command = [sys.executable, "-c", f"import {package.__name__} as m; {CALLS[library]}"]
    return subprocess.run(command, cwd=WORK / "out", env=os.environ | changed).returncode == 0


def check(name):
    libraries, others = ROWS[name]
    folders = [install(each) for each in (name, *others)]
    flags = [f"-I{path}" for folder in folders for path in sorted(folder.glob("*/include"))]
    status, printed = run(
        "generate", *libraries, "--name", name, *flags, "-o", WORK / "out", "--no-format"
    )
    if status:
        sys.exit(printed)
    load(WORK / "out", name)
    for library in libraries:
        package = importlib.import_module(f"{name}.{library}")
        for each in package.__all__:
            getattr(package, each)
        only = tomllib.loads((ROOT / f"headers/{library}.toml").read_text())["only"]
        faults = Check(package.raw, ROOT / f"headers/{library}.h", flags, only).faults
        faults += ["the call failed"] * (library in CALLS and not call(package, library, folders))
        api = json.loads(Path(package.__file__).with_name("api.json").read_text())
        pythonic = sum("python" in entry for entry in api["functions"].values())
        version = ".".join(map(str, api["version"] or "-"))
        cells = library, version, len(api["functions"]), pythonic, "; ".join(faults) or "agrees"
        print(f"| {' | '.join(map(str, cells))} |")
        yield not faults


if __name__ == "__main__":
    print("| library | headers | functions | Pythonic | gcc |\n|---|---|---|---|---|")
    sys.exit(not all([agrees for name in sys.argv[1:] or ROWS for agrees in check(name)]))
