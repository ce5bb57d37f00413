"""The released manual's programs keep working, and what users stored still opens.

tests/released has both. Those files are never refreshed.
"""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import cubind
from cubind import cudnn, cutlass, driver, runtime
from cubindgen.formats import abi

from .manual import RELEASED_PAGES, run_page, without_gpu
from .support import ROOT, generate, run

RELEASED = Path(__file__).with_name("released")
# What NVIDIA has changed since CUDA 13.0, each with its step in CHANGELOG.md.
BY_NVIDIA = re.compile(
    r"changed layout (cublasLt\w+Opaque_t|CUdev(Sm)?Resource|CUDA_\w+_NODE_PARAMS(_v2)?"
    r"|cuda\w+(NodeParams|ParamsV2)):|RESOURCE_ABI_|LIGHTWEIGHT_FLAGS|SmResourceSplit"
    r"|dev_sm_resource_split_by_count"
)


def breaks_in(printed):
    lines = (each for each in printed.splitlines() if each.startswith("BREAKS"))
    return [each for each in lines if not BY_NVIDIA.search(each)]


@pytest.mark.parametrize("page", without_gpu(RELEASED_PAGES), ids=lambda page: page.name)
def test_the_released_manual_runs(page, tmp_path):
    assert run_page(page, tmp_path, with_gpu=False)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / "cubind"
    return shutil.copytree(RELEASED / "api", folder, ignore=lambda *_: ["toy"])


def test_diff_from_the_released_records_breaks_only_the_nan_default(records):
    status, printed = run("diff", records, Path(cubind.__file__).parent)
    breaks = breaks_in(printed)
    assert status == 1 and len(breaks) == 9
    for was, now in (each.split(" => ") for each in breaks):
        assert ".NOT_PROPAGATE_NAN" in was and ".PROPAGATE_NAN" in now


def test_explain_reads_the_released_records(records):
    status, printed = run("explain", "cudnnSetReduceTensorDescriptor", "--package", records)
    assert status == 0 and "= NanPropagation.NOT_PROPAGATE_NAN" in printed


def test_the_released_specs_open(tmp_path):
    specs = sorted((RELEASED / "specs").glob("*.toml"))
    package = generate(tmp_path, *specs)
    status, printed = run("diff", RELEASED / "api", Path(package.__file__).parent)
    # Each has its step in CHANGELOG.md: a faulty role, a callback's `char *`, and a prefix.
    assert {re.findall(r"python (\w+)", each)[0] for each in breaks_in(printed)} == {
        "tensor_map_encode_im2col_wide",
        "logs_register_callback",
        "LibraryHostUniversalFunctionAndDataTable",
    }
    assert package.cudnn.TensorDescriptor.from_array(np.ones(2, "float32")).dims[0] == 2


def test_a_released_abi_record_opens_whole(tmp_path):
    abi.save(again := tmp_path / "nvrtc.json", abi.load(stored := RELEASED / "abi/nvrtc.json"))
    assert json.loads(again.read_text()) == json.loads(stored.read_text())


@pytest.mark.parametrize("library", ["cublaslt", "driver", "nccl", "nvml", "runtime"])
def test_a_record_opens_at_the_size_that_it_had_in_the_release(library):
    module = getattr(cubind, library)
    version = {"cublaslt": (13, 1), "nccl": (2, 28)}.get(library, (13, 0))
    released = abi.load(ROOT / f"headers/older/{library}.json")[version]["records"]
    released["struct ncclConfig_v23100"] = released.get("struct ncclConfig_v22800")
    grown = 0
    for cls in (getattr(module, name) for name in module.__all__):
        if was := released.get(getattr(cls, "_cubind_c_name", "")):
            stored = b"\1" * was[0]
            assert bytes(cls._cubind_unpickle(stored)).startswith(stored), cls
            grown += was[0] < cls.SIZEOF
    assert grown


def test_the_released_pickles_load():
    stored = json.loads((RELEASED / "pickles.json").read_text())
    found = {name: pickle.loads(text.encode("latin-1")) for name, text in stored.items()}
    assert found["class"] is driver.Event
    for name, value in found.items():
        assert not re.search(rb"cubind[\w.]*\._", again := pickle.dumps(value, 0)), name
        assert repr(pickle.loads(again)) == repr(value)
    error, missing = found.pop("error"), found.pop("library error")
    absent = pickle.loads(pickle.dumps(found.pop("error with errno")))
    assert isinstance(absent, FileNotFoundError) and isinstance(absent, cudnn.Error)
    assert (type(error), error.status, error.function) == (cudnn.Error, 2000, "cudnnCreate")
    assert (type(missing), str(missing)) == (cubind.LibraryError, "it is missing")
    expected = {
        "enum": cudnn.DataType.HALF,
        "unknown member": cudnn.DataType(77),
        "record": driver.Memcpy2D(Height=3, srcMemoryType=driver.MemoryType.HOST),
        "aligned record": driver.TensorMap(opaque=[1, 2, 3]),
        "array": [runtime.Dim3(), runtime.Dim3(0, 7, 0)],
        "C++ value": cutlass.MatrixCoord(3, 4),
        "class": driver.Event,
        "raw function": driver.raw.cuInit,
    }
    assert found == expected
