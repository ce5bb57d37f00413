"""Captures as `with` blocks, and conditional nodes. Run by `test_fake_driver.py`, on the fakes."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

from cubind import driver

from ..toy import OnDevice
from .cases import FAKE, context, take_log  # noqa: F401

GRAPHS, ENDING = (ctypes.c_int.in_dll(FAKE, name) for name in ("fakeGraphs", "fakeEnding"))
STREAM = ctypes.c_size_t.in_dll(FAKE, "fakeStream")


@pytest.fixture
def stream(context):  # noqa: F811
    gc.collect()
    before = GRAPHS.value
    with driver.Stream() as made:
        yield made
        assert not made.is_capturing()
    gc.collect()
    assert GRAPHS.value == before


def bodies(graph, count=1):
    params = driver.GraphNodeParams(driver.GraphNodeType.CONDITIONAL, conditional=(1, 0, count))
    graph.add_node((), None, params)
    return params.conditional.phGraph_out


def filling(array):
    memset = {"dst": array, "elementSize": 4, "width": 1, "height": 1}
    return driver.GraphNodeParams(driver.GraphNodeType.MEMSET, memset=memset)


def test_the_block_runs_on_the_stream_and_gives_a_graph_of_our_own(stream):
    before = GRAPHS.value
    with stream.capture() as graph:
        driver.Event().record()
        assert stream.is_capturing() and STREAM.value == int(stream) and "borrowed" in repr(graph)
    assert not graph.closed and "borrowed" not in repr(graph) and GRAPHS.value == before + 1
    driver.Event().record()
    graph.close()
    assert (STREAM.value, GRAPHS.value) == (0, before)


@pytest.mark.parametrize("ending", [0, 901])
@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_exception_ends_the_capture_and_is_the_one_raised(stream, error, ending):
    with pytest.raises(error), stream.capture() as graph:
        ENDING.value = ending
        raise error
    assert graph.closed
    with stream.capture() as again:
        pass
    assert not again.closed


@pytest.mark.parametrize("is_given", [False, True])
def test_a_spoiled_capture_raises_and_its_graph_is_not_destroyed_twice(stream, is_given):
    with pytest.raises(driver.Error, match="INVALIDATED"):
        with stream.capture(driver.Graph() if is_given else None) as graph:
            ENDING.value = 901
    assert graph.closed


def test_the_block_may_close_the_stream(stream):
    with pytest.raises(KeyError), (other := driver.Stream()).capture() as graph:
        other.close()
        raise KeyError
    assert graph.closed and take_log()[-1][0] == "s"


def test_a_graph_that_is_given_stays_open_and_the_same(stream):
    with pytest.raises(KeyError), stream.capture(given := driver.Graph()) as graph:
        raise KeyError
    assert graph is given and not graph.closed


def test_what_is_added_by_hand_during_the_capture_is_kept(stream):
    alive = weakref.ref(array := OnDevice(np.zeros(1, "int32")))
    with stream.capture() as graph:
        graph.add_node((), None, filling(array))
        (body,) = bodies(graph)
    del array
    gc.collect()
    assert alive() and not body.closed
    graph.close()
    assert body.closed and not alive()


def test_a_body_is_a_part_of_its_graph(stream):
    graph, alive = driver.Graph(), weakref.ref(array := OnDevice(np.zeros(1, "int32")))
    first, second = bodies(graph, 2)
    assert (type(first), int(first), int(second)) == (driver.Graph, 4096, 8192)
    driver.Graph.borrow(second).add_node((), None, filling(array))
    with stream.capture(first) as same:
        assert same is first
    del array, second
    gc.collect()
    assert alive() and not first.closed
    graph.close()
    assert first.closed and not alive()
