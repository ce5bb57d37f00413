"""Run by `test_cuda_headers.py`, which has generated `made`. NVRTC is real, and the driver fake."""

import ctypes
import os
import struct

import numpy as np
import pytest
from made import LibraryError
from made import kernels as k

from cubind import driver, nvrtc

from ..toy import OnDevice

FAKE = ctypes.CDLL(os.environ["CUBIND_DRIVER_LIBRARY"])
ONE = {"grid": 1, "block": 1}


@pytest.fixture(scope="module", autouse=True)
def context():
    with driver.Context(None, 0, 0):
        yield


@pytest.fixture(scope="module")
def kernels():
    with k.Kernels.from_source('#include "kernels.cuh"') as made:
        yield made


def launched(count):
    return bytes((ctypes.c_char * count).in_dll(FAKE, "fakeLaunched"))


def shape():
    return list((ctypes.c_size_t * 11).in_dll(FAKE, "fakeShape"))


def array(dtype, count=4):
    return OnDevice(np.zeros(count, dtype))


def test_numbers_become_the_parameters_types(kernels):
    x, y = array("f4"), driver.mem_alloc(16)
    kernels.saxpy(3, x, y=y.view("float32"), n=4, **ONE)
    assert launched(24) == struct.pack("<fQQi", 3, x.array.ctypes.data, int(y), 4)
    kernels.mixed(1.5, 3.0, (1, 2), (5, 6), k.Edge.EDGE_WRAP, True, None, **ONE)
    wanted = 1.5, 0x4040, 1, 2, 0, 0, 5, 6, 1, 1, True, 0
    assert launched(45) == struct.pack("<eH4f3II?Q", *wanted)
    kernels.mixed(2, 3, (), 7, 0, False, None, **ONE)
    assert launched(32) == struct.pack("<eH4f3I", 2, 0x4040, 0, 0, 0, 0, 7, 1, 1)
    kernels.hidden(255, -1, x, **ONE)
    assert launched(9) == struct.pack("<Bq", 255, -1)


def test_classes_and_instances(kernels):
    x, wide = array("f4"), array("f8")
    kernels.apply(params := k.Params(x, 4), x, **ONE)
    assert launched(params.SIZEOF) == bytes(params)
    kernels.fill_f64(wide, 2, (True, [3, 4]), **ONE)
    assert launched(48) == struct.pack("<Qd?15x2d", wide.array.ctypes.data, 2, True, 3, 4)


def test_overloads_and_vectors(kernels):
    kernels.copy(array("f4"), to=array("f2"), **ONE)
    kernels.copy_f64(array("f8"), **ONE)
    kernels.fill_doubles(None, 2, (), **ONE)
    assert launched(16) == struct.pack("<Qd", 0, 2)
    with pytest.raises(ValueError, match="to_ has float64 .* float32"):
        kernels.copy(array("f8"), None, **ONE)


def test_the_arrays_in_a_record_are_checked(kernels):
    params = k.Params()
    for wrong, error, message in (
        (array("f8"), ValueError, "params.x has float64"),
        (np.zeros(4, "f4"), TypeError, "params.x must be device memory"),
    ):
        params.x = wrong
        with pytest.raises(error, match=message):
            kernels.apply(params, None, **ONE)


def test_an_instance_must_match_the_header():
    source = "namespace ops { template <class, int> __global__ void fill(long) {}"
    with k.Kernels.from_source(source + "__global__ void copy(double *) {} }") as other:
        with pytest.raises(LibraryError, match="no kernel fill_f32"):
            other.fill_f32(None, 1, (), **ONE)


def test_the_shape_of_a_launch(kernels):
    values = 0, None, None, 0
    kernels.saxpy(*values, grid=(2, 3), block=k.Dim3(32), shared_memory=1 << 16, stream=77)
    assert shape() == [2, 3, 1, 32, 1, 1, 1 << 16, 77, 0, 0, 0]
    kernels.saxpy(*values, grid=np.int64(4), block=np.array([1, 2, 3]), cluster=2)
    assert shape() == [4, 1, 1, 1, 2, 3, 0, driver.STREAM_LEGACY, 2, 1, 1]


def test_a_launch_is_on_the_stream_of_the_arrays_in_its_records(kernels):
    x, log = array("f4"), (ctypes.c_char * 256).in_dll(FAKE, "fakeLog")
    x.__cuda_array_interface__["stream"] = 55
    for arguments in ((k.Params(x, 4), None), (k.Params(), x)):
        log.value = b""
        kernels.apply(*arguments, **ONE)
        assert (shape()[7], log.value) == (55, b"")


@pytest.mark.parametrize(
    "values, options, error, message",
    [
        ((1, array("f8"), None, 1), {}, ValueError, "x has float64 .* float32"),
        ((1, None, array("i4"), 1), {}, ValueError, "y has int32 .* float32"),
        ((1, np.zeros(4, "f4"), None, 1), {}, TypeError, "x must be .*device"),
        ((1, OnDevice(np.zeros(8, "f4")[::2]), None, 1), {}, ValueError, "x is not contiguous"),
        ((1, None, None, 1.5), {}, TypeError, "^n"),
        ((1, None, None, 1 << 31), {}, OverflowError, "^n"),
        (("1", None, None, 1), {}, TypeError, "^a"),
        ((1, None, None, 1), {"grid": 1.5}, TypeError, "grid must be an integer"),
        ((1, None, None, 1), {"block": (1, 1, 1, 1)}, ValueError, "one to three"),
    ],
)
def test_wrong_arguments(kernels, values, options, error, message):
    with pytest.raises(error, match=message):
        kernels.saxpy(*values, **ONE | options)


def test_an_image_that_does_not_match_the_header(tmp_path):
    source = 'extern "C" __global__ void saxpy(double, float *, float *, int) {}'
    with nvrtc.Program(source + "__global__ void apply(int) {}", "other.cu") as program:
        program.compile(["-arch=sm_90"])
        (tmp_path / "other.cubin").write_bytes(program.get_cubin())
    other = k.Kernels.from_file(tmp_path / "other.cubin")
    with pytest.raises(ValueError, match="takes 8 bytes"):
        other.saxpy(1, None, None, 1, **ONE)
    with pytest.raises(LibraryError, match="no kernel apply with the header's parameters"):
        other.apply(k.Params(), None, **ONE)
    other.close()
    with pytest.raises(ValueError, match="closed"):
        other.saxpy(1, None, None, 1, **ONE)


def test_the_device_gets_the_macros_that_the_host_had():
    source = '#include "kernels.cuh"\nstatic_assert(STAGES == 3);'
    for options in ([], ["-DSTAGES=3"]):
        k.Kernels.from_source(source, options).close()
    for options in (["-DSTAGES=4"], ["-D", "STAGES"], ["-USTAGES"]):
        with pytest.raises(ValueError, match="the bindings are for STAGES=3"):
            k.Kernels.from_source(source, options)
