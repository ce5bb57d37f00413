"""Headers in CUDA C++, as nvcc takes them. See tests/cuda."""

import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from .. import fake
from ..cuda import HERE, nvcc_prints
from ..support import INCLUDES, bind, generate, load, python, report, run, write

LAYOUTS = {  # as nvcc 13.0 printed them: the size, the alignment, and the offsets of fields
    "Small": ("Small", "h b v d c pair", [64, 16, 0, 2, 16, 32, 44, 48]),
    "Aligned": ("Aligned", "tag wide", [64, 32, 0, 16]),
    "Params": ("Params", "x n edge scale", [24, 8, 0, 8, 12, 16]),
    "FragmentFloat4": ("Fragment<float, 4>", "is_full items", [32, 16, 0, 16]),
    "FragmentDouble2": ("Fragment<double, 2>", "is_full items", [32, 16, 0, 16]),
}
OTHER_TYPES = """#include <cuda.h>
#include <thrust/complex.h>
__global__ void f(thrust::complex<float> z, const __grid_constant__ CUtensorMap map) {}"""
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("cuda")
    status, printed = run(
        "generate", HERE / "kernels.toml", "--name", "made", "-o", made, "--strict"
    )
    assert status == 0, printed
    return made


@pytest.fixture(scope="module")
def k(folder):
    return load(folder, "made").kernels


def test_layouts_are_the_recorded_ones(k):
    for name, (_, fields, wanted) in LAYOUTS.items():
        cls = getattr(k, name)
        offsets = [getattr(cls, each).offset for each in fields.split()]
        assert [cls.SIZEOF, cls.ALIGNOF, *offsets] == wanted, name


@needs_nvcc
def test_the_recorded_layouts_are_nvccs(tmp_path):
    asked, wanted = [], []
    for type_, fields, numbers in LAYOUTS.values():
        asked += [f"sizeof({type_})", f"alignof({type_})"]
        asked += [f"__builtin_offsetof({type_}, {each})" for each in fields.split()]
        wanted += numbers
    assert nvcc_prints(tmp_path, HERE / "kernels.cuh", asked) == wanted


@needs_nvcc
def test_symbols_are_nvccs(k, tmp_path):
    uses = "void *used[] = {(void *)ops::fill<float, 4>, (void *)ops::fill<double, 2>,"
    write(tmp_path / "k.cu", f'#include "kernels.cuh"\n{uses} (void *)ops::hidden}};')
    subprocess.run(["nvcc", "-w", "-ptx", f"-I{HERE}", "k.cu"], cwd=tmp_path, check=True)
    entries = re.findall(r"\.entry (\w+)", (tmp_path / "k.ptx").read_text())
    assert sorted(entries) == sorted({row["symbol"] for row in k.Kernels._rows.values()})


def test_host_members_work_and_device_code_is_reported(k):
    params = k.Params(None, 65)
    assert (params.blocks(), params.edge, params.scale) == (3, k.Edge.EDGE_WRAP, 1)
    assert (k.TILE, k.K_SCALE) == (32, 0.5)
    for name in ("Params::mine()", "Params::lane()", "twice", "weights"):
        assert f"`{name}` | it is for the device only" in report(k)
    assert "launch(float *)` | does not compile with g++: it launches a kernel" in report(k)
    assert not any(hasattr(params, name) for name in ("mine", "lane", "launch"))


def test_fields_are_not_taken_for_the_arguments_of_a_constructor_that_is_not_bound(k):
    for make in (lambda: k.Inverse(4.0), lambda: k.Swapped(1, 2)):
        with pytest.raises(TypeError, match="constructor .* is not bound.* by name"):
            make()
    assert (k.Swapped(b=2).b, k.Inverse(inverse=0.5).inverse) == (2, 0.5)


@needs_nvcc
def test_types_of_other_libraries(tmp_path):
    header = write(tmp_path / "other.cu", OTHER_TYPES)
    assert run("generate", header, "-o", tmp_path)[0] == 0
    subprocess.run(["nvcc", "-arch=sm_90", "-cubin", "other.cu"], cwd=tmp_path, check=True)
    code = """import other; from cubind import driver
with driver.Context(None, 0, 0), other.Kernels.from_file("other.cubin") as kernels:
    kernels.f(1 + 2j, driver.TensorMap(), grid=1, block=1)"""
    python(code, cwd=tmp_path, env=os.environ | fake.build(tmp_path), check=True)


