"""The committed package on the real libraries of CUDA 12. tests/install.sh runs this on them."""

import ctypes
import json
import re
from pathlib import Path

import pytest

import cubind
from cubind import cublas, cublaslt, cufft, cusolver, nvjitlink, nvrtc, runtime

pytestmark = pytest.mark.skipif(nvrtc.version()[0] != 12, reason="needs the cu12 wheels")
F32 = cublaslt.DataType.R_32F
# The headers declare these, and neither CUDA 12.9's libraries nor 13.0's export them.
NOT_EXPORTED = re.compile(
    "has no function (cublasLtDisableCpuInstructionsSetMask|cusolverDnLogger)"
)


class OnDevice:
    def __init__(self, count):
        facts = {"shape": (count,), "typestr": "<f4", "data": (4096, False), "version": 2}
        self.__cuda_array_interface__ = facts


@pytest.mark.parametrize("module", [cublas, cublaslt, cufft, cusolver, nvjitlink, nvrtc, runtime])
def test_each_function_is_in_the_library_or_is_refused_for_its_version(module):
    names = json.loads(Path(module.__file__).with_name("api.json").read_text())["functions"]
    module._library.load()
    running, version = 0, ".".join(map(str, module._library.version[:2]))
    for name in names:
        try:
            running += bool(module._library.function(name))
        except cubind.LibraryError as error:
            running += bool(NOT_EXPORTED.search(str(error)))
            assert "needs version" in str(error) or NOT_EXPORTED.search(str(error))
            assert f"version {version}" in str(error)
    assert f"| {version} | {running} |" in Path(module.__file__).with_name("REPORT.md").read_text()


def test_another_layout_is_refused_in_both_layers():
    wording = r"version 12\.\d, .* from 13\.5; .*cudaDeviceProp has 1032 bytes there, and 1008 here"
    with pytest.raises(cubind.LibraryError, match=wording):
        runtime.get_device_properties(0)
    with pytest.raises(cubind.LibraryError, match=wording):
        runtime.raw.cudaGetDeviceProperties(runtime.DeviceProp(), 0)


def test_a_name_that_has_moved_reaches_the_function_with_its_parameters():
    library = ctypes.CDLL(runtime._library.path)
    if runtime._library.version < (12, 2):
        pytest.skip("there is no such function yet")
    wanted = ctypes.cast(library.cudaMemPrefetchAsync_v2, ctypes.c_void_p).value
    assert runtime._library.entry_point("cudaMemPrefetchAsync") == wanted


def test_the_runtime_answers():
    assert runtime.runtime_get_version() // 1000 == cublas.get_property(0) == 12
    assert runtime.get_error_name(2) == "cudaErrorMemoryAllocation"
    assert runtime.create_channel_desc(8, 8, 0, 0, runtime.ChannelFormatKind.SIGNED).y == 8


def test_compiling():
    program = nvrtc.Program('extern "C" __global__ void k(int *x) { *x = 9871; }')
    program.compile(["-arch=sm_80"])
    assert " 9871;" in program.get_ptx() and program.get_cubin().startswith(b"\x7fELF")


def test_checks_ask_only_for_attributes_that_the_library_has():
    layout = cublaslt.MatrixLayout(F32, 4, 3, 4)
    assert layout._describe() == ("float32", 48)
    if cublaslt._library.version < (12, 2):
        pytest.skip("its matmul descriptor has another size")
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, F32)
    op.set_attribute(cublaslt.MatmulDescAttributes.A_SCALE_POINTER, OnDevice(1))
    op.set_attribute(cublaslt.MatmulDescAttributes.EPILOGUE, cublaslt.Epilogue.BIAS)
    op.set_attribute(cublaslt.MatmulDescAttributes.BIAS_POINTER, OnDevice(3))
    with pytest.raises(ValueError, match="BIAS_POINTER"):
        op._check(layout, layout)
    op.set_attribute(cublaslt.MatmulDescAttributes.BIAS_POINTER, OnDevice(4))
    op._check(layout, layout)
