import importlib

import pytest

import cubind
from cubind import driver, nvrtc


def require_gpu(module="numpy"):
    """Skip the calling file unless there is a GPU and this array library."""
    try:
        driver.init()
    except cubind.Error as error:
        pytest.skip(f"needs a GPU: {error}", allow_module_level=True)
    pytest.importorskip(module)
    return importlib.import_module(module)


def compile_cubin(source, *options):
    major, minor = driver.device_compute_capability(0)
    with nvrtc.Program(source, "test.cu") as program:
        program.compile([f"-arch=sm_{major}{minor}", *options])
        return program.get_cubin()


def randn(*shape, dtype=None, grad=False):
    import torch

    return torch.randn(*shape, device="cuda", dtype=dtype or torch.float32).requires_grad_(grad)


def scratch(nbytes):
    import torch

    return torch.zeros(nbytes, dtype=torch.uint8, device="cuda")


def close(found, expected, tolerance=1e-4):
    import torch

    found, expected = (torch.as_tensor(each).detach().cpu() for each in (found, expected))
    wide = torch.complex128 if found.is_complex() else torch.float64
    torch.testing.assert_close(found.to(wide), expected.to(wide), rtol=tolerance, atol=tolerance)
