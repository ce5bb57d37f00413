import sys

import pytest

from cubind import cudnn, driver, runtime

from .support import SOURCE, compile_cubin, scratch, zeroed


@pytest.fixture(autouse=True)
def context():
    """The primary context is current, and PyTorch is a seeded reference that avoids cuDNN."""
    driver.init()
    primary = driver.device_primary_ctx_retain(0)
    primary.set_current()
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
        torch.backends.cudnn.enabled = False
    yield primary
    primary.set_current()
    driver.ctx_synchronize()


class Unrecorded(cudnn.Handle):
    """Its methods run as they would in an autograd function, and so take the reference's leaves."""

    def __getattribute__(self, name):
        found, torch = super().__getattribute__(name), sys.modules.get("torch")
        return torch.no_grad()(found) if torch and name[0] != "_" and callable(found) else found


@pytest.fixture
def handle():
    with Unrecorded() as made:
        yield made


@pytest.fixture(params=[driver, runtime], ids=["driver", "runtime"])
def api(request):
    return request.param


@pytest.fixture(params=["given", "left out"])
def workspace(request):
    """Gives one of so many bytes, or None."""
    return scratch if request.param == "given" else lambda nbytes: None


@pytest.fixture(scope="session")
def cubin():
    return compile_cubin(SOURCE)


@pytest.fixture
def module(cubin):
    return driver.Module(cubin)


@pytest.fixture
def cell():
    return zeroed(4)
