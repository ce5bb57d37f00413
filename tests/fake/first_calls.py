"""A program's or a thread's first call. Run by `test_fake_driver.py`, on the fakes."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cubind import driver

from .. import pretend
from ..support import python

CUDA = "cubind._support.cuda.driver"


def first(line, **variables):
    code = f"from cubind import driver\nfrom {CUDA} import current_context\n{line}"
    done = python(code, env=os.environ | {"FAKE_COLD": "1"} | variables)
    return (done.stdout or done.stderr).splitlines()[-1]


@pytest.mark.parametrize(
    "line", ["mem_alloc(8)", "Stream()", "ctx_get_device()", "VirtualMemory(8, 8)"]
)
def test_a_call_that_needs_a_context_gets_the_primary_one(line):
    same = "current_context() == int(driver.device_primary_ctx_retain(0))"
    assert first(f"made = driver.{line}; print({same})") == "True"


@pytest.mark.parametrize("line", ["mem_alloc(8)", "Stream()"])
def test_making_an_object_needs_no_call_that_fails(line):
    count = "ctypes.c_int.in_dll(driver._library.load(), 'fakeFailures').value"
    assert first(f"import ctypes; driver.{line}; print({count})") == "0"


def test_a_call_that_needs_none_makes_none():
    assert first("print(driver.device_get_count(), current_context())") == "1 0"
    assert "cuCtxPopCurrent_v2 failed with ERROR_INVALID_CONTEXT" in first(
        "driver.ctx_pop_current()"
    )


def test_a_machine_with_no_gpu_says_so():
    assert "cuInit failed with ERROR_NO_DEVICE" in first("driver.mem_alloc(8)", FAKE_DEVICES="0")


@pytest.mark.parametrize("device", [0, 1])
def test_a_new_thread_gets_the_gpu_of_its_arrays(monkeypatch, device):
    monkeypatch.setenv("FAKE_DEVICES", "2")
    monkeypatch.setitem(sys.modules, "torch", pretend.torch([0, 0]))
    tensor, host = pretend.Tensor(np.ones(2, "float32"), device), np.zeros(2, "float32")

    def copy():
        host[:] = 0
        driver.memcpy_dtoh(host, tensor)
        return host.tolist(), driver.ctx_get_device()

    for _ in range(3):  # so that the C module has its turn
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(copy).result() == ([1, 1], device)