def test_small_types_in_cxx(k):
    small = k.Small(h=1.5, b=3, v=(1, 2), d=(4, 5), pair=(0.5, 2))
    assert bytes(small)[:4] == struct.pack("<eH", 1.5, 0x4040)
    assert (float(small.h), small.b, small.v.y, small.pair.y) == (1.5, 3.0, 2, 2)
    assert (small.d.z, k.Dim3(7).y, k.Dim3(y=3).x, k.Half2(y=2).y) == (1, 1, 1, 2)
    assert "__half" not in report(k)


def test_small_types_in_c(tmp_path):
    header = """#include <cuda_fp16.h>
    #include <cuda_bf16.h>
    #include <vector_types.h>
    typedef struct { __half_raw h; __nv_bfloat16_raw b; float4 v; dim3 d; } Small;"""
    it = generate(tmp_path, write(tmp_path / "it.h", header), "-I", INCLUDES[1])
    small = it.Small(h=1.5, b=3.0, v=(1, 2), d=(4, 5))
    assert bytes(small)[:4] == struct.pack("<eH", 1.5, 0x4040)
    assert (float(small.h), small.b, small.v.y, small.d.z, it.Dim3(7).y) == (1.5, 3.0, 2, 1, 1)


def test_launchers(folder, tmp_path):
    variables = fake.build(tmp_path) | {"PYTHONPATH": str(folder)}
    summary = fake.run_cases("launchers.py", variables).splitlines()[-1]
    assert " passed" in summary and "skipped" not in summary


def test_mypy_knows_the_elements(folder, tmp_path):
    usage = HERE / "usage.py"
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", usage.name],
        cwd=Path(shutil.copy(usage, tmp_path)).parent,
        env=os.environ | {"MYPYPATH": f"{folder}:{HERE.parents[1] / 'generated'}"},
        capture_output=True,
        text=True,
    )
    wrong = {n for n, line in enumerate(usage.read_text().splitlines(), 1) if "# wrong" in line}
    assert set(map(int, re.findall(r"usage.py:(\d+): error", done.stdout))) == wrong, done.stdout


def test_diff_sees_kernels_change(folder, tmp_path):
    write(tmp_path / "kernels.cuh", 'extern "C" __global__ void saxpy(float a, double *x);')
    spec = write(tmp_path / "kernels.toml", "format = 1\n[cxx]")
    assert run("generate", spec, "--name", "made", "-o", tmp_path)[0] == 0
    status, printed = run("diff", folder / "made", tmp_path / "made")
    assert status == 1 and "Kernels.apply" in printed and "Kernels.saxpy(" in printed


@pytest.mark.parametrize(
    "text, option, message",
    [
        ("struct A { __device__ void f(); mystery x; };", "", "unknown type name 'mystery'"),
        ("__device__ constexpr int n() { return nothing; }\nstruct A { int a[n()]; };", "", ":1: "),
        ("template <int> __global__ void f() {}", "--kernel=g=f<float>", "g = f<float>: "),
        ("void f(); __global__ void g();", "--kernel=g=f", "g = f: not a kernel"),
    ],
)
def test_errors_that_matter_are_fatal(tmp_path, text, option, message):
    header = write(tmp_path / "bad.cuh", text)
    status, printed = run("generate", header, *filter(None, [option]), "-o", tmp_path / "out")
    assert status == 2 and message in printed and not (tmp_path / "out/bad").exists()


def test_device_code_in_a_c_header_is_reported(tmp_path):
    header = """#define __device__
    #define __host__
    #define __global__
    #define BOTH __host__ __device__
    __device__ int on_device(int);
    BOTH int on_both(int);
    __global__ void kernel(int);"""
    it = bind(tmp_path, header, "int on_both(int x) { return x + 1; }")
    assert it.on_both(1) == 2 and not hasattr(it.raw, "on_device") and not hasattr(it, "kernel")
    assert "`on_device` | it is for the device" in report(it) and "kernel; --cxx" in report(it)
