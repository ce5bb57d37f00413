"""Finding a library, and what happens when it is absent or of another version."""

import os
import shutil
import subprocess
import sys

import pytest

import cubind
from cubind import cublas, cudnn, driver, runtime
from cubind._support.cuda.discovery import driver_hint

from .. import toy as fixture
from ..support import LIBRARIES, ROOT, compile_library, generate, python

no_driver = pytest.mark.skipif(not driver_hint(), reason="a driver is installed")


def test_importing_needs_nothing():
    modules = [f"cubind.{name}{raw}" for name in LIBRARIES for raw in ("", ".raw")]
    done = python(f"""
import sys, {", ".join(modules)}, cubind.cutlass, cubind.cudnn.backend
cubind.driver.TensorMap(), cubind.cutlass.Tensor4DCoord.SIZEOF
heavy = {{"numpy", "torch", "jinja2", "pycparser", "black", "clang", "cuda.pathfinder"}}
print(heavy & set(sys.modules))
print([line for line in open("/proc/self/maps") if "/libcu" in line or "libnvrtc" in line])
""")
    assert done.stdout == "set()\n[]\n", done.stderr


@no_driver
@pytest.mark.parametrize(
    "call", [driver.init, runtime.get_device_count, cublas.Handle, cudnn.Handle]
)
def test_with_no_driver_the_first_call_says_so(call):
    with pytest.raises(cubind.Error, match="NVIDIA driver") as caught:
        call()
    assert "\n" not in str(caught.value)


def test_a_missing_function_fails_only_when_called(tmp_path):
    toy = fixture.bind(tmp_path, version=201)
    assert toy.Engine().query()
    with pytest.raises(
        Exception, match=r"no function toyAddedLater: it is version 2\.1, .* from 2\.3"
    ) as caught:
        toy.added_later()
    assert type(caught.value).__name__ == "LibraryError"


@pytest.mark.parametrize("version", [199, 300])
def test_another_major_version_is_refused(tmp_path, version):
    toy = fixture.bind(tmp_path, version)
    for _ in range(2):
        with pytest.raises(
            Exception, match=rf"is version {version // 100}\..*cubindgen generate toy --name"
        ):
            toy.Engine()


def stub_driver(folder, version):
    source = f"int cuDriverGetVersion(int *v) {{ *v = {version}; return 0; }}"
    return compile_library(source + "int cuInit() { return 0; }", folder / "libcuda.so.1")


@pytest.mark.parametrize(
    "version, accepted", [(11080, False), (12040, True), (13000, True), (14020, True)]
)
def test_a_driver_is_accepted_from_cuda_12_on(tmp_path, version, accepted):
    chosen = {"CUBIND_DRIVER_LIBRARY": str(stub_driver(tmp_path, version))}
    done = python("from cubind import driver; driver.init()", env=os.environ | chosen)
    assert (done.returncode == 0) == accepted and (
        "cubindgen generate driver" in done.stderr
    ) != accepted


@pytest.mark.parametrize(
    "library, installed, version, taken",
    [
        ("cublas", (12, 13), 12080, 12),
        ("cublas", (12, 13), 13000, 13),
        ("cufft", (11, 12), 12080, 11),
        ("cufft", (11, 12), 13000, 12),
        ("cublas", (13, 12), 13000, 12),
    ],
)
def test_which_of_two_major_versions_is_taken(tmp_path, library, installed, version, taken):
    """cuda-pathfinder finds the first, and the package was generated from the second."""
    stub_driver(tmp_path, version)
    found, file = (
        compile_library(f"int major = {each};", tmp_path / f"lib{library}.so.{each}")
        for each in installed
    )
    code = f"""
import ctypes, types
from cuda import pathfinder
from cubind._support.cuda.discovery import find_library
pathfinder.load_nvidia_dynamic_lib = lambda name: types.SimpleNamespace(abs_path={str(found)!r})
print(ctypes.c_int.in_dll(find_library({file.name!r}, {library!r}), "major").value)
"""
    done = python(code, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert done.stdout == f"{taken}\n", done.stderr


@pytest.mark.parametrize("version, taken", [(12080, 12), (13000, 13)])
@pytest.mark.parametrize(
    "library, majors", [("cublas", (12, 13)), ("cufft", (11, 12)), ("curand", (10, 10))]
)
def test_the_driver_chooses_between_wheels(tmp_path, library, majors, version, taken):
    stub_driver(tmp_path, version)
    (folder := tmp_path / f"nvidia/{library}/lib").mkdir(parents=True)
    compile_library("int older;", folder / f"lib{library}.so.{majors[0]}")
    code = f"""
import sys
from cubind._support.cuda.discovery import find_library
sys.path.append({str(tmp_path)!r})
print(12 if hasattr(find_library("lib{library}.so.{majors[1]}", {library!r}), "older") else 13)
"""
    done = python(code, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert done.stdout == f"{taken}\n", done.stderr


def test_a_library_that_cannot_tell_its_version(tmp_path):
    chosen = {"CUBIND_NVJITLINK_LIBRARY": str(compile_library("int old;", tmp_path / "old.so"))}
    done = python("from cubind import nvjitlink; nvjitlink.Handle([])", env=os.environ | chosen)
    assert "no function nvJitLinkVersion, so it is too old" in done.stderr


def test_a_variable_overrides_discovery(tmp_path, monkeypatch):
    toy = generate(tmp_path, fixture.HERE / "toy.toml").toy
    variable = f"{toy.__name__.replace('.', '_').upper()}_LIBRARY"
    with pytest.raises(Exception, match=f"libtoy.so.2.*build it, or set {variable}"):
        toy.get_version()
    monkeypatch.setenv(variable, str(tmp_path / "nowhere.so"))
    with pytest.raises(Exception, match=f"cannot load {variable}="):
        toy.get_version()
    monkeypatch.setenv(
        variable, str(shutil.move(fixture.build(tmp_path, 209), tmp_path / "é b.so"))
    )
    assert toy.get_version() == 209


def test_the_package_shows_its_libraries():
    lines = subprocess.check_output([sys.executable, "-m", "cubind"], text=True).splitlines()
    assert [line.partition(":")[0] for line in lines[:-2]] == [
        f"cubind.{name}" for name in sorted([*LIBRARIES, "cutlass"])
    ]
    assert lines[2] == f"cubind.cudnn: header 9.29.0, loaded 9.29.0 from {cudnn._library.path}"
    assert "GPU" in lines[-2]


def test_records_and_enums_load_without_typing():
    code = "import sys, cubind.driver as it; it.Memcpy2D(); print('typing' in sys.modules)"
    bare = os.environ | {"PYTHONPATH": str(ROOT / "generated")}
    done = subprocess.run([sys.executable, "-S", "-c", code], env=bare, capture_output=True)
    assert done.stdout == b"False\n", done.stderr
