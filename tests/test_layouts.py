"""Holds the reasoning about strides against a plain count of the bytes that are touched."""

import itertools
import random

import numpy as np
import pytest

from cubind._support import call
from cubind._support.call.layouts import tensor


def offsets(dims, strides):
    return {
        sum(at * step for at, step in zip(index, strides, strict=True))
        for index in itertools.product(*map(range, dims))
    }


def random_view(chance):
    whole = np.zeros([chance.randint(2, 6) for _ in range(chance.randint(1, 3))], "float32")
    cuts = (slice(0, chance.randint(1, n), chance.choice((1, 1, 2))) for n in whole.shape)
    return whole[tuple(cuts)].transpose(chance.sample(range(whole.ndim), whole.ndim))


def test_a_pattern_is_refused_exactly_when_it_leaves_the_view():
    chance, outcomes = random.Random(1), set()
    for _ in range(3000):
        view = random_view(chance)
        own = [step // 4 for step in view.strides]
        dims = [chance.randint(1, 3) for _ in range(3)]
        strides = [1, *(chance.choice([*own, chance.randint(0, 9)]) for _ in range(2))]
        needed = 4 * call.batched(call.strided(*dims[:2], strides[1]), dims[2], strides[2])
        try:
            is_taken = bool(call.host(view, "view", None, needed))
        except ValueError:
            is_taken = False
        assert is_taken == (offsets(dims, strides) <= offsets(view.shape, own)), (view.shape, own)
        outcomes.add(is_taken)
    assert outcomes == {True, False}


def test_a_negative_batch_stride_walks_backwards_and_an_increment_does_not():
    values = np.zeros(12, "float32")
    call.host(values, "x", None, 4 * call.strided(1, 4, -3))
    call.host(values, "x", None, 4 * call.batched(4, 1, -4))
    with pytest.raises(ValueError, match="32 bytes before the start of x"):
        call.host(values, "x", None, 4 * call.batched(4, 3, -4))


def test_another_arrangement_is_refused_but_storage_is_not():
    described = tensor(4, (2, 3), (3, 1))
    for same in (np.zeros((2, 3), "float32"), np.zeros(6, "float32"), bytes(24)):
        call.host(same, "x", None, described)
    with pytest.raises(ValueError, match=r"strides \(1, 2\).* strides \(3, 1\)"):
        call.host(np.zeros((3, 2), "float32").T, "x", None, described)
