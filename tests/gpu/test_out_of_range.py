"""Page numbers, offsets and lengths that are out of range touch no memory outside the arrays."""

import os
import shutil
import subprocess
import sys

import pytest

from cubind import ops

from .support import close, require_gpu

torch = require_gpu("torch")

from .operators import attend, halves  # noqa: E402

MOST = 2**31 - 1
OFFSETS = [-MOST, 7, MOST], [40, 3, 90], [MOST, 0, -1], [101, 102, 164], [0, 100, 0]


def integers(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def pages():
    table, lengths = integers([[-1, 6, MOST, 2], [-MOST, 1, 1 << 20, 7]]), integers([MOST, 64])
    for rows in (1, 40):
        q, k, v = halves((2, 2, rows, 64), *[(6, 2, 16, 64)] * 2)
        clamped = (each[table.clamp(0, 5)].transpose(1, 2).flatten(2, 3) for each in (k, v))
        found = ops.attention(q, k, v, page_table=table, kv_lengths=lengths)
        close(found, attend(q, *clamped), 0.03)


def packed():
    leaves = halves(*[(100, 2, 64)] * 3, grad=True)
    for first in OFFSETS:
        for second in OFFSETS:
            o = ops.attention(*leaves, q_offsets=integers(first), kv_offsets=integers(second))
            for each in (o, *torch.autograd.grad(o, leaves, torch.ones_like(o))):
                assert each.isfinite().all(), (first, second)


def groups():
    x, w = halves((100, 64), (2, 72, 64))
    for weights in (w.mT, w.mT.contiguous()):
        for offsets in map(integers, OFFSETS):
            wanted, cuts = x.new_zeros(100, 72), offsets.clamp(0, 100).cummax(0)[0].tolist()
            for matrix, start, end in zip(weights, cuts, cuts[1:], strict=False):
                wanted[start:end] = x[start:end] @ matrix
            close(ops.grouped_matmul(x, weights, offsets), wanted, 0.03)


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("name", ["pages", "packed", "groups"])
def test_under_compute_sanitizer(name):
    command = ["compute-sanitizer", "--error-exitcode", "9", "--report-api-errors", "no"]
    command += ["--padding", "4096", sys.executable, "-c", f"from {__name__} import *; {name}()"]
    variables = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stdout[:3000] + done.stderr[-2000:]
