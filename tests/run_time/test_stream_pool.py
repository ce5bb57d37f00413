"""PyTorch's streams are found whatever the size of its pool."""

import itertools
import sys
from types import SimpleNamespace

import pytest

from cubind._support.cuda.streams import captures


@pytest.mark.parametrize("size", [1, 32, 100])
def test_the_whole_pool_is_found(size, monkeypatch):
    pools = {p: range(1000 * (1 - p), 1000 * (1 - p) + size) for p in (0, -1, -2)}
    turns = {p: itertools.islice(itertools.cycle(pool), 5, None) for p, pool in pools.items()}

    def stream(device, priority):
        return SimpleNamespace(cuda_stream=next(turns[priority]))

    stream.priority_range = lambda: (0, -2)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=SimpleNamespace(Stream=stream)))
    assert captures._torch_pool.__wrapped__(0) == {*itertools.chain(*pools.values())}
