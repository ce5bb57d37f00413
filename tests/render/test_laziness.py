"""What loads when, and that a program cannot tell."""

import ast
import inspect
import os
import pickle
import pydoc
from pathlib import Path

import pytest

import cubind
from cubind import cudnn

from .. import toy as fixture
from ..names import check_names
from ..support import LIBRARIES, bind, python


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """Runs code in a new interpreter, in which nothing of `toy` has been used."""
    toy = fixture.bind(tmp_path_factory.mktemp("toy"))
    options = {"cwd": Path(toy.__file__).parents[2], "env": os.environ | {"TOY_LOUD": "1"}}
    return lambda code: python(f"import {toy.__name__} as toy\n{code}", **options)


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_loads_no_other(name):
    done = python(f"import sys, cubind.{name}; print(*sys.modules)")
    assert {each for each in LIBRARIES if f"cubind.{each}" in done.stdout.split()} == {name}


def test_a_name_loads_only_its_own_file():
    done = python("""
import sys
from cubind import driver
def show():
    print([name.partition(".")[2] for name in sys.modules if name.startswith("cubind.")])
dir(driver), driver.__all__, driver.DeviceAttribute.WARP_SIZE, driver.TensorMap(), show()
driver.mem_alloc, show()
driver.Event, show()
""")
    types, function, cls = (set(ast.literal_eval(line)) for line in done.stdout.splitlines())
    assert not [name for name in types if "_functions" in name or "objects" in name]
    support = {"_support.loading", "_support.loading.functions", "_support.loading.library"}
    assert function - types == {*support, "driver._functions", "driver._functions.memory"}
    assert "driver._objects" in cls and not [n for n in cls - function if "_functions" in n]


@pytest.mark.parametrize("name", [*LIBRARIES, "cutlass"])
def test_no_name_is_hidden(name):
    library = getattr(cubind, name)
    for module in (library, getattr(library, "raw", library)):
        assert set(module.__all__) <= set(dir(module)) and len(module.__all__) > (
            15 if name in ("nvjitlink", "nvvm", "nvfatbin") else 20
        )
        for each in module.__all__:
            getattr(module, each)
        assert not hasattr(module, "nonsense")


@pytest.mark.parametrize("name", LIBRARIES)
def test_each_function_finds_its_names(name):
    """Most never run without a GPU, and linters take what is imported for them as there."""
    assert check_names(getattr(cubind, name)) > 100


def test_a_method_is_its_function():
    done = python("""
from cubind import cudnn
class Mine(cudnn.TensorDescriptor):
    def get_size_in_bytes(self):
        return -super().get_size_in_bytes()
print("get_size_in_bytes" in dir(cudnn.TensorDescriptor), end=" ")
print(Mine(0, [2] * 4, [8, 4, 2, 1]).get_size_in_bytes())
print(vars(cudnn.TensorDescriptor)["get_size_in_bytes"] is cudnn.get_tensor_size_in_bytes)
""")
    assert done.stdout == "True -64\nTrue\n", done.stderr


def test_a_method_can_be_mocked_before_its_first_use(with_toy):
    done = with_toy("""
from unittest import mock
engine = toy.Engine()
with mock.patch.object(toy.Engine, "notify", autospec=True, return_value=5) as fake:
    print(engine.notify("hi"), fake.call_args == mock.call(engine, "hi"), end=" ")
with mock.patch.object(toy.Engine, "query", return_value=6):
    print(engine.query(), end=" ")
print(engine.query(), toy.Engine.notify is toy.engine_notify)
""")
    assert done.stdout == "5 True 6 True True\n", done.stderr


@pytest.mark.parametrize("name", LIBRARIES)
def test_enums_are_as_the_standard_library_makes_them(name):
    def state(cls):
        private = {key: repr(value) for key, value in vars(cls).items() if key not in ours}
        members = [vars(each) | {"__objclass__": each.__objclass__ is cls} for each in cls]
        return private, members, sorted(set(dir(cls)) - ours)

    tables, ours = getattr(cubind, name)._types._tables, {"_c_name", "_code", "__doc__"}
    for title, row in tables.enums.items():
        made, members = tables.get(title), row["members"]
        assert state(made) == state(made.__base__(title, members, module=made.__module__))


def test_help_and_introspection():
    shown = pydoc.render_doc(cudnn, renderer=pydoc.plaintext)
    assert "cudnnReduceTensor(cudnnHandle_t" in shown and "_Method" not in shown
    assert "cudnnReduceTensor" in inspect.getsource(cudnn.Handle.reduce_tensor)
    assert list(inspect.signature(cudnn.TensorDescriptor).parameters)[0] == "data_type"
    assert pickle.loads(pickle.dumps(cudnn.get_version)) is cudnn.get_version


def test_threads_may_all_be_first(with_toy):
    done = with_toy("""
import sys, threading
sys.setswitchinterval(1e-6)
uses = [lambda: toy.Shape(toy.Type.FLOAT, [3]).dims[0], lambda: toy.summarize([1, 2]).sum,
        lambda: toy.alloc(3).nbytes, lambda: toy.Engine().query() + 2] * 4
gate, found = threading.Barrier(len(uses)), []
threads = [threading.Thread(target=lambda f=f: (gate.wait(), found.append(f()))) for f in uses]
[each.start() for each in threads], [each.join() for each in threads]
print(found == [3] * 16, file=sys.stderr)
""")
    assert done.stderr == "True\n"


def test_a_finalizer_can_destroy_as_python_shuts_down(with_toy):
    done = with_toy("""
class Owner:
    def __init__(self):
        self.memory, self.engine = toy.alloc(4), toy.Engine()
    def __del__(self):
        toy.free(self.memory)
        self.engine.destroy()
owner = Owner()
""")
    assert (done.stdout, done.stderr) == ("me", "")


def test_names_that_the_module_uses_itself(tmp_path):
    it = bind(tmp_path, "int annotations(void);", "int annotations(void) { return 7; }")
    assert it.annotations() == 7 and "annotations" in dir(it)
    assert "annotations" not in dir(cudnn)
