import ctypes
import enum
import inspect
import sys
import threading
import warnings

import numpy as np
import pytest

from cubind import cudnn

from .. import toy as fixture
from ..support import compile_library, generate, report, write
from ..toy import OnDevice


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return fixture.bind(tmp_path_factory.mktemp("toy"))


def test_numbers_arrive_whole(toy):
    assert (
        toy.echo(-128, 2**32 - 1, -(2**63), 2**64 - 1, 0.5)
        == f"-128 {2**32 - 1} {-(2**63)} {2**64 - 1} 0.5"
    )
    assert (
        toy.echo(True, np.uint8(2), np.int64(-3), 1 << 40, np.float32(2)) == f"1 2 -3 {1 << 40} 2"
    )


@pytest.mark.parametrize(
    "name, value, error",
    [
        ("a", 128, OverflowError),
        ("b", -1, OverflowError),
        ("b", 2**32, OverflowError),
        ("c", 2**63, OverflowError),
        ("d", -1, OverflowError),
        ("e", 1e39, OverflowError),
        ("b", 1.0, TypeError),
        ("d", None, TypeError),
        ("e", "1", TypeError),
    ],
)
def test_nothing_is_truncated(toy, name, value, error):
    with pytest.raises(error, match=f"^{name} "):
        toy.echo(**dict.fromkeys("abcde", 0) | {name: value})


def test_enums(toy):
    assert issubclass(toy.Type, enum.IntEnum) and toy.Shape(1, [2]).type is toy.Type.DOUBLE
    assert toy.Shape(77, [2]).type == 77  # as from a newer library
    for other in (toy.Knob.TYPE, cudnn.DataType.DOUBLE, 1.0, "DOUBLE"):
        with pytest.raises(TypeError, match="type must be a Type"):
            toy.Shape(other, [2])


def test_sequences_and_record_outputs(toy):
    for items in ([1, 2, 6], (1, 2, 6), np.array([1, 2, 6]), iter([1, 2, 6])):
        assert toy.summarize(items) == toy.Summary(sum=9, mean=3)
    with pytest.raises(TypeError, match="must be on the host"):
        toy.summarize(type("Both", (OnDevice,), {"__iter__": None})(np.ones(2)))
    assert list(inspect.signature(toy.summarize).parameters) == ["items"]


def test_errors(toy):
    with pytest.raises(
        toy.Error, match="^toySetShapeNdDescriptor failed with BAD_VALUE: too many dimensions$"
    ):
        toy.Shape(0, [1] * 5)
    engine = toy.Engine()
    assert engine.query() is True
    engine.set_knob(toy.Knob.LEVEL, toy.Status.BUSY + 0)
    assert engine.query() is False
    engine.set_knob(toy.Knob.LEVEL, 99)
    with pytest.raises(toy.Error) as caught:
        engine.query()
    assert (caught.value.status, caught.value.function) == (99, "toyEngineQuery")


