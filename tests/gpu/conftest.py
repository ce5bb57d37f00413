import sys

import pytest

from cubind import cudnn, driver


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


@pytest.fixture
def handle():
    with cudnn.Handle() as made:
        yield made
