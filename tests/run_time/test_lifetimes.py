import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from .. import toy as fixture
from ..support import python


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return fixture.bind(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def toy(library):
    gc.collect()
    library.take_log()
    return library


@pytest.mark.parametrize("end", ["close", "destroy", "__exit__", "drop"])
def test_destruction_happens_once(toy, end):
    shape = toy.Layout.from_2d(0, 2, 3)
    for _ in range(2 * (end != "drop")):
        getattr(shape, end)()
        assert shape.closed
    del shape
    assert toy.take_log() == "s"


def test_a_failed_constructor_leaks_nothing(toy):
    for dims, error in (([1] * 5, toy.Error), (["1"], TypeError)):
        with pytest.raises(error) as kept:
            toy.Shape(0, dims)
        assert toy.take_log() == "s" and kept.traceback


def test_use_after_close(toy):
    with toy.Shape(0, [1]) as shape, toy.alloc(4) as memory:
        pass
    for use in (
        lambda: shape.dims,
        lambda: int(shape),
        shape.__enter__,
        lambda: toy.raw.toyEngineUse(None, shape),
        lambda: toy.copy(memory, b"x"),
    ):
        with pytest.raises(ValueError, match="closed"):
            use()
    with pytest.raises(TypeError, match="must be a Shape, not Engine"):
        toy.Engine().use(toy.Engine())


def test_what_the_library_points_at_outlives_it(toy):
    engine, shape = toy.Engine(), toy.Shape(0, [5])
    engine.use(shape)
    shape.close()
    assert toy.take_log() == "" and engine.get_shape().dims == (5,)
    engine.use(toy.Shape(0, [6]))
    assert toy.take_log() == "s"
    del engine
    assert toy.take_log() == "es"


def test_a_borrowed_handle_is_never_destroyed(toy):
    shape = toy.Shape(0, [5])
    with toy.Shape.borrow(int(shape)) as borrowed:
        assert borrowed == shape and borrowed.dims == (5,)
    assert toy.take_log() == "" and not shape.closed
    borrowed = toy.Shape.borrow(int(shape))
    shape.close()
    assert borrowed.closed and toy.Engine().get_shape() is None


def test_parts_keep_their_parent_alive_and_close_with_it(toy):
    parts = toy.Engine().get_parts()
    assert len(set(parts)) == 3 and toy.take_log() == ""
    del parts
    assert toy.take_log() == "e"
    with toy.Engine() as engine:
        parts = engine.get_parts()
    assert all(part.closed for part in parts)


def test_a_callback_lives_while_it_is_registered(toy):
    def listener(*_):
        return 3

    engine, alive = toy.Engine(), weakref.ref(listener)
    engine.listen(listener, engine)  # a cycle, through the user data
    del listener
    gc.collect()
    assert engine.notify("") == 3
    del engine
    gc.collect()
    assert alive() is None and toy.take_log() == "e"


def test_freeing_by_address_goes_through_the_owner(toy):
    memory = toy.alloc(8)
    toy.free(int(memory))
    assert memory.closed
    del memory
    assert toy.take_log() == "m"


def test_racing_threads_destroy_once(toy):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(100):
            list(pool.map(toy.Engine.close, [toy.Engine()] * 8))
    assert toy.take_log() == "e" * 100


def test_nothing_is_destroyed_at_exit_or_in_a_child(toy):
    code = f"""
import os
from {toy.__name__} import Engine, Shape
kept, inherited = Engine(), Shape(0, [1])
if not os.fork():
    inherited.close()
    os._exit(0)
os.wait()
os.write(1, b"|")
inherited.close()
"""
    done = python(code, cwd=Path(toy.__file__).parents[2], env=os.environ | {"TOY_LOUD": "1"})
    assert (done.stdout, done.stderr) == ("|s", "")


def test_destroying_through_raw_closes_the_owner(toy):
    engine, memory = toy.Engine(), toy.alloc(4)
    part = engine.get_parts()[0]
    assert toy.raw.toyEngineDestroy(engine) == toy.raw.toyFree(int(memory)) == 0
    assert engine.closed and part.closed and memory.closed
    del engine, part, memory
    assert toy.take_log() == "em"


def test_a_late_interrupt_leaves_a_debugger_in_place():
    done = python("""
import sys
from cubind._support.memory.called_from_c import raise_later
calls = []
def debugger(frame, event, argument):
    calls.append(frame.f_code.co_name)
def later():
    pass
def interrupted():
    raise_later(KeyboardInterrupt(), sys._getframe())
    print("went on")
sys.settrace(debugger)
try:
    interrupted()
except KeyboardInterrupt:
    later(), later()
print(sys.gettrace() is debugger, "later" in calls, sys.getprofile())
""")
    assert done.stdout == "True True None\n", done.stderr
