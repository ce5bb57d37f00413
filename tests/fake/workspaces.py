"""Workspaces that are left to the call. Run by `test_fake_driver.py`, on the fake driver."""

import ctypes
import gc
import sys

import numpy as np
import pytest

import cubind
from cubind import cusparse, driver
from cubind._support import speedups

from .. import pretend, toy
from ..stubs.libraries import QUERIED_SIZE, Stub
from ..support import generate
from ..toy import OnDevice
from .cases import FAKE, context, take_log  # noqa: F401
from .graphs import bodies

ORDERED = (ctypes.c_size_t * 3).in_dll(FAKE, "fakeOrdered")
ALIVE = ctypes.c_int.in_dll(FAKE, "fakeAlive")


@pytest.fixture(scope="module")
def it(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    options = "--library", toy.build(folder), "--use-cubind"
    return generate(folder, toy.KINDS / "workspace.toml", *options).workspace


@pytest.fixture(autouse=True)
def nothing_leaks(context):  # noqa: F811
    before = ALIVE.value
    yield
    FAKE.fakeEndGraphs(), gc.collect(), driver.stream_synchronize(0)
    assert ALIVE.value == before


def runs_in_python(function, *arguments):
    seen = []
    sys.setprofile(lambda frame, *_: seen.append(frame.f_code.co_name))
    function(*arguments)
    sys.setprofile(None)
    return "run" in seen


@pytest.mark.parametrize("stream", [0, 64])
def test_it_is_allocated_and_freed_on_the_current_stream(it, monkeypatch, stream):
    monkeypatch.setitem(sys.modules, "torch", pretend.torch([stream]))
    solver = it.Solver()
    for n in (5, 5, 7, 5):
        for call in (solver.typed, solver.sized):
            count = ORDERED[2]
            assert call(n) == 4 * n
            assert (ORDERED[:], [each[0] for each in take_log()]) == (
                [4 * n, stream, count + 1],
                ["q"],
            )
    assert (
        runs_in_python(solver.typed, 5) == runs_in_python(solver.sized, 5) == (not speedups.module)
    )


def test_a_named_stream_is_used(it):
    (solver := it.Solver()).set_stream(128)
    for _ in range(2):
        assert (solver.typed(1), ORDERED[1], it.lane_asked(3, 192), ORDERED[1]) == (4, 128, 3, 192)


def test_no_bytes_need_no_allocation(it):
    count, solver = ORDERED[2], it.Solver()
    assert [solver.typed(0), solver.sized(0), it.lane_asked(-1), it.lane_asked(0)] * 2 == [0] * 8
    assert ORDERED[2] == count


def test_the_host_gets_its_own_at_each_call(it):
    solver = it.Solver()
    assert [solver.sized(n) for n in (16, 16, 80, 16)] == [66, 66, 330, 66]


def test_a_size_that_may_change_is_asked_for_each_time(it):
    assert it.lane_asked(8) == it.lane_asked(8) == 8
    it.Box(1).close()
    assert (it.lane_asked(8), it.lane_asked(8)) == (9, 8)


def test_a_failed_allocation_says_how_much_was_needed(it):
    solver = it.Solver()
    for _ in range(2):
        with pytest.raises(cubind.Error) as caught:
            solver.typed(1 << 40)
        assert "needs 4,398,046,511,104 bytes" in caught.value.__notes__[0]


def test_a_capture_allocates_in_the_graph_and_a_body_keeps_memory(it):
    solver, stream, alive = it.Solver(), driver.Stream(), ALIVE.value
    with stream.capture() as graph:
        assert (solver.typed(3), ORDERED[:2], ALIVE.value) == (12, [12, int(stream)], alive)
    count = ORDERED[2]
    with stream.capture(bodies(graph)[0]):
        assert (solver.typed(3), ORDERED[2], ALIVE.value) == (12, count, alive + 1)
    gc.collect()
    assert ALIVE.value == alive + 1


# cuSPARSE, where a later routine may read what an earlier one has left.


@pytest.fixture(scope="module")
def stub(tmp_path_factory):
    return Stub("cusparse", tmp_path_factory.mktemp("stub"))


def step(stub, c_name, function, *arguments, leaves=None):
    """Gives the first byte that the routine finds in its workspace, which is its last argument."""
    found = []

    def watch(codes, roles, values):
        found.append((cell := ctypes.c_ubyte.from_address(values[-1])).value)
        cell.value = 255 if leaves is None else leaves

    stub.watched, stub.watch = c_name, watch
    function(*arguments)
    return found.pop()


def numbers(dtype="int32"):
    return OnDevice(np.zeros(64, dtype))


def given_buffer():
    whole = np.zeros(2 * QUERIED_SIZE, "uint8")
    return OnDevice(whole[-whole.ctypes.data % 128 :])


def test_a_factorization_finds_what_its_analysis_left(stub, monkeypatch):
    handle, infos = cusparse.Handle(), [cusparse.Csrilu02Info() for _ in range(2)]
    matrix = 2, 2, cusparse.MatDescr(), numbers("float32"), numbers(), numbers()
    first = "cusparseScsrilu02_analysis", handle.scsrilu02_analysis, *matrix
    second = "cusparseScsrilu02", handle.scsrilu02, *matrix
    with pytest.raises(ValueError, match="give that one, or None to both"):
        step(stub, *second, infos[0], 0)
    for mark, info in enumerate(infos, 1):
        step(stub, *first, info, 0, leaves=mark)
    with monkeypatch.context() as patch:  # elsewhere, each gets a copy
        patch.setattr("cubind.cusparse._cusparse_workspaces.capture_of", lambda stream: 1)
        assert [step(stub, *second, info, 0) for info in infos * 2] == [1, 2, 1, 2]
    assert [step(stub, *second, infos[0], 0, each) for each in (given_buffer(), None)] == [1, 255]
    step(stub, *first, infos[0], 0, buffer := given_buffer(), leaves=3)
    assert step(stub, *second, infos[0], 0, buffer) == 3
    with pytest.raises(ValueError, match="give that one"):
        step(stub, *second, infos[0], 0)


def test_conversions_that_share_a_descriptor_keep_their_own(stub):
    handle, descriptor, results = (
        cusparse.Handle(),
        cusparse.MatDescr(),
        [numbers() for _ in range(20)],
    )
    dense = 2, 2, numbers("float32"), 2, 0.5, descriptor

    def count(offsets, mark):
        name = "cusparseSpruneDense2csrNnz"
        step(stub, name, handle.sprune_dense2csr_nnz, *dense, offsets, leaves=mark)

    def fill(offsets):
        parts = numbers("float32"), offsets, numbers()
        return step(stub, "cusparseSpruneDense2csr", handle.sprune_dense2csr, *dense, *parts)

    for mark, offsets in enumerate(results):
        count(offsets, mark)
    assert [*map(fill, results[4:])] == [*range(4, 20)]
    with pytest.raises(ValueError, match="give that one"):
        fill(results[3])
