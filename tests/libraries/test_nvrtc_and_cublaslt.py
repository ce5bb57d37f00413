"""The libraries that do real work with no GPU."""

import gc
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse

import pytest

from cubind import cublas, cublaslt, nvrtc, runtime

SOURCE = '#include "é.h"\ntemplate <class T> __global__ void fill(T *x) { *x = VALUE; }'


def compiled(value=7, *options):
    program = nvrtc.create_program(SOURCE, "k.cu", [f"#define VALUE {value}"], ["é.h"])
    program.add_name_expression("fill<int>")
    nvrtc.compile_program(program, ["-arch=sm_90", *options])
    return program


def test_compiling():
    program = compiled()
    assert nvrtc.get_cubin(program).startswith(b"\x7fELF")
    assert len(program.get_cubin()) == program.get_cubin_size()
    assert f".entry {program.get_lowered_name('fill<int>')}" in program.get_ptx()
    assert program.get_log() == "" and compiled(7, "-dlto").get_ltoir()
    assert 90 in nvrtc.get_supported_archs() and nvrtc.version()[0] == 13
    assert program.get_pch_create_status() == nvrtc.Status.ERROR_NO_PCH_CREATE_ATTEMPTED


def test_a_failed_compile_raises_with_the_log():
    with pytest.raises(nvrtc.Error, match='k.cu.*"missing" is undefined') as caught:
        compiled("missing")
    assert caught.value.status is nvrtc.Status.ERROR_COMPILATION


def test_arguments_are_checked():
    with pytest.raises(TypeError, match="options must be a sequence"):
        nvrtc.Program("").compile("-arch=sm_90")
    with pytest.raises(ValueError, match="NUL"):
        nvrtc.Program("int x;\0")
    with pytest.raises(ValueError, match="include_names must have 1"):
        nvrtc.Program("", None, ["a"], [])


def test_a_program_keeps_its_callback():
    program = nvrtc.Program("__global__ void k() {}")
    program.set_flow_callback(lambda payload, _: payload["cancel"], {"cancel": 1})
    gc.collect()
    with pytest.raises(nvrtc.Error, match="CANCELLED"):
        program.compile()


def test_threads_use_separate_programs():
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda value: compiled(value).get_ptx(), range(9990, 9998)))
    assert all(f" {value};" in text for value, text in zip(range(9990, 9998), texts, strict=True))


F32 = cublaslt.DataType.R_32F


@pytest.mark.parametrize(
    "make, attributes",
    [
        (lambda: cublaslt.MatrixLayout(F32, 2, 3, 4), cublaslt.MatrixLayoutAttribute),
        (
            lambda: cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, F32),
            cublaslt.MatmulDescAttributes,
        ),
        (lambda: cublaslt.MatrixTransformDesc(F32), cublaslt.MatrixTransformDescAttributes),
        (cublaslt.MatmulPreference, cublaslt.MatmulPreferenceAttributes),
        (cublaslt.EmulationDesc, cublaslt.EmulationDescAttributes),
    ],
)
def test_the_library_agrees_with_the_size_of_every_attribute(make, attributes):
    with make() as descriptor:
        for attribute in filterfalse(cublaslt._library.needed_for, attributes):
            value = descriptor.get_attribute(attribute)
            descriptor.set_attribute(attribute, value)
            assert descriptor.get_attribute(attribute) == value


def test_attributes_have_their_own_types():
    op, Attribute = (
        cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, F32),
        cublaslt.MatmulDescAttributes,
    )
    op.set_attribute(Attribute.TRANSA, cublas.Operation.T)
    assert op.get_attribute(Attribute.TRANSA) is cublaslt.Operation.T is cublas.Operation.T
    assert op.get_attribute(Attribute.SCALE_TYPE) is runtime.DataType.R_32F
    with pytest.raises(TypeError, match="expected a Operation"):
        op.set_attribute(Attribute.TRANSA, F32)
    with pytest.raises(OverflowError):
        op.set_attribute(Attribute.SM_COUNT_TARGET, 1 << 31)


def test_versions():
    assert (
        cublaslt.get_version() // 10000 == cublas.get_property(0) == cublaslt.get_property(0) == 13
    )
    assert cublas.get_status_name(cublas.Status.ALLOC_FAILED) == "CUBLAS_STATUS_ALLOC_FAILED"
    assert (
        runtime.get_error_name(runtime.Status.ERROR_MEMORY_ALLOCATION)
        == "cudaErrorMemoryAllocation"
    )