def test_raw_returns_the_status(toy):
    with toy.Shape(0, [1]) as shape:
        assert toy.raw.toySetShapeNdDescriptor(shape, 0, 5, None) == toy.raw.TOY_STATUS_BAD_VALUE
        assert toy.raw.toySetShapeNdDescriptor(shape, 0, 2, (ctypes.c_int * 2)(4, 5)) == 0
        assert shape.dims == (4, 5)
    assert (
        "toyMystery" in report(toy)
        and not hasattr(toy, "mystery")
        and toy.raw.toyMystery(None) == 0
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_alpha_follows_the_descriptor(toy, dtype):
    x = np.ones(3, dtype)
    toy.scale(0.1, toy.Shape(dtype == "float64", [3]), OnDevice(x))
    assert x.tolist() == [np.dtype(dtype).type(0.1)] * 3


def test_device_buffers_are_checked(toy):
    shape, x = toy.Shape(toy.Type.FLOAT, [4]), np.ones(4, np.float32)
    for wrong, error, message in (
        (x, TypeError, "must be device memory"),
        ([1.0] * 4, TypeError, "must be a device array"),
        (None, TypeError, "not None"),
        (OnDevice(x.view(np.int32)), ValueError, "int32 elements"),
        (OnDevice(x[1:]), ValueError, "12 bytes, but 16"),
        (toy.alloc(15), ValueError, "15 bytes"),
    ):
        with pytest.raises(error, match=message):
            toy.scale(2, shape, wrong)
    toy.scale(2, shape, x.ctypes.data)
    assert x.tolist() == [2] * 4
    toy.raw.toySetShape2dDescriptor(shape, 0, 4, 2)  # behind the wrapper's back
    with pytest.raises(ValueError, match="but 32"):
        toy.scale(2, shape, OnDevice(x))


def test_a_workspace_is_one_argument(toy):
    arguments = 1, toy.Shape(0, [0]), 0
    given = None, toy.alloc(10), OnDevice(np.ones(3)), (256, 7), (toy.alloc(10), 4)
    assert [toy.scale(*arguments, each) for each in given] == [0, 10, 24, 7, 4]
    with pytest.raises(TypeError, match="size of workspace is unknown"):
        toy.scale(*arguments, 256)
    for wrong in ((toy.alloc(10), 11), OnDevice(np.ones(4)[::2])):
        with pytest.raises(ValueError):
            toy.scale(*arguments, wrong)


def test_each_buffer_of_a_batch_is_checked(toy):
    first, second = bytearray(b"ab"), bytearray(b"cde")
    with pytest.raises(ValueError, match=r"buffers\[1\] has 3 bytes, but 4"):
        toy.clear(iter([first, second]), [2, 4])
    with pytest.raises(TypeError, match="read-only"):
        toy.clear([b"ab"], [2])
    assert first == b"ab"
    toy.clear(iter([first, second]), [2, 1])
    assert first + second == b"\0\0\0de"


def test_a_copy_s_count_is_optional_and_checked(toy):
    memory, out = toy.alloc(8), bytearray(8)
    toy.copy(memory, b"abcd")
    toy.copy(memory.view("uint8", 2, offset=4), b"xyz", 2)
    toy.copy(out, memory)
    assert out == b"abcdxy\0\0"
    with pytest.raises(ValueError, match="to has 8 bytes, but 9"):
        toy.copy(memory, bytes(9))
    with pytest.raises(TypeError, match="count is needed"):
        toy.copy(int(memory), int(memory))


def test_attributes(toy):
    engine = toy.Engine()
    for knob, value in zip(toy.Knob, (-300, toy.Type.DOUBLE, "größe"), strict=True):
        engine.set_knob(knob, value)
        assert engine.get_knob(knob) == value and type(engine.get_knob(knob)) is type(value)
    for knob, value, error in (
        (0, 1 << 15, OverflowError),
        (2, "x" * 16, ValueError),
        (9, 0, ValueError),
    ):
        with pytest.raises(error):
            engine.set_knob(knob, value)


def test_callbacks(toy, monkeypatch):
    engine, reported = toy.Engine(), []
    engine.listen(lambda data, kind, text: len(text) * data[kind], {toy.Type.DOUBLE: 10})
    assert engine.notify("ßa") == 20
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    for broken in (lambda *_: 1 / 0, lambda *_: "no number"):
        engine.listen(broken)
        assert engine.notify("") == 0
    assert reported == [ZeroDivisionError, TypeError]


def test_calls_release_the_gil_and_deprecation_is_silent(toy):
    flag = np.zeros(1, np.int32)

    def answer():
        while flag[0] != 1:
            pass
        flag[0] = 2

    threading.Thread(target=answer, daemon=True).start()
    with warnings.catch_warnings(action="error"):
        toy.wait(flag)
    assert flag[0] == 2 and "toyWait" in toy.wait.__deprecated__


def test_an_expression_asks_the_library_once(tmp_path):
    """Or else C could be told of more room than was made."""
    header = write(tmp_path / "it.h", "int pending(void); void drain(int *items, int room);")
    source = """int pending(void) { static int n; return n += 2; }
    void drain(int *items, int room) { items[0] = room; }"""
    roles = 'drain = { items = "out length(room)", room = "fixed(pending())" }'
    spec = write(header.with_suffix(".toml"), f"format = 1\n[functions]\n{roles}")
    it = generate(tmp_path, spec, "--library", compile_library(source, tmp_path / "libit.so")).it
    assert (it.drain(), it.pending()) == ((2, 0), 4)
