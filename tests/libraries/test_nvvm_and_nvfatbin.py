"""Neither needs a GPU. nvJitLink reads what they make."""

import runpy
from pathlib import Path

import pytest

from cubind import nvfatbin, nvjitlink, nvrtc, nvvm

EXAMPLES = Path(__file__).parents[2] / "examples"
FROM_IR, FATBIN = (runpy.run_path(str(EXAMPLES / each)) for each in ("compile_ir.py", "fatbin.py"))
IR, ARCH = FROM_IR["IR"], "-arch=compute_90"


def linked(kind, data, *options):
    with nvjitlink.Handle(["-arch=sm_90", *options]) as linker:
        linker.add_data(nvjitlink.InputType[kind], data)
        linker.complete()
        return linker.get_linked_cubin()


def test_ir_becomes_ptx():
    ptx = FROM_IR["compiled"]("90")
    assert b".entry square" in ptx and b".text.square" in linked("PTX", ptx)
    assert nvvm.ir_version()[0] == nvvm.version()[0] == 2


@pytest.mark.skipif(not hasattr(nvvm._library.load(), "nvvmLLVMVersion"), reason="it is too old")
def test_the_version_of_llvm():
    assert nvvm.llvm_version("compute_90") == 7


def test_a_module_is_copied_as_far_as_its_size():
    program, data = nvvm.Program(), bytearray(f"{IR} and more".encode())
    program.add_module(memoryview(data)[: len(IR)])
    data[:] = bytes(len(data))
    program.verify([ARCH])
    program.compile([ARCH, "-gen-lto"])
    result = program.get_compiled_result()
    assert len(result) == program.get_compiled_result_size() and b"\0" in result[:-1]
    assert linked("LTOIR", result, "-lto").startswith(b"\x7fELF")


def test_a_lazy_module_gives_only_what_is_used():
    (libdevice,) = Path(nvvm._library.path).parents[1].glob("**/libdevice.10.bc")
    calling = IR.replace("fmul float %value, %value", "call float @__nv_sqrtf(float %value)")
    program = nvvm.Program()
    program.add_module(f"{calling}declare float @__nv_sqrtf(float)")
    program.lazy_add_module(libdevice.read_bytes())
    program.compile([ARCH])
    ptx = program.get_compiled_result()
    assert b"sqrt.rn.f32" in ptx and b"__nv_" not in ptx


def test_an_error_has_the_log():
    program = nvvm.Program()
    program.add_module(IR.replace("fmul", "nonsense"), "bad.ll")
    with pytest.raises(nvvm.Error, match=r"ERROR_COMPILATION: bad\.ll \(\d+, \d+\)"):
        program.compile([ARCH])
    assert "bad.ll" in program.get_log() and program.get_log_size() > 10
    with pytest.raises(ValueError, match="has no result"):
        program.get_compiled_result()
    with pytest.raises(nvvm.Error, match="NO_MODULE_IN_PROGRAM"):
        nvvm.Program().compile()
    assert nvvm.get_error_string(nvvm.Status.ERROR_INVALID_IR) == "NVVM_ERROR_INVALID_IR"


@pytest.fixture(scope="module")
def program():
    made = nvrtc.Program(FATBIN["SOURCE"])
    made.compile(["-arch=sm_90", "-rdc=true"])
    return made


def test_a_fat_binary_has_what_was_added(program):
    assert FATBIN["packed"]("90").startswith(bytes.fromhex("50ed55ba"))
    with nvfatbin.Handle(["-compress=false"]) as fatbin:
        fatbin.add_cubin(cubin := bytearray(program.get_cubin()), "90", "the cubin")
        fatbin.add_ptx(program.get_ptx(), "90", "the PTX", "-O3")
        cubin[:] = bytes(len(cubin))
        image = fatbin.get()
        assert len(image) == fatbin.size()
    assert all(each in image for each in (program.get_cubin(), b".entry scale", b"the PTX", b"-O3"))
    assert b".text.scale" in linked("FATBIN", image)


def test_lto_code_in_a_fat_binary():
    program, fatbin = nvrtc.Program(FATBIN["SOURCE"]), nvfatbin.Handle()
    program.compile([ARCH, "-dlto"])
    fatbin.add_ltoir(program.get_ltoir(), "90")
    assert b".text.scale" in linked("FATBIN", fatbin.get(), "-lto")


def test_what_does_not_fit_is_refused(program):
    fatbin = nvfatbin.Handle()
    with pytest.raises(nvfatbin.Error, match="ELF_ARCH_MISMATCH: .* does not match"):
        fatbin.add_cubin(program.get_cubin(), "80")
    with pytest.raises(ValueError, match="code is cut short"):
        fatbin.add_cubin(program.get_cubin()[:200], "90")
    with pytest.raises(nvfatbin.Error, match="INVALID_ARCH"):
        fatbin.add_ptx(program.get_ptx(), "sm_90")
    with pytest.raises(nvfatbin.Error, match="UNRECOGNIZED_OPTION"):
        nvfatbin.Handle(["-nonsense"])
    assert fatbin.get() == nvfatbin.Handle().get()
