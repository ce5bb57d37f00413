"""Each case in tests/gpu/faults runs in a process of its own, since a fault can be sticky."""

import subprocess
import sys
from pathlib import Path

import pytest

from .support import require_gpu

require_gpu("torch")

from .faults import CASES  # noqa: E402


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    command = [sys.executable, "-m", "tests.gpu.faults", name]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout[-1500:] + done.stderr[-2500:]
