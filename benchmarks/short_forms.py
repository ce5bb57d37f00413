"""Each short form beside cubind's own longer way to do the same. Each time is the host's."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from cubind import cufft, cusolver, cusparse, driver

from . import measure

_SOURCE = "struct Shift { float *x; float by; int n; }; __global__ void shift(Shift s) {}"
_N = 32
_Row = tuple[str, str, str]  # a title, the short form, and the longer way


class _Shift(ctypes.Structure):
    _fields_ = ("x", ctypes.c_void_p), ("by", ctypes.c_float), ("n", ctypes.c_int)


def _kernels(names: dict[str, Any]) -> Iterator[_Row]:
    address = names["a"].data_ptr()
    names |= {"shift": driver.Kernel.from_source(_SOURCE, "shift"), "Shift": _Shift}
    names |= {"address": address, "struct": _Shift(address, 2, _N)}
    names["record"] = np.array((address, 2, _N), [("x", "u8"), ("by", "f4"), ("n", "i4")])[()]
    launch = "shift({}, grid=1, block=32)".format
    for kind, value in {
        "a tuple": "(address, 2.0, 32)",
        "a dict": "{'x': address, 'by': 2.0, 'n': 32}",
        "a structured scalar": "record",
    }.items():
        yield f"a struct from {kind}", launch(value), launch("Shift(address, 2.0, 32)")
    for option, kind, field in (
        ("cooperative", "COOPERATIVE", "cooperative"),
        (
            "programmatic",
            "PROGRAMMATIC_STREAM_SERIALIZATION",
            "programmaticStreamSerializationAllowed",
        ),
    ):
        attribute = driver.LaunchAttribute(driver.LaunchAttributeID[kind], value={field: 1})
        names[option] = driver.LaunchConfig(1, 1, 1, _N, 1, 1, 0, None, [attribute])
        longer = f"driver.launch_kernel_ex({option}, shift, (struct,))"
        yield f"a {option} launch", launch(f"struct, {option}=True"), longer


def _from_arrays(names: dict[str, Any]) -> Iterator[_Row]:
    names["z"], names["w"] = torch.zeros(2, _N, dtype=torch.complex64, device="cuda")
    names["fft"] = cufft.Plan.from_arrays(names["z"], names["w"])
    yield "cufft execute", "fft.execute(z, w)", "fft.exec_c2c(z, w, -1)"
    names["FLOAT"] = driver.TensorMapDataType.FLOAT32
    longer = "driver.tensor_map_encode_tiled(FLOAT, a, (32, 32), (128,), (8, 8), (1, 1))"
    yield "TensorMap.from_array", "driver.TensorMap.from_array(a, box=(8, 8))", longer
    index = cusparse.IndexType.INDEX_64I
    names["kinds"] = index, index, cusparse.IndexBase.ZERO, cusparse.DataType.R_32F
    parts = "csr.crow_indices(), csr.col_indices(), csr.values()"
    longer = f"cusparse.create_csr(32, 32, 32, {parts}, *kinds)"
    yield "SpMatDescr.from_array", "cusparse.SpMatDescr.from_array(csr)", longer


def _workspaces(names: dict[str, Any]) -> Iterator[_Row]:
    names |= {"sparse": cusparse.Handle(), "solver": cusolver.Handle()}
    names["mat"] = cusparse.SpMatDescr.from_array(names["csr"])
    names["u"], names["v"] = map(cusparse.DnVecDescr.from_array, torch.ones(2, _N, device="cuda"))
    names |= {"work": torch.zeros(1 << 20, device="cuda"), "REAL": cusparse.DataType.R_32F}
    names["info"] = torch.zeros((), dtype=torch.int32, device="cuda")
    for name, call in {
        "spmv": "sparse.spmv(0, 1.0, mat, u, 0.0, v, REAL, 0, {})",
        "spotrf": "solver.spotrf(0, 32, a, 32, {}, info)",
    }.items():
        yield f"{name} with no workspace", call.format(None), call.format("work")


def _captures(names: dict[str, Any]) -> Iterator[_Row]:
    names["stream"] = driver.Stream()
    launch = "shift(struct, grid=1, block=32, stream=stream)"
    longer = f"stream.begin_capture(); {launch}; graph = stream.end_capture()"
    yield "a capture of one launch", f"with stream.capture() as graph: {launch}", longer


def run() -> None:
    driver.init()
    eye = torch.eye(_N, device="cuda")
    names = {"driver": driver, "cusparse": cusparse, "a": eye, "csr": eye.to_sparse_csr()}
    print("\nShort forms (target: within 1 µs)")
    for rows in (_kernels, _from_arrays, _workspaces, _captures):
        for title, short, longer in rows(names):
            contenders = {"cubind": short, "the longer way": longer}
            measure.calls(title, contenders, names, driver.ctx_synchronize)
