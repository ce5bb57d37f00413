"""A generated package inside a user's own, on a machine that is not the one that made it."""

import importlib.metadata
import os
import shutil

import pytest

from cubind._support import SERIES

from ..support import INCLUDES, compile_library, python, run, write

HEADER = """
int acme_twice(int x);
static inline int acme_four_times(int x) { assert(x); return acme_twice(acme_twice(x)); }
"""
VALUES = "#include <limit.h>\nstruct Pair { int a, b; int sum() const { return a + b / LIMIT; } };"


def moved(folder, code, **changed):
    """Runs `code` where the package is elsewhere, and there is no compiler and no cache."""
    there = shutil.move(folder / "out", folder / "é lsewhere")
    env = os.environ | {"CC": "false", "CXX": "false", "CUBIND_CACHE_DIR": "/dev/null/none"}
    done = python(code, cwd=there, env=env | changed)
    assert done.returncode == 0, done.stderr
    return there


def assert_names_no_path(package, folder):
    for path in package.rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            assert os.fsencode(folder) not in path.read_bytes(), path


@pytest.mark.parametrize("with_spec", [False, True])
def test_a_library_and_a_shim_travel_with_a_dotted_package(tmp_path, with_spec):
    given = write(tmp_path / "include/acme.h", f"#include <assert.h>\n{HEADER}")
    if with_spec:
        given = write(tmp_path / "include/acme.toml", 'format = 1\nnames.prefixes = ["acme_"]')
    (package := tmp_path / "out/acme/_ffi/lib").mkdir(parents=True)
    compile_library("int acme_twice(int x) { return 2 * x; }", package / "libacme.so")
    options = given, "--name", "acme._ffi", "-o", tmp_path / "out", "--shim", "acme_four*"
    options += "--library", "$ORIGIN/lib/libacme.so", "--build-shim", f"-I{tmp_path}", "--no-format"
    assert run("generate", *options)[0] == 0 and run("check", *options)[0] == 0
    assert "no change" in run("generate", *options)[1]
    write(package / "notes.txt", "")
    assert run("check", *options)[1].count("stray: ") == 1
    start = "from acme._ffi import acme as it" if with_spec else "from acme import _ffi as it"
    there = moved(tmp_path, f"{start}; assert it.four_times(3) == 12 and it.twice(1) == 2")
    assert_names_no_path(there, tmp_path)


def test_a_shim_that_is_built_ahead_never_calls_another_copy(tmp_path):
    header = write(tmp_path / "acme.h", f"#include <assert.h>\n{HEADER}")
    options = header, "-o", tmp_path, "--shim", "acme_four*", "--build-shim", "--no-format"
    options += "--library", tmp_path / "first/libacme.so"
    assert "cannot find -l:libacme.so" in run("generate", *options)[1]
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        compile_library("int acme_twice(int x) { return 2 * x; }", tmp_path / folder / "libacme.so")
    assert run("generate", *options)[0] == 0
    code = "import acme; print(acme.four_times(3))"
    assert python(code, cwd=tmp_path).stdout == "12\n"
    chosen = os.environ | {"ACME_LIBRARY": str(tmp_path / "second/libacme.so")}
    assert "another copy" in python(code, cwd=tmp_path, env=chosen).stderr


def test_the_report_reads_a_library_in_the_package(tmp_path):
    (tmp_path / "it").mkdir()
    compile_library("int f(void) { return 0; }", tmp_path / "it/libit.so")
    header = write(tmp_path / "it.h", "int f(void); int g(void);")
    assert run("generate", header, "-o", tmp_path, "--library", "${ORIGIN}/libit.so")[0] == 0
    assert (tmp_path / "it/REPORT.md").read_text().endswith("library\n\n- `g`\n")


def test_a_cxx_shim_is_built_ahead_and_replaced_with_its_header(tmp_path):
    header = write(tmp_path / "source/pair.hpp", VALUES)
    options = header, "-o", tmp_path / "out", "--type", "Pair=Pair", f"-I{tmp_path}/other"
    for limit in (1, 2):
        write(tmp_path / "other/limit.h", f"#define LIMIT {limit}")
        assert run("generate", *options, "--build-shim", "--no-format")[0] == 0
    assert len(list(tmp_path.glob("out/pair/*.so"))) == 1
    there = moved(tmp_path, "import pair; p = pair.Pair(); p.a, p.b = 1, 4; assert p.sum() == 3")
    assert_names_no_path(there, tmp_path)
    next(there.glob("pair/*.so")).unlink()
    assert "cannot load its shim" in python("import pair; pair.Pair().sum()", cwd=there).stderr


@pytest.mark.parametrize("name", ["a..b", "a.", ".a", "a.class", "a/b", "a.1"])
def test_a_name_must_be_one_that_python_can_import(tmp_path, name):
    status, printed = run("generate", "math.h", "--name", name, "-o", tmp_path)
    assert status == 2 and "--name" in printed and not list(tmp_path.iterdir())


