"""The test for shared bytes, against one that lists every byte."""

import itertools
import random

import pytest

from cubind._support.call.access_patterns import reach
from cubind._support.call.overlap import check_apart
from cubind._support.memory.buffers import Buffer


def some_use(chance, name, written):
    rank = chance.randrange(4)
    axes = tuple((chance.randint(1, 4), chance.choice([0, *range(1, 30)])) for _ in range(rank))
    found = Buffer(chance.randrange(100, 130), 1000)
    found.needed = reach(chance.choice([1, 1, 2, 4]), axes, chance.randrange(3))
    return name, found, written


def bytes_of(found):
    pattern = found.needed
    steps = [range(pattern.run), *([i * step for i in range(n)] for n, step in pattern.axes)]
    return [found.address + pattern.start + sum(each) for each in itertools.product(*steps)]


def complaint(*uses):
    try:
        check_apart(uses)
    except ValueError as error:
        return "itself" if "more than once" in str(error) else "the other"
    return None


def test_random_patterns():
    chance, seen = random.Random(0), set()
    for _ in range(5000):
        output, other = some_use(chance, "y", True), some_use(chance, "x", False)
        written, read = bytes_of(output[1]), bytes_of(other[1])
        expected = "the other" if {*written} & {*read} else None
        expected = "itself" if len({*written}) < len(written) else expected
        assert complaint(output, other) == complaint(other, output) == expected
        assert complaint(other, other) is None
        seen.add(expected)
    assert len(seen) == 3


@pytest.mark.parametrize("shift, expected", [(2, None), (1, "the other")])
def test_large_patterns_with_unlike_steps(shift, expected):
    first, second = Buffer(0, 1 << 60), Buffer(shift, 1 << 60)
    first.needed, second.needed = reach(2, ((1 << 24, 4096),)), reach(2, ((1 << 24, 4100),))
    assert complaint(("y", first, True), ("x", second, False)) == expected
