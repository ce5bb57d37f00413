import copy
import gc
import io
import operator
import random
import subprocess
import weakref

import numpy as np
import pytest

import cubind
from cubind import cublas, cublaslt, cutlass
from cubind.cutlass import Coord4, MatrixTransform, Tensor4DCoord, TensorNHWC, TensorRefF32NHWC

from ..support import ROOT
from ..toy import OnDevice

CLASSES = [cls for name in cutlass.__all__ if hasattr(cls := getattr(cutlass, name), "SIZEOF")]
COORDS = {Tensor4DCoord: 4, cutlass.Tensor5DCoord: 5, cutlass.MatrixCoord: 2, cutlass.GemmCoord: 3}
OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv"}
EXTENT = Tensor4DCoord(2, 3, 4, 5)


def run_cxx(body, tmp_path):
    source = f'#include <cstdio>\n#include "{ROOT}/headers/cutlass.hpp"\nint main() {{ {body} }}'
    flags = [
        "-std=c++17",
        "-w",
        "-fno-access-control",
        *(f"-I{each}" for each in cutlass.include_dirs()),
    ]
    subprocess.run(
        ["g++", *flags, "-xc++", "-", "-o", tmp_path / "a"], input=source, text=True, check=True
    )
    return list(map(int, subprocess.check_output([tmp_path / "a"]).split()))


def show(expression):
    return f'printf("%ld ", long({expression}));'


def test_layouts_match_gxx(tmp_path):
    body, ours = "", []
    for cls in CLASSES:
        facts = {"sizeof(T)": cls.SIZEOF, "alignof(T)": cls.ALIGNOF}
        for name, field in cls._cubind_fields.items():
            facts |= {
                f"__builtin_offsetof(T, {name})": field.offset,
                f"sizeof(T::{name})": field.size,
            }
        body += f"{{ using T = {cls._cubind_c_name}; {''.join(map(show, facts))} }}"
        ours += facts.values()
    assert run_cxx(body, tmp_path) == ours and len(CLASSES) == 29


def test_operators_and_layouts_match_a_cxx_program(tmp_path):
    pick, body, ours = random.Random(6), "", []

    def make(cls, low, high):
        values = [
            pick.choice([n for n in (pick.randint(low, high), high) if n])
            for _ in range(COORDS[cls])
        ]
        return cls(*values), f"{cls._cubind_c_name}({str(values)[1:-1]})"

    for cls, rank in COORDS.items():
        for symbol, name in [*OPERATORS.items()] * 8:
            (a, left), (b, right) = make(cls, -999, 999), make(cls, -9, 9)
            body += f"{{ auto a = {left}, b = {right}, c = a {symbol} b;"
            body += show("a < b") + show("a.dot(b)") + f"a {symbol}= b;"
            body += "".join(show(f"{each}[{i}]") for each in "ca" for i in range(rank)) + "}"
            ours += [a < b, a.dot(b), *getattr(operator, name)(a, b)]
            assert getattr(operator, f"i{name}")(a, b) is a
            ours += a
    for layout in (TensorNHWC, cutlass.TensorNCHW, cutlass.RowMajor, cutlass.ColumnMajor) * 8:
        (extent, whole), (at, place) = make(layout.TensorCoord, 9, 30), make(
            layout.TensorCoord, 1, 8
        )
        body += f"{{ auto l = {layout._cubind_c_name}::packed({whole});"
        body += show(f"l({place})") + show(f"l.capacity({whole})") + "}"
        ours += [layout.packed(extent)(at), layout.packed(extent).capacity(extent)]
    assert run_cxx(body, tmp_path) == ours


def test_tensor_4d_coord():
    c = Tensor4DCoord(1, 2, w=3, c=4)
    assert (c.n, c.h, c.w, c.c) == tuple(c) == (1, 2, 3, 4) and isinstance(c, Coord4)
    assert (c.kN, c.kH, c.kW, c.kC, c.kRank, len(c)) == (0, 1, 2, 3, 4, 4)
    c.h, c[-1] = 20, -7
    assert (
        c[1:] == [20, 3, -7]
        and (c / (1, 1, 1, 2)).c == -3
        and list(2 * c) == list(c * 2) == [2, 40, 6, -14]
    )
    assert list(Tensor4DCoord()) == [0] * 4 and not Tensor4DCoord() and c
    assert Tensor4DCoord(Coord4([1, 20, 3, -7])) == copy.copy(c) == c != EXTENT and c != "c"
    assert list(Coord4(5)) == [5] * 4 and list(Tensor4DCoord(c).clamp(EXTENT)) == [1, 3, 3, 0]
    same = c
    c /= 2
    assert c is same and (c.h, c.c) == (10, -3)
    assert type(cutlass.make_coord(1, 2, 3)) is cutlass.Coord3


@pytest.mark.parametrize(
    "action, error",
    [
        (lambda c: operator.itruediv(c, Tensor4DCoord(2, 2, 0, 2)), ZeroDivisionError),
        (lambda c: operator.itruediv(c, Tensor4DCoord(2, 2, 2, -1)), OverflowError),
        (lambda c: operator.imul(c, c), OverflowError),
        (lambda c: c - EXTENT, OverflowError),
        (lambda c: setattr(c, "n", 1 << 31), OverflowError),
        (lambda c: Tensor4DCoord(1 << 31, 0, 0, 0), OverflowError),
        (lambda c: c[4], IndexError),
        (lambda c: c.at(4), IndexError),
        (lambda c: c.at(-1), IndexError),
        (lambda c: c.at(1 << 20), IndexError),
        (lambda c: c + cutlass.GemmCoord(), TypeError),
        (lambda c: Tensor4DCoord(1.5, 2, 3, 4), TypeError),
        (lambda c: TensorNHWC().inverse(5), ZeroDivisionError),
        (lambda c: TensorNHWC(1, 1, 1).capacity(EXTENT), cubind.Error),
    ],
)
def test_failures_raise_and_change_nothing(action, error):
    c = Tensor4DCoord(8, 8, 8, -(1 << 31))
    with pytest.raises(error):
        action(c)
    assert list(c) == [8, 8, 8, -(1 << 31)]


