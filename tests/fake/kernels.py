"""Run by `test_fake_driver.py`: real cubins, and the bytes that reach the fake driver's launch."""

import ctypes
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cubind import driver, nvrtc
from cubind._support.cuda.kernels import compiling
from cubind._support.cuda.kernels.dialect import standard_headers

from ..toy import OnDevice
from .cases import FAKE, context  # noqa: F401

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Pair { int a, b; };
template <class T> struct Wide { using type = T; };
namespace ns { template <class T, int N> __global__ void put(T *, typename Wide<T>::type) {} }
extern "C" __global__ void mix(float, __nv_bfloat16, __half, unsigned char, bool) {}
__global__ void others(const float4 *, const char *, Pair, void (*)(int, int)) {}
"""


def sent(nbytes):
    return bytes((ctypes.c_char * nbytes).in_dll(FAKE, "fakeLaunched"))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Gives the sources that have been compiled."""
    monkeypatch.setenv("CUBIND_CACHE_DIR", str(tmp_path / "cache é"))
    compiled, create = [], nvrtc.create_program
    monkeypatch.setattr(nvrtc, "create_program", lambda *a: compiled.append(a[0]) or create(*a))
    return compiled


def test_numbers_take_their_parameters_types():
    mix = driver.Kernel.from_source(SOURCE, "mix")
    for given in ((3, 3.0, 3, 200, True), (np.int8(3), 3, np.float64(3), 200.0, ctypes.c_bool(1))):
        mix(*given, grid=1, block=1)
        assert sent(10) == struct.pack("<fHeB?", 3, 0x4040, 3, 200, True)
    for error, wrong in (
        (OverflowError, 256),
        (TypeError, 0.5),
        (TypeError, "1"),
        (TypeError, None),
    ):
        with pytest.raises(error, match="argument 3"):
            mix(0, 0, 0, wrong, 0, grid=1, block=1)


def test_a_first_launch_makes_no_call_that_fails():
    before = (failures := ctypes.c_int.in_dll(FAKE, "fakeFailures")).value
    driver.Kernel.from_source(SOURCE, "mix")(1, 2, 3, 4, True, grid=1, block=1)
    driver.Module(b"4 8").get_function("any")(np.int32(1), np.int64(2), grid=1, block=1)
    assert failures.value == before
    with pytest.raises(TypeError, match="takes 5 arguments, but got 4"):
        driver.Kernel.from_source(SOURCE, "mix")(1, 2, 3, 4, grid=1, block=1)


def test_launch_kernel_converts_too():
    mix = driver.Kernel.from_source(SOURCE, "mix")
    for kernel in (mix, mix.get_function()):
        for given in ((3, 3, 3, 200, 1), (3.0, 3.0, 3.0, 200, True)):
            driver.launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, given)
            assert sent(10) == struct.pack("<fHeB?", 3, 0x4040, 3, 200, True)


def test_instances_and_arrays():
    put, x = driver.Kernel.from_source(SOURCE, "ns::put<double, 2>"), np.zeros(4)
    put(OnDevice(x), 3, grid=1, block=1)
    assert sent(16) == struct.pack("<Qd", x.ctypes.data, 3)
    for text, wrong in (("float32 elements", x.astype("f4")), ("not contiguous", x[::2])):
        with pytest.raises(ValueError, match=text):
            put(OnDevice(wrong), 3, grid=1, block=1)
    others, pair = driver.Kernel.from_source(SOURCE, "others"), (ctypes.c_int * 2)(5, 6)
    others(OnDevice(x.view("c8")), OnDevice(x), pair, None, grid=1, block=1)
    assert sent(32)[16:] == struct.pack("<iiQ", 5, 6, 0)
    with pytest.raises(ValueError, match="float64 elements"):
        others(OnDevice(x), None, pair, None, grid=1, block=1)
    with pytest.raises(TypeError, match="argument 2 must be a Pair"):
        others(None, None, 1.5, None, grid=1, block=1)
    with pytest.raises(nvrtc.Error, match="missing"):
        driver.Kernel.from_source(SOURCE, "missing")


def test_the_cache_follows_headers_and_survives_damage(cache, tmp_path):
    (inner := tmp_path / "deep/inner.h").parent.mkdir()
    (tmp_path / "deep/outer.h").write_text('#include /* of T */ \\\n"inner.h"')

    def size(*options, source="#include <deep/outer.h>\n__global__ void k(T) {}"):
        made = driver.Kernel.from_source(source, "k", [f"-I{tmp_path}", *options])
        return made.get_param_info(0)[1]

    for text, expected, count in (("short", 2, 1), ("short", 2, 1), ("long ", 8, 2)):
        inner.write_text(f"using T = {text};")
        assert (size(), len(cache)) == (expected, count)
    assert (size("-std=c++11"), size("-std=c++11"), len(cache)) == (8, 8, 3)
    for file in Path(os.environ["CUBIND_CACHE_DIR"]).iterdir():
        file.write_bytes(file.read_bytes()[:-100])
    assert (size(), size(), len(cache)) == (8, 8, 4)
    by_macro = '#define NAME "deep/inner.h"\n#include NAME\n__global__ void k(T) {}'
    assert (size(source=by_macro), size(source=by_macro), len(cache)) == (8, 8, 6)


def sizes_as_a_header_changes(header, source, options):
    found = []
    for text in ("short", "short", "long"):
        if not header.exists() or text not in header.read_text():
            header.write_text(f"using T = {text};")
        made = driver.Kernel.from_source(source + "\n__global__ void k(T) {}", "k", options)
        found.append(made.get_param_info(0)[1])
    return found


