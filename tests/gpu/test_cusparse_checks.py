"""What cuSPARSE takes on trust: indices, and that an analysis still fits its matrix."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cubind import cusparse
from cubind.cusparse import DnMatDescr, DnVecDescr, SpMatDescr

from .support import busy, close, randn, require_gpu, scratch

torch = require_gpu("torch")
FLOAT, I32 = cusparse.DataType.R_32F, cusparse.IndexType.INDEX_32I


def ints(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def arrays_of(dense):
    it = dense.to_sparse_csr()
    return it.crow_indices().int(), it.col_indices().int(), it.values()


def csr(dense, fill=None):
    arrays = arrays_of(dense)
    made = SpMatDescr.from_csr(*dense.shape, len(arrays[2]), *arrays, I32, I32, 0, FLOAT)
    if fill:
        made.set_attribute(cusparse.SpMatAttribute.FILL_MODE, cusparse.FillMode[fill])
    return made


def matrix(size=40):
    return randn(size, size).abs() * (randn(size, size) > 1) + 4 * torch.eye(size).cuda()


class Solve:
    def __init__(self, routine, a, buffer=None):
        self.handle, self.routine = cusparse.Handle(), routine
        self.x, self.y = randn(2, 40) if routine == "spsv" else randn(2, 40, 3)
        dense = (DnVecDescr if routine == "spsv" else DnMatDescr).from_array
        descriptor = cusparse.SpSVDescr() if routine == "spsv" else cusparse.SpSMDescr()
        self.problem = [
            *[0] * self.x.ndim,
            1.0,
            a,
            dense(self.x),
            dense(self.y),
            FLOAT,
            0,
            descriptor,
        ]
        self("analysis", scratch(self("buffer_size")) if buffer is None else buffer)

    def __call__(self, step, *more):
        return getattr(self.handle, f"{self.routine}_{step}")(*self.problem, *more)

    def holds(self, dense):
        self("solve")
        close(self.y, torch.linalg.solve(dense.double().cpu(), self.x.double().cpu()), 1e-3)


@pytest.mark.parametrize("routine", ["spsv", "spsm"])
def test_a_solve_follows_its_matrix(routine):
    solve = Solve(routine, a := csr(dense := matrix(), "LOWER"))
    solve.holds(dense.tril())
    a.set_values(2 * a.values)
    solve.holds(2 * dense.tril())
    a.csr_set_pointers(*arrays_of(dense := dense.T.contiguous()))
    solve.holds(dense.tril())
    a.set_attribute(cusparse.SpMatAttribute.FILL_MODE, cusparse.FillMode.UPPER)
    solve.holds(dense.triu())
    solve.problem[0] = cusparse.Operation.TRANSPOSE
    solve.holds(dense.triu().T)
    solve.problem[solve.x.ndim + 1] = csr(dense := matrix(), "LOWER")
    solve.holds(dense.tril().T)


def test_an_update_of_the_analysis_is_kept():
    solve = Solve("spsv", a := csr(dense := matrix().tril(), "LOWER"))
    update, parts, analysis = (
        solve.handle.spsv_update_matrix,
        cusparse.SpSVUpdate,
        solve.problem[-1],
    )
    a.set_values(2 * a.values)
    with pytest.raises(ValueError, match="new values"):
        update(analysis, torch.ones(40).cuda(), parts.DIAGONAL)
    update(analysis, a.values, parts.GENERAL)
    update(analysis, torch.full((40,), 9.0).cuda(), parts.DIAGONAL)
    a.set_attribute(cusparse.SpMatAttribute.FILL_MODE, cusparse.FillMode.LOWER)
    solve.holds((2 * dense).fill_diagonal_(9))


@pytest.mark.parametrize("routine", ["spsv", "spsm"])
def test_analyses_share_a_buffer(routine):
    dense, buffer = matrix(), scratch(1 << 20)[1:]
    lower, upper = (Solve(routine, csr(dense, fill), buffer) for fill in ("LOWER", "UPPER"))
    buffer.fill_(255)
    lower.holds(dense.tril()), upper.holds(dense.triu())


def test_a_captured_solve_outlives_a_new_analysis():
    solve = Solve("spsv", a := csr(dense := matrix(), "LOWER"))
    solve.holds(dense.tril())
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        solve("solve")
    wanted = solve.y.clone()
    solve.problem[2] = csr(other := matrix().tril(), "LOWER")
    solve.holds(other)
    captured.replay()
    close(solve.y, wanted)
    a.close()


def test_a_new_thread_checks_indices():
    (x, y), handle, a = randn(2, 40), cusparse.Handle(), csr(dense := matrix())
    ThreadPoolExecutor().submit(product, a, x, y, handle, scratch(1 << 20)[1:]).result()
    close(y, dense @ x)


def product(a, x, y, handle=None, buffer=None, name="spmv"):
    problem = 0, 1.0, a, DnVecDescr.from_array(x), 0.0, DnVecDescr.from_array(y), FLOAT, 0
    handle = handle or cusparse.Handle()
    getattr(handle, name)(*problem, scratch(1 << 20) if buffer is None else buffer)


def test_preprocessed_products_share_a_buffer_and_follow_their_matrices():
    wholes, (x, y), buffer = [matrix(3000), matrix(3000).tril()], randn(2, 3000), scratch(1 << 22)
    described = [*map(csr, wholes)]
    for a in described:
        product(a, x, y, buffer=buffer, name="spmv_preprocess")
    for a, dense in zip(described, wholes, strict=True):
        product(a, x, y, buffer=buffer)
        close(y, dense.double() @ x.double(), 1e-3)
    a.csr_set_pointers(*arrays_of(dense := dense.T.contiguous()))
    product(a, x, y, buffer=buffer)
    close(y, dense.double() @ x.double(), 1e-3)


def small(kind, first, second, base=0):
    types = [I32] * (1 + (kind != "coo"))
    arrays = ints(first), ints(second), torch.ones(len(second), device="cuda")
    return getattr(SpMatDescr, f"from_{kind}")(2, 3, len(second), *arrays, *types, base, FLOAT)


@pytest.mark.parametrize(
    "text, given",
    [
        ("col_indices .* from 0 to 2", ("csr", [0, 1, 2], [1, 3])),
        ("col_indices .* from 0 to 2", ("csr", [0, 1, 2], [-1, 0])),
        ("col_indices .* from 1 to 3", ("csr", [1, 2, 3], [0, 1], 1)),
        ("row_offsets .* rise from 0 to 2", ("csr", [0, 1, 1], [0, 1])),
        ("row_offsets .* rise from 0 to 2", ("csr", [1, 1, 2], [0, 1])),
        ("col_offsets .* rise from 0 to 2", ("csc", [0, 2, 1, 2], [0, 1])),
        ("row_indices .* from 0 to 1", ("csc", [0, 1, 1, 2], [0, 2])),
        ("row_indices .* from 0 to 1", ("coo", [0, 2], [0, 1])),
        ("row_indices .* xcoosort_by_row", ("coo", [1, 0], [0, 1])),
    ],
)
def test_wrong_indices_are_refused(text, given):
    a, y = small(*given), torch.zeros(2).cuda()
    for _ in range(2):
        with pytest.raises(ValueError, match=text):
            product(a, randn(3), y)
    assert not y.any()


def test_unsorted_coordinates_convert_to_a_dense_matrix():
    a, handle = small("coo", [1, 0], [0, 2]), cusparse.Handle()
    handle.sparse_to_dense(a, DnMatDescr.from_array(out := randn(2, 3)), 0, scratch(1024))
    assert out.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_indices_are_checked_in_order_anew_and_not_in_a_capture():
    a, handle, x, y = small("csr", [0, 1, 2], [9, 9]), cusparse.Handle(), randn(3), randn(2)
    room, right = scratch(1 << 20), ints([2, 0])
    product(small("csr", [0, 1, 2], [0, 0]), x, y, handle)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        product(a, x, y, handle, room)
    with busy(torch.cuda.Stream()):
        a.col_indices.copy_(right)
        product(a, x, y, handle)
    torch.cuda.synchronize(), y.zero_(), captured.replay()
    close(y, x[[2, 0]])
    a.csr_set_pointers(a.row_offsets, ints([0, 3]), a.values)
    with pytest.raises(ValueError, match="col_indices"):
        product(a, x, y, handle)


def test_the_indices_of_a_vector_are_checked():
    it = cusparse.SpVecDescr(4, 2, ints([1, 4]), randn(2), I32, 0, FLOAT)
    with pytest.raises(ValueError, match="indices .* from 0 to 3"):
        cusparse.Handle().scatter(it, DnVecDescr.from_array(y := torch.zeros(5).cuda()[:4]))
    assert not y._base.any()
