"""Run by `test_cutlass_gemm.py`, which has generated `bindings` and put the example beside it."""

import ctypes
import os
import shutil

import numpy as np
import pytest
from bindings import gemm
from multiply import multiply

from cubind import driver

from ..cuda import nvcc_prints
from ..support import ROOT
from ..toy import OnDevice

FAKE = ctypes.CDLL(os.environ["CUBIND_DRIVER_LIBRARY"])
M, N, K = 300, 200, 77
FIELDS = "problem_size swizzle_log_tile params_A ref_A ref_B params_C ref_D output_op gemm_k_size"
FACTS = ["sizeof(Gemm::Params)", "alignof(Gemm::Params)", "sizeof(Gemm::SharedStorage)"]
FACTS += [f"__builtin_offsetof(Gemm::Params, {each})" for each in FIELDS.split()]
RECORDED = [368, 8, 16640, 0, 24, 32, 64, 112, 128, 272, 288, 336]  # by nvcc 13.0


@pytest.fixture(scope="module")
def launched():
    """The addresses of the matrices, and the kernel's argument as the driver got it."""
    arrays = [OnDevice(np.zeros(shape, "f4")) for shape in ((M, K), (K, N), (M, N))]
    for each in arrays:
        each.shape = each.array.shape
    with driver.Context(None, 0, 0), gemm.Kernels.from_source('#include "gemm.cuh"') as kernels:
        multiply(kernels, *arrays)
    argument = (ctypes.c_char * gemm.Params.SIZEOF).in_dll(FAKE, "fakeLaunched")
    return [each.array.ctypes.data for each in arrays], bytes(argument)


def test_the_layout_is_the_recorded_one():
    offsets = [getattr(gemm.Params, each).offset for each in FIELDS.split()]
    assert [gemm.Params.SIZEOF, gemm.Params.ALIGNOF, gemm.Launch.shared_bytes, *offsets] == RECORDED


def test_messages_leave_out_pages_of_template_arguments():
    with pytest.raises(TypeError, match=r"Gemm<.*\.\.\..*>::Params") as caught:
        gemm.Params("wrong")
    assert max(map(len, str(caught.value).splitlines())) < 1000


def test_the_shape_of_the_launch(launched):
    shape = list((ctypes.c_size_t * 7).in_dll(FAKE, "fakeShape"))
    assert shape == [3, 2, 1, 256, 1, 1, gemm.Launch.shared_bytes]


def numbers_in(cls, start=0):
    """The ranges of bytes that are not padding."""
    for field in cls._cubind_fields.values():
        if hasattr(inner := field.codec.ctype, "_cubind_fields"):
            yield from numbers_in(inner, start + field.offset)
        else:
            yield from range(start + field.offset, start + field.offset + field.size)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_argument_is_what_a_cuda_program_makes(launched, tmp_path):
    (a, b, d), argument = launched
    program = f"""
    cutlass::gemm::GemmCoord size({M}, {N}, {K});
    auto tiles = Gemm::ThreadblockSwizzle::get_tiled_shape(size, {{128, 128, 8}}, 1);
    Gemm::Params params(size, tiles, {{(float *){a}, {K}}}, {{(float *){b}, {N}}},
                        {{(float *){d}, {N}}}, {{(float *){d}, {N}}}, {{1.f, 0.f}});"""
    places = list(numbers_in(gemm.Params))
    asked = [*FACTS, *(f"((unsigned char *)&params)[{each}]" for each in places)]
    flags = [f"-I{each}" for each in gemm.include_dirs() if "cutlass" in each]
    printed = nvcc_prints(tmp_path, ROOT / "examples/gemm/gemm.cuh", asked, *flags, before=program)
    assert printed == [*RECORDED, *(argument[each] for each in places)] and len(places) > 300