CUDA_HEADER = """
#include <cudnn.h>
cudaError_t mine_launch(dim3 grid, cudaStream_t stream);
cudaDataType mine_type(void);
int mine_fill(cudnnTensorDescriptor_t desc, void *data);
"""
CUDA_SOURCE = """
cudaError_t mine_launch(dim3 grid, cudaStream_t stream) { return grid.y + (long)stream; }
cudaDataType mine_type(void) { return CUDA_R_16F; }
int mine_fill(cudnnTensorDescriptor_t desc, void *data) { return 1; }
"""
CUDA_SPEC = """
format = 1
only = ["mine.h"]
names.prefixes = ["mine_"]
status.type = "cudaError_t"
functions.mine_fill.data = "described"
"""
CUDA_USE = """
import pickle, typing, cubind, made
from cubind import cudnn, driver, runtime
from made import mine

assert made.Error is cubind.Error and cubind.Error.__module__ == "cubind"
assert mine.Dim3 is runtime.Dim3 and mine.type() is runtime.DataType.R_16F
mine.launch(runtime.Dim3(1, 0, 1), None)
try:
    mine.launch(runtime.Dim3(1, 1, 1), driver.Stream.borrow(1))
except cubind.Error as error:
    assert pickle.loads(pickle.dumps(error)).status is runtime.Status.ERROR_MEMORY_ALLOCATION
else:
    raise AssertionError
assert typing.get_type_hints(mine.fill)["desc"] is cudnn.TensorDescriptor

class Short:
    __cuda_array_interface__ = {"shape": (2,), "typestr": "<f4", "data": (64, False), "version": 2}
try:
    mine.fill(cudnn.TensorDescriptor(0, (1, 1, 3), (3, 3, 1)), Short())
except ValueError as error:
    assert "12" in str(error)
else:
    raise AssertionError
"""


def test_a_package_shares_the_installed_errors_and_types(tmp_path):
    header, flags = write(tmp_path / "mine.h", CUDA_HEADER), [f"-I{each}" for each in INCLUDES]
    library = compile_library(CUDA_SOURCE, tmp_path / "libmine.so", *flags, "-include", header)
    options = write(tmp_path / "mine.toml", CUDA_SPEC), "--library", library, "--name", "made"
    status, printed = run(
        "generate", *options, *flags, "--use-cubind", "--strict", "-o", tmp_path / "out"
    )
    assert status == 0, printed
    assert not (tmp_path / "out/made/_support").exists()
    there = moved(tmp_path, CUDA_USE)
    start = there / "made/__init__.py"
    write(start, start.read_text().replace(f'__name__, "{SERIES}")', "__name__, 1)"))
    assert importlib.metadata.version("cubind").startswith(f"{SERIES}.")
    assert "generate it again" in python("import made", cwd=there).stderr


RACE = """
import threading, time
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import SourceFileLoader

locked = threading.Event()

def create_module(self, spec):
    if spec.name == "cubind":
        locked.set()
        time.sleep(0.5)

SourceFileLoader.create_module = create_module
first = ThreadPoolExecutor().submit(__import__, "cubind")
locked.wait()
import it
assert it.Error is first.result().Error
"""


def test_it_may_be_imported_while_another_thread_imports_cubind(tmp_path):
    header = write(tmp_path / "it.h", "int f(void);")
    assert run("generate", header, "--use-cubind", "-o", tmp_path / "out", "--no-format")[0] == 0
    moved(tmp_path, RACE)


def test_a_type_that_differs_keeps_a_class_of_its_own(tmp_path):
    text = (
        "struct dim3 { int x, y, z; }; struct cudaExtent { unsigned long width, height, depth; };"
    )
    header = write(tmp_path / "it.h", text)
    assert run("generate", header, "--use-cubind", "-o", tmp_path / "out", "--no-format")[0] == 0
    code = "import it, cubind; from cubind import runtime as r; assert it.Record is cubind.Record\n"
    there = moved(tmp_path, code + "assert it.CudaExtent is r.Extent and it.Dim3 is not r.Dim3")
    assert "differs from cubind.runtime.Dim3" in (there / "it/REPORT.md").read_text()


def test_a_shipped_spec_and_its_base_classes_share_them_too(tmp_path):
    options = "cublaslt", "--name", "mine", "--use-cubind", "--no-format"
    assert run("generate", *options, "-o", tmp_path / "out")[0] == 0
    code = (
        "import cubind; from mine import cublaslt as l; assert l.Order is cubind.cublaslt.Order\n"
    )
    moved(tmp_path, code + "assert l.MatrixLayout(0, 2, 3, 2)._describe() == ('float32', 24)")
