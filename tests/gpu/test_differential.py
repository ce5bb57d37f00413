"""The first seeds of tests/gpu/differential. None may be wrong, and none may be refused."""

import pytest

from .support import require_gpu

require_gpu("torch")

from .differential import KINDS, check  # noqa: E402


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("kind", KINDS)
def test_problem(kind, seed):
    check(kind, seed)


@pytest.mark.parametrize(
    "kind, seed",
    [("pointwise", 389), ("pointwise", 726), *(("matmul_plan", n) for n in (643, 683, 749))],
)
def test_a_problem_that_needs_a_rare_remedy(kind, seed):
    check(kind, seed)
