"""PyTorch's tensors are read in a way of their own, and checked anew at each call.

The tensors here are fakes; with `--with-torch`, they are real ones that claim to be on a device.
"""

import math
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from .. import pretend
from .. import toy as fixture
from ..support import bind, compile_library, generate, python, write


class Tensor:
    __array__, requires_grad, _version = None, False, 0

    def __init__(self, array, is_cuda=True):
        self.array, self.is_cuda, self.nbytes, self.shape = (
            array,
            is_cuda,
            array.nbytes,
            array.shape,
        )
        self.dtype = sys.intern(f"torch.{array.dtype}")
        self.data_ptr, self.element_size = lambda: array.ctypes.data, lambda: array.itemsize
        self.is_contiguous = lambda: array.flags.c_contiguous
        self.stride = lambda: [step // array.itemsize for step in array.strides]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return fixture.bind(tmp_path_factory.mktemp("toy"))


def real_tensor(array, is_cuda=True):
    import torch

    from benchmarks.idle import as_cuda

    made = as_cuda(torch.from_numpy(array)) if is_cuda else torch.from_numpy(array)
    made.array = array
    return made


@pytest.fixture
def tensor(request, monkeypatch):
    if request.config.getoption("--with-torch"):
        return real_tensor
    monkeypatch.setitem(sys.modules, "torch", torch := pretend.torch([0]))
    torch.Tensor = Tensor
    return Tensor


@pytest.fixture
def ones(tensor):
    return lambda length, dtype="float32": tensor(np.ones(length, dtype))


@pytest.fixture
def shape(toy, ones):
    """Of four floats, and used with tensors already."""
    shape = toy.Shape(toy.Type.FLOAT, [4])
    for _ in range(2):
        toy.scale(1.0, shape, ones(4), ones(1))
    return shape


def test_the_usual_call(toy, shape, ones):
    x = ones(4)
    assert toy.scale(0.5, shape, x, ones(3)) == 12 and x.array.tolist() == [0.5] * 4


@pytest.mark.parametrize(
    "name, value, error, message",
    [
        ("x", (np.ones(4, "int32"),), ValueError, "x has int32 elements"),
        ("x", (np.ones(3, "float32"),), ValueError, "x has 12 bytes"),
        ("x", (as_strided(np.ones(1, "float32"), [4], [0]),), ValueError, "x has 4 bytes"),
        ("x", (np.ones(4, "float32"), False), TypeError, "x must be device memory"),
        ("workspace", (np.ones(4)[::2],), ValueError, "workspace is not contiguous"),
        ("workspace", (np.ones(4), False), TypeError, "workspace must be device memory"),
        ("alpha", 1e39, OverflowError, "alpha does not fit"),
        ("alpha", -1e39, OverflowError, "alpha does not fit"),
        ("alpha", "1", TypeError, "alpha must be a number"),
        ("x_shape", None, TypeError, "x_shape must be a Shape"),
    ],
)
def test_wrong_arguments(toy, shape, tensor, ones, name, value, error, message):
    value = tensor(*value) if isinstance(value, tuple) else value
    for _ in range(2):
        with pytest.raises(error, match=f"^{message}"):
            toy.scale(**{"alpha": 1.0, "x_shape": shape, "x": ones(4), name: value})


@pytest.mark.parametrize("alpha", [-0.0, 3e38, math.inf, math.nan, 2, np.float64(0.1)])
def test_unusual_scales(toy, shape, ones, alpha):
    toy.scale(alpha, shape, x := ones(4))
    assert x.array.tobytes() == np.full(4, alpha, "float32").tobytes()


def test_a_tensor_that_changes(toy, shape, ones):
    toy.scale(1.0, shape, x := ones(4))
    if isinstance(x, Tensor):
        x.__init__(x.array[:2])
    else:
        x.data = ones(2)
    with pytest.raises(ValueError, match="x has 8 bytes"):
        toy.scale(1.0, shape, x)


def test_a_descriptor_that_changes(toy, shape, ones):
    shape.set_nd(toy.Type.DOUBLE, [2])
    with pytest.raises(ValueError, match="float32 elements"):
        toy.scale(1.0, shape, ones(4))
    for _ in range(2):
        toy.scale(0.1, shape, x := ones(2, "float64"))
        assert x.array.tolist() == [0.1] * 2
    toy.raw.toySetShape2dDescriptor(shape, 1, 2, 2)
    with pytest.raises(ValueError, match="but 32"):
        toy.scale(1.0, shape, x)
    shape.close()
    with pytest.raises(ValueError, match="x_shape is a closed Shape"):
        toy.scale(1.0, shape, x)


def test_a_function_called_type_hides_no_builtin(tmp_path):
    header = "int type(int n); int next(int n);"
    it = bind(tmp_path, header, "int type(int n) { return n; } int next(int n) { return n + 1; }")
    assert (it.type(1), it.next(1)) == (1, 2)


_COMPILED = """
import sys, warnings
warnings.simplefilter("error")
{imports}
from torch._dynamo.utils import counters

def step(x):
    y = x + 1
    it.twice(y, 4)
    return y * 3

graphs = []
compiled = torch.compile(step, backend=lambda graph, _: graphs.append(graph) or graph)
print([compiled(torch.full([4], n)).tolist()[0] for n in (1.0, 2.0, 3.0)], len(graphs))
print(sum(counters["graph_break"].values()) <= 2)
"""


@pytest.mark.parametrize("imports", ["import torch._dynamo, {}", "import {}, torch"])
def test_a_call_is_one_step_under_torch_compile(tmp_path, request, imports):
    if not request.config.getoption("--with-torch"):
        pytest.skip("needs --with-torch")
    source = "void twice(float *x, int n) { while (n--) x[n] *= 2; }"
    write(tmp_path / "it.h", "void twice(float *x, int n);")
    spec = write(tmp_path / "it.toml", 'format = 1\nfunctions.twice.x = "memory holds(n)"')
    it = generate(tmp_path, spec, "--library", compile_library(source, tmp_path / "libit.so")).it
    done = python(_COMPILED.format(imports=imports.format(f"{it.__name__} as it")), cwd=tmp_path)
    assert done.stdout == "[12.0, 18.0, 24.0] 2\nTrue\n", done.stderr


@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_tensors_are_taken_apart(request):
    if not request.config.getoption("--with-torch"):
        pytest.skip("needs --with-torch")
    import torch

    from cubind.cusparse._cusparse_matrices import parts_of

    dense = torch.tensor([[0.0, 1, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0], [0, 0, 3, 0]])[:, :4]

    def told(matrix):
        parts = parts_of(matrix)
        assert parts.values.data_ptr() == matrix.values().data_ptr()
        return parts.format, *(each.tolist() for each in parts[3:6]), *parts[6:]

    plain = 3, 1, (1, 1), True
    assert told(dense.to_sparse()) == ("coo", [0, 1, 3], [1, 0, 2], [1, 2, 3], *plain)
    assert told(dense.to_sparse_csr()) == ("csr", [0, 1, 2, 2, 3], [1, 0, 2], [1, 2, 3], *plain)
    assert told(dense.to_sparse_csc()) == ("csc", [0, 1, 2, 3, 3], [1, 0, 3], [2, 1, 3], *plain)
    assert told(torch.stack([dense, dense]).to_sparse_csr())[4:6] == (3, 2)
    blocks = "bsr", [0, 1, 2], [0, 1]
    assert told(dense.to_sparse_bsr((2, 2))) == (
        *blocks,
        [0, 1, 2, 0, 0, 0, 3, 0],
        2,
        1,
        (2, 2),
        True,
    )
    by_columns = dense.T.contiguous().to_sparse_bsc((2, 2)).transpose(0, 1)
    assert told(by_columns) == (*blocks, [0, 2, 1, 0, 0, 3, 0, 0], 2, 1, (2, 2), False)
    for matrix, message in (
        (dense, "not strided; use to_sparse_csr"),
        (dense.to_sparse() + dense.to_sparse().t(), r"give matrix.coalesce\(\)"),
        (dense.to_sparse(1), "two sparse dimensions"),
        (dense[0].to_sparse(), "two sparse dimensions"),
    ):
        with pytest.raises(ValueError, match=message):
            parts_of(matrix)
