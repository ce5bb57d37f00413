"""The C module's fields against the Python that defines them. test_executors.py has its calls."""

import ctypes
import errno
import math
import os
import subprocess
import sys
import sysconfig
import types

import numpy as np
import pytest

from ..support import ROOT, compile_library, generate, python, write

speedups = pytest.importorskip("_cubind_speedups")

FIELDS = {
    **{f"{u}{n}": f"{u}nt{n}_t" for u in ("i", "ui") for n in (8, 16, 32, 64)},
    **{"f": "float", "d": "double", "p": "void *", "b": "_Bool", "e": "shade"},
}
HEADER = f"""
#include <stdint.h>
typedef enum {{ LIGHT, DARK }} shade;
typedef struct __attribute__((packed)) {{ {"".join(f"{t} {n}_;" for n, t in FIELDS.items())} }} all;
int fail(int);
"""
SOURCE = "#include <errno.h>\nint fail(int e) { int old = errno; errno = e; return old; }\n"

EDGES = [
    sign * (1 << n) + d
    for n in (7, 8, 15, 16, 30, 31, 32, 63, 64)
    for sign in (1, -1)
    for d in (-1, 0)
]
VALUES = [
    *(0, 1, -1, 2, 16, *EDGES, True, np.int64(3), np.float32(2), None, "1", b"1", (), 1j),
    *(0.0, -0.0, 0.1, 2.0, 3.4028235e38, 3.5e38, 1e-46, math.inf, math.nan, ctypes.c_int(4)),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_library(SOURCE, tmp_path_factory.mktemp("speedups") / "libit.so")


@pytest.fixture(scope="module")
def both(library):
    """Two copies of one package: in pure Python, and with the C module."""
    header, found = write(library.with_name("it.h"), HEADER), []
    for switch in "10":
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CUBIND_PURE_PYTHON", switch)
            package = generate(library.parent, header, "--library", library)
            assert package.All.i8_.offset == 0  # which loads the run time
            found.append(types.SimpleNamespace(package=package))
    kinds = [type(vars(each.package.All)["i8_"]).__module__ for each in found]
    assert kinds[0] != kinds[1] == "_cubind_speedups"
    return found


def outcome(function, *arguments):
    try:
        return [repr(function(*arguments))]
    except Exception as error:
        return type(error).__name__, str(error)


def agree(both, use):
    """Whether it succeeded."""
    ours, theirs = (outcome(use, each) for each in both)
    assert ours == theirs
    return isinstance(ours, list)


def test_fields(both):
    def store(it, name, value):
        record = it.package.All.from_buffer_copy(b"\1" * it.package.All.SIZEOF)
        try:
            setattr(record, name, value)
        except (TypeError, OverflowError):
            assert set(bytes(record)) == {1}
            raise
        return bytes(record), getattr(record, name)

    def use_freed(it, name):
        it.package.free(record := it.package.All.calloc())
        return outcome(getattr, record, name), outcome(setattr, record, name, 1)

    for name in (f"{name}_" for name in FIELDS):
        for value in (each for each in VALUES if not isinstance(each, bytes | ctypes.c_int)):
            agree(both, lambda it, n=name, v=value: store(it, n, v))
        agree(both, lambda it, n=name: use_freed(it, n))
        agree(both, lambda it, n=name: (getattr(it.package.All, n), getattr(it.package.All(), n)))
        assert not agree(both, lambda it, n=name: delattr(it.package.All(), n))


def test_a_number_in_place_of_an_array_lets_it_go(both):
    for it in both:
        data = np.ones(2)
        before, record = sys.getrefcount(data), it.package.All(p_=data)
        assert sys.getrefcount(data) > before
        record.p_ = 8
        assert sys.getrefcount(data) == before


def test_errno(both):
    for it in both * 2:
        ctypes.set_errno(errno.EIO)
        assert (it.package.fail(errno.EPERM), ctypes.get_errno()) == (errno.EIO, errno.EPERM)


@pytest.mark.parametrize(
    ("switch", "before", "said"),
    [
        ("1", "", "pure Python, since CUBIND_PURE_PYTHON is set"),
        ("", "", "with the C module"),
        ("", "sys.modules['_cubind_speedups'] = None", "the C module is not installed"),
        ("", "import _cubind_speedups as m; m.INTERFACE += 1", "of another version"),
    ],
)
def test_it_says_which_is_in_use(switch, before, said):
    code = f"import runpy, sys\n{before}\nrunpy.run_module('cubind', run_name='__main__')"
    assert said in python(code, env=os.environ | {"CUBIND_PURE_PYTHON": switch}).stdout


def test_it_compiles_without_warnings():
    flags = "-O2 -Wall -Wextra -Wno-unused-parameter -Werror -shared -fPIC -o /dev/null".split()
    sources = sorted(ROOT.glob("speedups/*.c"))
    subprocess.run(["gcc", *flags, "-isystem", sysconfig.get_path("include"), *sources], check=True)


@pytest.mark.parametrize(
    "name",
    "cublas.sgemm cublaslt.matmul cudnn.reduce_tensor cufft.exec_c2c cusolver.spotrf cusparse.spmv "
    "driver.launch_kernel_ex nccl.all_reduce".split(),
)
def test_no_role_keeps_an_everyday_call_from_the_module(name):
    library, function = name.split(".")
    table = f"{name}.__globals__['_{function}'].__wrapped__()"
    code = f"from cubind import {library}; print(*(type(e).__name__ for e in {table}.rules))"
    rules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert rules and "AlwaysChecked" not in rules
