"""Kernel arguments, DLPack, contexts and pointer mode, without a GPU. See tests/fake."""

import os
import subprocess
import sys

import pytest

from .support import INCLUDES, ROOT

FAKE = ROOT / "tests/fake"


@pytest.fixture(scope="module")
def run_cases(tmp_path_factory):
    folder, chosen = tmp_path_factory.mktemp("fake"), {}
    for name, soname in (("driver", "libcuda.so.1"), ("cublas", "libcublas.so.13")):
        flags = "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-Wl,-soname,{soname}"
        command = [
            "gcc",
            *flags,
            "-isystem",
            INCLUDES[1],
            FAKE / f"{name}.c",
            "-o",
            folder / soname,
        ]
        subprocess.run(command, check=True)
        chosen[f"CUBIND_{name.upper()}_LIBRARY"] = str(folder / soname)

    def run_cases(*options):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            FAKE / "cases.py",
            *options,
        ]
        done = subprocess.run(
            command, env=os.environ | chosen, cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_cases


def test_the_cases_pass(run_cases):
    summary = run_cases().splitlines()[-1]
    assert " passed" in summary and "skipped" not in summary


def test_only_calls_that_succeed_are_counted(run_cases):
    printed = run_cases("-v", "--count-calls", "-k", "counted").partition("\ndriver: ")[2]
    not_called = printed.splitlines()[1].split()
    assert {"cuMemAlloc_v2", "cuCtxPopCurrent_v2"} < set(not_called)
    assert "cuCtxPushCurrent_v2" not in not_called
