"""Seeded random problems for the plans, checked against PyTorch in double precision.

`python -m tests.gpu.differential` runs thousands; tests/gpu/test_differential.py runs the first.
"""

from . import attention, layers, matmul, pointwise
from .trial import Trial

KINDS = {
    "matmul_plan": matmul.plan,
    "product": layers.product,
    "convolution": layers.convolution,
    "norm": layers.norm,
    "attention": attention.attention,
    "pointwise": pointwise.formula,
    "integers": pointwise.integers,
}


def check(kind, seed):
    KINDS[kind](Trial(seed))
