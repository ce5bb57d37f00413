"""Holds the reasoning about strides against a plain count of the bytes that are touched."""

import itertools
import random

import numpy as np
import pytest

from cubind._support import call
from cubind._support.call.access_patterns import tensor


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
        except ValueError as error:
            is_taken = "but the call takes" in str(error)  # which is within it, in another shape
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


def takes(array, needed):
    try:
        return bool(call.host(array, "a", None, needed))
    except ValueError:
        return False


@pytest.mark.parametrize(
    "shape, rows, columns, leading, is_taken",
    [
        ((3, 4), 3, 4, 3, False),
        ((1, 3, 4), 3, 4, 3, False),
        ((8, 4), 8, 4, 8, False),
        ((3, 4), 4, 3, 4, True),
        ((6, 4), 2, 3, 8, True),
        ((3, 4), 12, 1, 12, True),
        ((12,), 3, 4, 3, True),
        ((2, 3, 4), 4, 6, 4, True),
        ((2, 2, 3, 4), 3, 4, 3, False),
    ],
)
def test_the_shape_of_a_matrix(shape, rows, columns, leading, is_taken):
    needed = 4 * call.strided(rows, columns, leading)
    assert takes(np.zeros(shape, "float32"), needed) == is_taken
    assert takes(np.zeros(shape, "float32").view("uint8"), needed)


@pytest.mark.parametrize(
    "shape, dims, strides, is_taken",
    [
        ((6, 10), (1, 10, 6), (60, 6, 1), False),
        ((2, 4, 16, 16), (2, 4, 8, 8), (256, 64, 8, 1), False),
        ((2, 4, 16, 16), (1, 4, 8, 8), (256, 64, 8, 1), False),
        ((3, 4, 8, 8), (2, 4, 8, 8), (256, 64, 8, 1), False),
        ((2, 3, 3, 3), (2, 3, 3, 3), (27, 1, 9, 3), False),
        ((2, 5, 6, 3), (2, 3, 5, 6), (90, 1, 18, 3), True),
        ((2, 4, 8, 8), (2, 256, 1, 1), (256, 1, 1, 1), True),
        ((2, 4, 8, 8), (2, 3, 8, 8), (256, 64, 8, 1), True),
        ((2, 3, 6, 10), (6, 10, 6), (60, 6, 1), False),
        ((2, 3, 10, 6), (6, 10, 6), (60, 6, 1), True),
        ((600,), (2, 4, 8, 8), (256, 64, 8, 1), True),
    ],
)
def test_the_shape_of_a_tensor(shape, dims, strides, is_taken):
    assert takes(np.zeros(shape, "float32"), tensor(4, dims, strides)) == is_taken


def test_a_permuted_array_of_another_rank_is_not_storage():
    columns = np.zeros((8, 2, 3), "float32").transpose(1, 2, 0)
    assert takes(columns, 4 * call.strided(6, 8, 6))
    assert not takes(columns, 4 * call.strided(8, 6, 8))
    channels_last = np.zeros((2, 2, 4, 3), "float32").transpose(0, 3, 1, 2)
    assert takes(channels_last, tensor(4, (16, 3, 1, 1), (3, 1, 1, 1)))
    assert not takes(channels_last, tensor(4, (2, 3, 8, 1), (24, 8, 1, 1)))


def test_a_batch_may_be_the_heads_of_each_row():
    assert takes(np.zeros((2, 3, 8), "float32"), 4 * call.batched(call.strided(4, 6, 8), 2, 4))