def test_the_cache_looks_beside_a_link(cache, tmp_path):
    (folder := tmp_path / "include/lib").mkdir(parents=True)
    (tmp_path / "lib.h").write_text('#include "config.h"')
    (folder / "lib.h").symlink_to(tmp_path / "lib.h")
    given = folder / "config.h", "#include <lib/lib.h>", [f"-I{folder.parent}"]
    assert (sizes_as_a_header_changes(*given), len(cache)) == ([2, 2, 8], 2)


@pytest.mark.parametrize(
    "options", ["-I{} ", " -I {}", "-I|{}", "--include-path={} ", "--include-path|{}"]
)
def test_the_cache_reads_options_as_the_compiler_does(cache, tmp_path, options):
    (folder := tmp_path / 'a "b\\ é').mkdir()
    given = folder / "t.h", '#include "t.h"', options.format(folder).split("|")
    assert (sizes_as_a_header_changes(*given), len(cache)) == ([2, 2, 8], 2)


def test_the_cache_follows_a_header_that_only_cudas_own_include(cache, tmp_path):
    given = tmp_path / "vector_types.h", "#include <cuComplex.h>", [f"-I{tmp_path}"]
    (toolkit := tmp_path / "toolkit").mkdir()
    (toolkit / "cuComplex.h").write_text("#include <vector_types.h>")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiling, "toolkit_folders", lambda *_, **__: [str(toolkit)])
        assert (sizes_as_a_header_changes(*given), len(cache)) == ([2, 2, 8], 2)


def test_the_cache_sees_a_new_header_that_hides_one_of_cudas(cache, tmp_path, monkeypatch):
    (toolkit := tmp_path / "toolkit").mkdir()
    (toolkit / "outer.h").write_text("#include <inner.h>")
    (toolkit / "inner.h").write_text("using T = char;")
    monkeypatch.setattr(compiling, "toolkit_folders", lambda *_, **__: [str(toolkit)])
    source, options = "#include <outer.h>", [f"-I{tmp_path}"]
    assert sizes_as_a_header_changes(tmp_path / "unrelated.h", source, options) == [1, 1, 1]
    assert sizes_as_a_header_changes(tmp_path / "inner.h", source, options) == [2, 2, 8]


FACTS = {
    "float.h cfloat": "FLT_MAX == 0x1.fffffep127F && DBL_EPSILON == 0x1p-52 && FLT_MIN == 0x1p-126F"
    " && DBL_MAX == 0x1.fffffffffffffp1023 && DBL_TRUE_MIN == 0x1p-1074 && sizeof(FLT_MAX) == 4",
    "limits.h climits": "INT_MAX == 2147483647 && ULLONG_MAX + 1 == 0",
    "math.h cmath": "M_PI == 3.141592653589793 && INFINITY > 1e38F && sizeof(NAN) == 4",
    "stdint.h cstdint": "INT32_MIN < 0 && UINT64_MAX + 1 == 0 && sizeof(uint16_t) == 2",
}


@pytest.mark.parametrize("header", standard_headers())
def test_any_standard_header_may_come_first(header):
    fact = next((v for k, v in FACTS.items() if header in k.split()), "true")
    body = "assert(x);" * ("assert" in header)
    source = f"#include <{header}>\nstatic_assert({fact});\n__global__ void k(int x) {{ {body} }}"
    assert driver.Kernel.from_source(source, "k").get_name() == "_Z1ki"


def test_every_macro_is_a_constant():
    names = re.findall(r"#define (\w+)", "".join(standard_headers().values()))
    listed = ", ".join(f"double({each})" for each in names)
    source = f"#include <cmath>\n#include <cfloat>\nconstexpr double values[] = {{{listed}}};"
    assert "HUGE_VAL" in names and driver.Kernel.from_source(source + "__global__ void k() {}", "k")


def test_a_grid_of_no_blocks_launches_nothing():
    put = driver.Kernel.from_source("__global__ void put(int) {}", "put")
    put(1, grid=1, block=1)
    put(2, grid=0, block=32), put(3, grid=(4, 0), block=32, cluster=2)
    assert sent(4) == struct.pack("i", 1)


def test_racing_processes_and_a_cache_that_cannot_be_written(cache, monkeypatch):
    code = "from cubind import driver; c = driver.Context(None, 0, 0)\n"
    code += "driver.Kernel.from_source('__global__ void k(int) {}', 'k')(1, grid=1, block=1)"
    racers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [each.wait() for each in racers] == [0] * 4
    assert len(os.listdir(os.environ["CUBIND_CACHE_DIR"])) == 1
    driver.Kernel.from_source("\ufeff__global__ void k(int) {}", "k")
    assert not cache
    monkeypatch.setenv("CUBIND_CACHE_DIR", "/dev/null/none")
    assert driver.Kernel.from_source("__global__ void k(int) {}", "k").get_name() == "_Z1ki"


def test_reprs_show_a_kernels_name_and_memorys_size():
    assert "others(float4 const*, char const*" in repr(driver.Kernel.from_source(SOURCE, "others"))
    assert " mix at 0x" in repr(driver.Kernel.from_source(SOURCE, "mix"))
    with driver.mem_alloc(4096) as memory:
        assert repr(memory) == f"<cubind.DeviceMemory of 4,096 bytes at {int(memory):#x}>"
    assert repr(memory).endswith(" closed>")
