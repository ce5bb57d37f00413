"""The first seeds of tests/gpu/differential. None may be wrong, and none may be refused."""

import pytest

from .support import require_gpu

require_gpu("torch")

from .differential import KINDS, check  # noqa: E402


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("kind", KINDS)
def test_problem(kind, seed):
    check(kind, seed)