def test_a_ref_keeps_its_array_alive_and_never_reads_the_device():
    array = OnDevice(np.zeros((2, 3, 4, 5), np.float32))
    ref, alive, address = (
        TensorRefF32NHWC(array, TensorNHWC.packed(EXTENT)),
        weakref.ref(array),
        array.array.ctypes.data,
    )
    moved = ref + (1, 0, 0, 1)
    assert (ref.data(), moved.data(), list(ref.stride)) == (address, address + 244, [5, 20, 60])
    for each in (ref, TensorRefF32NHWC(), TensorRefF32NHWC(256, ref.layout)):
        with pytest.raises(ValueError, match="not in a host array"):
            each.at((0, 0, 0, 0))
        with pytest.raises(ValueError, match="not in a host array"):
            each[0, 0, 0, 0] = 1
    with pytest.raises(TypeError, match="no overload"):
        cutlass.TensorRefF64NHWC(array, ref.layout)
    del array, ref, each
    gc.collect()
    assert alive() is not None
    moved.reset()
    assert alive() is None and not moved.good()


def test_a_ref_over_a_host_array_is_bounds_checked():
    array = np.arange(6.0).reshape(2, 3)
    ref = cutlass.TensorRefF64RowMajor(array, 3)
    ref[0, 1] = -1
    assert (ref.at((1, 2)), array[0, 1]) == (5, -1)
    with pytest.raises(IndexError):
        ref[2, 0]
    ref.stride[0] = 2
    assert ref.layout == cutlass.RowMajor(2)


@pytest.mark.parametrize("first", ["32", "64"])
@pytest.mark.parametrize("second", ["32", "64"])
def test_zip_tensor_ref(first, second):
    arrays = [OnDevice(np.zeros(1, f"float{bits}")) for bits in (first, second)]
    refs = [
        getattr(cutlass, f"TensorRefF{bits}NHWC")(each, (1, 2, 3))
        for bits, each in zip((first, second), arrays, strict=True)
    ]
    pair, alive = cutlass.make_zip_tensor_ref(*refs), list(map(weakref.ref, arrays))
    assert type(pair).__name__ == f"ZipTensorRefF{first}NHWCF{second}NHWC" and pair == type(pair)(
        *refs
    )
    assert (pair.First, pair.Second) == tuple(map(type, refs)) and [pair.first, pair.second] == refs
    assert not type(pair)().second.good()
    del arrays, refs
    gc.collect()
    assert all(each() for each in alive)


def test_matrix_transform():
    Kind = MatrixTransform.kind_t
    assert MatrixTransform().kind is Kind.Invalid and int(MatrixTransform()) == -1
    assert Kind.ConjugateTranspose is Kind.ConjugateTranpose is MatrixTransform.ConjugateTranpose
    for kind in Kind:
        transform, text = MatrixTransform(kind), io.StringIO()
        transform.print(text)
        assert str(transform) == transform.to_string() == text.getvalue() == kind.name
        assert transform == kind and copy.copy(transform).to_string() == kind.name
    assert MatrixTransform.kind.offset == 8 and isinstance(transform, cutlass.Printable)


def test_a_record_without_its_vtable_is_refused():
    for unmade in (MatrixTransform.array(1)[0], MatrixTransform.from_buffer_copy(b"\x41" * 16)):
        for use in (str, int, MatrixTransform):
            with pytest.raises(ValueError, match="was not constructed"):
                use(unmade)
        assert str(unmade.set(MatrixTransform(0))) == "NonTranspose"


def test_cublas_takes_a_transform_as_an_operation():
    op = cublaslt.MatmulDesc(cublas.ComputeType.COMPUTE_32F, cublas.DataType.R_32F)
    op.set_attribute(
        cublaslt.MatmulDescAttributes.TRANSA, MatrixTransform(MatrixTransform.Transpose)
    )
    assert op.get_attribute(cublaslt.MatmulDescAttributes.TRANSA) is cublas.Operation.T
    with pytest.raises(TypeError):
        cublas.get_status_name(MatrixTransform(0))


@pytest.mark.parametrize("cls, dtype", [(cutlass.ComplexF32, "c8"), (cutlass.ComplexF64, "c16")])
def test_complex_numbers(cls, dtype):
    a, b = cls(3, 4), cls(1 - 2j)
    assert bytes(a) == np.array(3 + 4j, dtype).tobytes() and (b.real, b.imag) == (1, -2)
    for name in OPERATORS.values():
        work = getattr(operator, name)
        assert complex(work(a, b)) == pytest.approx(work(3 + 4j, 1 - 2j))
    (several := cls.array(2))[:] = 2j, 5
    assert a * 1j == -4 + 3j and list(map(complex, several)) == [2j, 5]
    assert cls(np.complex64(1 + 2j)) == 1 + 2j and 1j - a == -3 - 3j
    with pytest.raises(TypeError, match="unsupported operand"):
        a * None
