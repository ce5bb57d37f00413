"""The C module against the Python engine: for random calls, the same arguments, values and errors.

Values come from small pools, so that a call is often like an earlier one in all but one fact.
tests/stubs does the same for NVIDIA's functions, and tests/fake/streams.py for streams.
"""

import ctypes
import gc
import math
import random
import sys
import types

import numpy as np
import pytest

from .. import pretend
from ..support import ROOT, compile_library, generate
from ..toy import OnDevice
from .test_speedups import EDGES, outcome

pytest.importorskip("_cubind_speedups")

HERE = ROOT / "tests/executors"
ROUNDS = 4000
SHARED = np.zeros(1 << 16, "u1")  # so that some arrays overlap
ODD = [
    *(-1, 16, *EDGES, True, np.int64(3), np.float32(2), None, "1", b"1", (), 1j, 2.0, 0.1),
    *(-0.0, 3.4028235e38, 3.5e38, 1e-46, math.inf, math.nan, ctypes.c_int(4)),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("executors") / "libit.so"
    return compile_library((HERE / "it.c").read_text(), path, f"-I{HERE}")


@pytest.fixture(scope="module")
def both(library):
    """Two copies of one package: in pure Python, and with the C module."""
    found = []
    for switch in "10":
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CUBIND_PURE_PYTHON", switch)
            found.append(
                generate(library.parent, HERE / "it.toml", "--strict", "--library", library).it
            )
            found[-1].Pair()  # which loads the run time
    return found


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.setattr(pretend, "GRAD_MODE", [True])
    monkeypatch.setitem(sys.modules, "torch", pretend.torch([0, 0]))


def some_array(chance):
    shape = [chance.choice([1, 2, 4, 4]) for _ in range(chance.randrange(3))]
    dtype = np.dtype(chance.choice(["f4"] * 6 + ["f8", "u1", "c8", "i4", "?", "f2"]))
    start = 8 * chance.choice([0, 0, 1, 2, 4, *range(64, 4096, 256)])
    array = SHARED[start:].view(dtype)[: math.prod(shape)].reshape(shape)
    for axis in range(array.ndim):
        parts = [slice(2), slice(1, None), slice(0, None, 2), slice(0), slice(None, None, -1)]
        array = array[(*[slice(None)] * axis, chance.choice([slice(None)] * 10 + parts))]
    if chance.random() < 0.1:
        array = np.broadcast_to(array, (2, *array.shape))
    return array.T if chance.random() < 0.3 else array


def some_memory(chance):
    array, lazy = some_array(chance), (chance.random() < 0.05, chance.random() < 0.3)
    tensor = pretend.Tensor(array, chance.choice([0, 0, 0, 0, 1, -1]), *lazy)
    tensor.requires_grad = chance.random() < 0.1
    others = [array, array, OnDevice(array), 4096, 4100, None, b"abcd", bytearray(8), (tensor, 4)]
    return chance.choice([tensor] * 12 + others)


class Draw:
    """Each method gives a function from a package's state to an argument."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.memories = [some_memory(self.chance) for _ in range(60)]

    def of(self, *usual):
        value = self.chance.choice(usual if self.chance.random() < 0.96 else ODD)
        return value if callable(value) else lambda state: value

    def small(self):
        return self.of(0, 1, 2, 4)

    def real(self):
        return self.of(0.0, 1.0, 0.05, 0.1, 0.09999999999, 2, -3)

    def memory(self):
        return self.of(*self.memories)

    def scalar(self):
        return self.of(0, 1.0, 0.0, 0.5, 0.1, 3, 2j, 7e4, None, *self.memories[:4])

    def box(self):
        return self.of(*(lambda state, i=i: state.boxes[i] for i in (0, 0, 0, 1, 1, 2, 3)))

    def type(self):
        member = (lambda state: state.it.Type.FLOAT,) * 6
        return self.of(*member, 0, 1, 2, 3, 4, 9, lambda state: state.it.Other.OTHER)

    def pair(self):
        a = self.chance.randrange(3)
        made = (lambda state: state.it.Pair(a, 0.5),) * 6
        return self.of(*made, None, (1, 2.0), lambda state: state.freed)

    def numbers(self, count, *usual):
        items = [self.of(*usual)(None) for _ in range(count + (self.chance.random() < 0.05))]
        return self.of(items, tuple(items))


CALLS = {
    "integers": lambda draw: [*(draw.small() for _ in range(7)), draw.type()],
    "reals": lambda draw: [draw.real(), draw.small(), draw.real(), draw.real(), draw.small()],
    "many": lambda draw: [
        *(draw.of(1, -2, 3) for _ in range(7)),
        draw.real(),
        draw.small(),
        draw.of(-5),
    ],
    "text": lambda draw: [
        draw.of("a", "é", "a\0", "\udc80", None),
        draw.of(None, 8, 1 << 62),
        draw.of(None, 0, 64),
    ],
    "record": lambda draw: [draw.pair(), draw.pair()],
    "lists": lambda draw: [
        draw.numbers(n := draw.chance.randrange(3), 1, 2),
        draw.numbers(n, 0.5, 2),
        draw.of(*(getattr(e, "array", e) for e in draw.memories)),
    ],
    "matrix": lambda draw: [
        draw.box(),
        draw.type(),
        draw.of(1, 2),
        draw.of(1, 2),
        draw.scalar(),
        draw.memory(),
        draw.of(2, 4),
    ],
    "copy": lambda draw: [draw.memory(), draw.memory(), draw.of(None, None, 0, 4, 16, 17)],
    "fill": lambda draw: [draw.memory(), draw.of(None, None, 0, 1, 4, 5)],
    "work": lambda draw: [
        draw.box(),
        draw.small(),
        draw.memory(),
        draw.of(None, *draw.memories[:12]),
    ],
    "dot": lambda draw: [draw.box(), draw.type(), draw.scalar()],
    "outputs": lambda draw: [draw.small()],
    "buffers": lambda draw: [draw.of(0, 1, 4, 9), draw.small()],
    "ready": lambda draw: [draw.small()],
}


def state_of(it):
    """Its boxes are two of its own, one that is closed, and one whose address is out."""
    boxes, freed = [it.Box() for _ in range(4)], it.Pair.calloc()
    boxes[2].close(), int(boxes[3]), freed.free()
    return types.SimpleNamespace(it=it, boxes=boxes, freed=freed)


def unnamed(value):
    return (
        str(value).replace("made", "").translate(dict.fromkeys(b"0123456789"))
        if "made" in str(value)
        else value
    )


@pytest.mark.parametrize("name", CALLS)
def test_random_calls(both, library, torch, name):
    noted = (ctypes.c_char * 4096).in_dll(ctypes.CDLL(library), "noted")
    draw, states, in_c, in_python = Draw(name), [*map(state_of, both)], 0, []

    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_name == "run":
            in_python.append(frame.f_code.co_filename.endswith(f"it_{name}"))

    arguments, has_passed = [], False
    for _ in range(ROUNDS):
        drawn, seen = CALLS[name](draw), []
        if has_passed and draw.chance.random() < 0.8:  # the last call, with one or no change
            at = draw.chance.randrange(2 * len(drawn))
            drawn = [*arguments[:at], *drawn[at : at + 1], *arguments[at + 1 :]]
        arguments, pretend.GRAD_MODE[0] = drawn, draw.chance.random() < 0.7
        change = draw.chance.random() < 0.02 and (
            draw.chance.choice([0, 1, 3]),
            draw.chance.choice([0, 0, 1, 2]),
        )
        for state in states:
            if change:
                state.boxes[change[0]].set_mode(change[1])
            given, noted.value = [each(state) for each in arguments], b""
            in_python.clear()
            for each in (tensors := [each for each in given if isinstance(each, pretend.Tensor)]):
                each._version = 0
            sys.setprofile(watch)
            result = outcome(getattr(state.it, name), *given)
            sys.setprofile(None)
            seen.append((unnamed(result), noted.value, [each._version for each in tensors]))
        assert seen[0] == seen[1], given
        has_passed = bool(noted.value)
        in_c += has_passed and not any(in_python)
    assert in_c > ROUNDS // 40


def test_nothing_leaks(both, torch):
    state, draw = state_of(both[1]), Draw(1)
    calls = [(name, each(draw)) for name, each in CALLS.items() for _ in range(40)]

    def use():
        for name, arguments in calls * 3:
            outcome(getattr(state.it, name), *(each(state) for each in arguments))
        gc.collect()
        watched = *draw.memories, *state.boxes, pretend.Tensor, state.it.Pair
        counted = (each for each in watched if each is not None and type(each) is not int)
        return [*map(sys.getrefcount, counted)], sys.getallocatedblocks()

    use(), use()
    before, after = use(), use()
    assert before[0] == after[0] and after[1] - before[1] < 200


def test_a_stable_answer_is_kept_until_its_handle_changes(both):
    for it in both:
        box, asked, need = it.Box(), [], it.need
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                it, "need", lambda *given, f=need, a=asked: a.append(given[1]) or f(*given)
            )
            for n in (1, 1, 2, 1, 2):
                it.work(box, n, 4096, None)
            box.set_mode(2)
            it.work(box, 1, 4096, None)
        assert asked == [1, 2, 1]


def test_real_tensors(both, library, request):
    if not request.config.getoption("--with-torch"):
        pytest.skip("needs --with-torch")
    import torch

    from benchmarks.idle import as_cuda

    whole, noted = torch.zeros(4, 6), (ctypes.c_char * 4096).in_dll(ctypes.CDLL(library), "noted")
    views = [
        whole,
        whole.t(),
        whole[1:, ::2],
        whole[:1],
        whole[0, 0],
        whole[:0],
        whole.expand(2, 4, 6),
    ]
    views += [whole.to(e) for e in (torch.bfloat16, torch.bool, torch.float8_e4m3fn, torch.cfloat)]
    lazy = [views[-1].conj(), views[-1].conj().imag, whole.to_sparse(), torch.zeros(3)]
    lazy[-1].untyped_storage().resize_(0)
    narrow = [
        torch.empty(24, dtype=each) for each in (torch.int8, torch.int4, torch.uint8, torch.uint2)
    ]
    for tensor in (*views, *map(as_cuda, views), *narrow, *lazy, torch.nn.Parameter(whole)) * 2:
        seen = []
        for it in both:
            noted.value = b""
            found = outcome(it.copy, 4096, tensor), outcome(it.lists, [1], None, tensor)
            seen.append((found, noted.value))
        assert seen[0] == seen[1]
        assert not (any(tensor is each for each in lazy) and noted.value)
