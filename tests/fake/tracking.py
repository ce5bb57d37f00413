"""Gradients, versions and failures on the device. Run by `test_fake_driver.py`, on the fakes."""

import numpy as np
import pytest

from cubind import cublas, driver

from .. import pretend
from .cases import context  # noqa: F401
from .streams import tensor, torch  # noqa: F401


@pytest.fixture(params=["copy", "kernel", "node"])
def call(request):
    """From x to y."""
    if request.param == "copy":
        return lambda x, y: driver.memcpy_async(y, x)
    kernel = driver.Module("8 8").get_function("any").declare("float *", "const float *")
    if request.param == "node":
        return lambda x, y: kernel.pack_arguments((y, x))
    return lambda x, y: kernel(y, x, grid=1, block=1)


def test_only_what_is_written_gets_a_new_version(call):
    x, y = tensor(), tensor()
    for count in range(1, 4):
        call(x, y)
        assert (x._version, y._version) == (0, count)


def test_a_gradient_is_refused_while_it_is_recorded(call, monkeypatch):
    x, y = tensor(), tensor()
    for each in (x, y):
        call(x, y), call(x, y)
        each.requires_grad, before = True, y._version
        with pytest.raises(ValueError, match="requires a gradient"):
            call(x, y)
        assert y._version == before
        with monkeypatch.context() as patch:
            patch.setattr(pretend, "GRAD_MODE", [False])
            call(x, y), call(x, y)
        each.requires_grad = False


def test_a_tensor_with_a_gradient_may_be_read_back():
    x, found = tensor(), pretend.Tensor(np.zeros(2, "float32"), -1)
    x.requires_grad = True
    for count in (1, 2):
        driver.memcpy_dtoh(found, x)
        assert cublas.Handle().sdot(2, x, 1, found.array.ctypes.data, 1) == 2
        assert found._version == count


def test_a_tensor_in_a_record_is_watched():
    params = driver.HostNodeParams(userData=(x := tensor()))
    launch = driver.Module(str(params.SIZEOF)).get_function("any")
    for _ in range(3):
        launch(params, grid=1, block=1)
    x.requires_grad = True
    with pytest.raises(ValueError, match="an array in kernel argument 0 requires a gradient"):
        launch(params, grid=1, block=1)


def test_a_failure_on_the_device_is_raised_unless_info_is_given():
    handle, info = cublas.Handle(), pretend.Tensor(np.zeros(3, "int32"))
    sources, targets = ([tensor() for _ in range(3)] for _ in "ab")
    handle.smatinv_batched(1, sources, 1, targets, 1, None, 3)
    sources[1].array[0] = sources[2].array[0] = 0
    with pytest.raises(cublas.Error, match="for entry 1 of the batch, and 1 more: pivot 1 is zero"):
        handle.smatinv_batched(1, sources, 1, targets, 1, None, 3)
    handle.smatinv_batched(1, sources, 1, targets, 1, info, 3)
    assert info.array.tolist() == [0, 1, 1]
