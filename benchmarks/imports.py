"""Start-up, each time in a new interpreter, with bytecode already compiled."""

import subprocess
import sys
import tempfile
from collections.abc import Callable

import cuda.bindings

import cubind
from cubind import driver

from . import measure

PEER = "import cuda.bindings.driver"
DRIVER = "from cubind import driver as m; m.DeviceAttribute.WARP_SIZE; m.TensorMap(); m.mem_alloc"
CUDNN = "from cubind import cudnn as m; m.DataType.FLOAT; m.Fraction(); m.reduce_tensor"


def compare(title: str, target: str, contenders: dict[str, str], bytecode: str) -> None:
    environment = measure.with_bytecode(bytecode)

    def sampler(code: str) -> Callable[[], float]:
        timed = f"from time import perf_counter as t; s = t()\n{code}\nprint((t() - s) * 1e3)"
        return lambda: float(
            subprocess.check_output([sys.executable, "-c", timed], env=environment)
        )

    measure.show(
        title, measure.medians({k: sampler(v) for k, v in contenders.items()}, 15), "ms", target
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as bytecode:
        for name, code in (("driver", DRIVER), ("cudnn", CUDNN)):
            contenders = {"cubind": code, f"cuda.bindings {cuda.bindings.__version__}": PEER}
            contenders["floor: ctypes and enum"] = "import ctypes, enum"
            compare(f"import {name} and touch it", "0.5x", contenders, bytecode)
        first_calls = {
            "nvrtc": (
                "from cubind import nvrtc; nvrtc.version()",
                "from cuda.bindings import nvrtc; nvrtc.nvrtcVersion()",
            ),
            "cudnn": (f"{CUDNN}; m.get_version()", ""),
            "driver": (f"{DRIVER}; m.driver_get_version()", f"{PEER} as m; m.cuDriverGetVersion()"),
        }
        try:
            driver.driver_get_version()
        except cubind.LibraryError:
            del first_calls["driver"]
        for name, (ours, theirs) in first_calls.items():
            contenders = {"cubind": ours} | ({"cuda.bindings": theirs} if theirs else {})
            compare(f"import {name} and call it", "", contenders, bytecode)
