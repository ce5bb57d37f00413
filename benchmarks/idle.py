"""The calls of `gpu`, with no GPU: against a driver and libraries that do nothing.

What is left is each binding's own time. Descriptors are the real cuDNN's and cuBLASLt's, and the
arrays are real tensors and CuPy arrays, over host memory that claims to be a device's.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cubind
from cubind._support.interop import dlpack

SOURCE = Path(__file__).with_suffix(".c")
# The calls that need a device, in libraries of which the rest is real.
IDLE_PARTS = {
    "cublaslt": ("cublasLtCreate", "cublasLtDestroy", "cublasLtMatmul"),
    "cudnn": (
        *("cudnnCreate", "cudnnDestroy", "cudnnGetStream", "cudnnGetReductionWorkspaceSize"),
        *("cudnnSetStream", "cudnnReduceTensor", "cudnnBackendExecute"),
    ),
}
_FROM_MANAGED = 4  # its place in DLPack's table of functions
_LENT: list[object] = []


def _symbols(module: str) -> list[str]:
    record = Path(cubind.__file__).parent / module / "api.json"
    return list(json.loads(record.read_text())["functions"])


def _load(folder: str, soname: str, symbols: list[str], rest: str = "") -> str:
    written, path = set(re.findall(r"\w+", SOURCE.read_text())), f"{folder}/{soname}"
    text = "".join(f"int {name}(void) {{ return 0; }}\n" for name in symbols if name not in written)
    command = ["gcc", "-O2", "-shared", "-fPIC", "-o", path, str(SOURCE), "-x", "c", "-", "-x"]
    command += ["none", *(["-Wl,--no-as-needed", rest] if rest else [f"-Wl,-soname,{soname}"])]
    subprocess.run(command, input=text, text=True, check=True)
    ctypes.CDLL(path, os.RTLD_LOCAL)
    return path


def as_cuda(tensor: Any) -> Any:
    """A tensor over the same memory, which says that it is on the first GPU."""
    _LENT.append(capsule := tensor.__dlpack__(max_version=dlpack.VERSION))
    original = dlpack.ManagedVersioned.from_address(dlpack._open_capsule(capsule, dlpack.VERSIONED))
    _LENT.append(managed := dlpack.ManagedVersioned.from_buffer_copy(original))
    managed.tensor.device[0], managed.deleter = dlpack.ON_DEVICE[0], None
    table = dlpack._open_capsule(type(tensor).__dlpack_c_exchange_api__, b"dlpack_exchange_api")
    address = ctypes.c_void_p.from_address(table + 8 * _FROM_MANAGED).value or 0
    made = ctypes.py_object()
    ctypes.PYFUNCTYPE(ctypes.c_int)(address)(ctypes.byref(managed), ctypes.byref(made))
    return made.value


def as_cupy(tensor: Any) -> Any:
    import cupy

    memory = cupy.cuda.UnownedMemory(tensor.data_ptr(), tensor.nbytes, tensor, 0)
    strides = [step * tensor.itemsize for step in tensor.stride()]
    return cupy.ndarray(tensor.shape, "float32", cupy.cuda.MemoryPointer(memory, 0), strides)


def _measure() -> None:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    with tempfile.TemporaryDirectory() as folder:
        chosen = {
            "driver": _load(folder, "libcuda.so.1", _symbols("driver")),
            "cublas": _load(folder, "libcublas.so.13", _symbols("cublas")),
        }
        for module, name in (("cublaslt", "cublasLt"), ("cudnn", "cudnn")):
            real = load_nvidia_dynamic_lib(name).abs_path
            chosen[module] = _load(folder, f"idle_{name}.so", list(IDLE_PARTS[module]), real)
        os.environ |= {f"CUBIND_{module.upper()}_LIBRARY": path for module, path in chosen.items()}
        os.environ["CUPY_CUDA_ARRAY_INTERFACE_EXPORT_VERSION"] = "2"  # which has no stream
        import cupy
        import torch

        from . import gpu

        # These two need a real driver. A call that does nothing stands for each.
        default = SimpleNamespace(ptr=0)
        torch._C._cuda_getCurrentRawStream = abs
        cupy.cuda.get_current_stream = lambda device=0: default
        gpu.compare(gpu.Machine(as_cuda, as_cupy, is_idle=True))


def run() -> None:
    """In a process of its own, which has not loaded the real libraries."""
    import cupy  # noqa: F401
    import torch  # noqa: F401

    subprocess.run([sys.executable, "-m", __name__], check=True)


if __name__ == "__main__":
    _measure()
