"""What cuFFT and cuSPARSE are told of arrays. tests/gpu has the results."""

import random
import types

import numpy as np
import pytest

from cubind import cusparse
from cubind._support.cuda.plans.expected import Expected
from cubind.cufft._cufft_layouts import check_in_place, transform

from ..toy import OnDevice


def planned(x, y, axes=None):
    return transform(Expected.like(x, "x"), Expected.like(y, "y"), axes)


def as_cufft_sees(array, side, lengths, batch):
    """By the formula for the advanced layout in cuFFT's manual."""
    steps = [side.stride * int(np.prod(side.embed[axis + 1 :])) for axis in range(len(lengths))]
    assert all(stored >= n for stored, n in zip(side.embed[1:], lengths[1:], strict=True))
    strides = [array.itemsize * each for each in (side.distance, *steps)]
    return np.lib.stride_tricks.as_strided(array, (batch, *lengths), strides)


def stored(chance, shape, order, dtype):
    """With gaps here and there."""
    steps, gaps = ([chance.choice(some) for _ in shape] for some in ([1, 1, 1, 2], [0, 0, 0, 1]))
    whole = np.zeros([(shape[e] + gaps[e]) * steps[e] for e in order], dtype)
    parts = (slice(0, n * step, step) for n, step in zip(shape, steps, strict=True))
    return whole.transpose(np.argsort(order))[(*parts,)]


def test_a_layout_that_is_taken_gives_numpys_transform():
    chance, taken = random.Random(0), 0
    for _ in range(3000):
        rank, is_real = chance.randint(1, 4), chance.random() < 0.5
        shape = [chance.choice([1, 2, 3, 4, 5]) for _ in range(rank)]
        axes, order = chance.sample(range(rank), chance.randint(1, min(rank, 3))), [*range(rank)]
        order = chance.sample(order, rank) if chance.random() < 0.5 else order
        x = stored(chance, shape, order, "float64" if is_real else "complex128")
        x[...] = np.random.default_rng(0).random(shape)
        reference = np.fft.rfftn if is_real else np.fft.fftn
        expected = reference(x, axes=axes)
        y = stored(chance, expected.shape, order if chance.random() < 0.8 else order[::-1], "c16")
        try:
            lengths, source, target, batch, _ = planned(x, y, axes)
        except ValueError as error:
            assert "give contiguous copies" in str(error)
            continue
        found = reference(as_cufft_sees(x, source, lengths, batch), axes=range(1, len(lengths) + 1))
        as_cufft_sees(y, target, found.shape[1:], batch)[...] = found
        np.testing.assert_allclose(y, expected, atol=1e-9)
        assert planned(y, x, axes).lengths == lengths or not is_real
        taken += 1
    assert taken > 1500


@pytest.mark.parametrize("axes", [None, -1, 0, (0, 1), (1, 2), (2, 1), (0, 2), (1, 0, 2)])
def test_contiguous_arrays_are_taken(axes):
    assert planned(x := np.zeros((3, 4, 5), "c8"), x, axes).batch in (1, 3, 4, 5, 12, 20)


@pytest.mark.parametrize(
    "x, y, axes, error, message",
    [
        ("f4", "f4", -1, ValueError, "one array must be complex"),
        ("f4", "c16", -1, ValueError, "one precision"),
        ("f4", "c8", -1, ValueError, r"y has shape \(2, 3, 4, 5\), but \(2, 3, 4, 3\)"),
        ("c8", "c8", None, ValueError, "1 to 3 axes, not 4; give `axes`"),
        ("c8", "c8", (1, -3), ValueError, "different axes"),
        ("c8", "c8", 4, ValueError, "an array that has 4"),
        ("c8", "c8", 1.0, TypeError, "axes must be an integer"),
        ("c8", "c8", 1, ValueError, "not one batch"),
    ],
)
def test_what_is_refused(x, y, axes, error, message):
    with pytest.raises(error, match=message):
        planned(np.zeros((2, 3, 4, 5), x), np.zeros((2, 3, 4, 5), y), axes)


def test_in_place_the_rows_must_start_together():
    y = np.zeros((3, 5), "c8")
    check_in_place(Expected.like(y.view("f4")[:, :8], "x"), Expected.like(y, "y"), 1)
    for x, halved in ((np.zeros((3, 8), "f4"), 1), (np.zeros((4, 10), "f4")[:, :5], 0)):
        with pytest.raises(ValueError, match="pad each real row"):
            check_in_place(Expected.like(x, "x"), Expected.like(y, "y"), halved)


class Array(OnDevice):
    def __init__(self, length, dtype="int32"):
        super().__init__(np.zeros(length, dtype))
        self.size, self.address = length, self.array.ctypes.data


def as_cupy_has(kind, first=4, dtype="float32", **more):
    parts = Array(first), Array(5), Array(5, dtype)
    names = ("row", "col", "data") if kind == "coo" else ("indptr", "indices", "data")
    said = {"format": kind, "shape": (3, 4), "tocsr": None, **dict(zip(names, parts, strict=True))}
    matrix = types.SimpleNamespace(**said | more, sum_duplicates=lambda: vars(matrix).update(ok=1))
    return matrix, [each.address for each in parts]


@pytest.mark.parametrize("kind, first", [("csr", 4), ("csc", 5), ("coo", 5)])
def test_a_matrix_is_described_as_it_lies(kind, first):
    matrix, addresses = as_cupy_has(kind, first, "complex64")
    *found, value_type = getattr(cusparse, f"{kind}_get")(cusparse.SpMatDescr.from_array(matrix))
    assert found[:6] == [3, 4, 5, *addresses] and value_type.name == "C_32F" and matrix.ok


def test_what_is_no_such_matrix():
    for matrix, error, message in (
        (np.eye(2), TypeError, "a sparse matrix of PyTorch or CuPy"),
        (on_host := as_cupy_has("csr", data=np.ones(5))[0], TypeError, "device"),
        (as_cupy_has("dia")[0], ValueError, r"not dia; use tocsr\(\)"),
        (as_cupy_has("csr", indptr=np.zeros(4, "i4"))[0], TypeError, "device"),
        (as_cupy_has("csr", indptr=Array(4, "int8"))[0], ValueError, "must be int32 or int64"),
    ):
        with pytest.raises(error, match=message):
            cusparse.SpMatDescr.from_array(matrix)
    assert not hasattr(on_host, "ok")
