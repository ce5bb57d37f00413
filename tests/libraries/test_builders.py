"""What GraphBuilder and cuBLASLt's descriptors do before they need a GPU."""

import gc
import weakref
from functools import partial

import numpy as np
import pytest

from cubind import cublaslt, cudnn
from cubind._support.checksummed import read_json, write_json
from cubind._support.cuda.plans.expected import Expected
from cubind.cudnn._cudnn_attention import Attention
from cubind.cudnn._cudnn_engines import Choice
from cubind.cudnn._cudnn_lowering import Lowering
from cubind.cudnn._cudnn_pattern import Pattern
from cubind.cudnn._cudnn_program import Program
from cubind.cudnn._cudnn_schedule import ways
from cubind.cudnn._cudnn_steps import ByValue

from .test_cuda_12 import F32, OnDevice


def halves(*shape):
    return np.zeros(shape, "f2")


def lowered(compute, inputs, outputs):
    """The whole graph as one engine would get it."""
    graph = cudnn.GraphBuilder()
    results = compute(graph, *graph.inputs(*inputs))
    for tensor, array in zip(
        results if type(results) is tuple else [results], outputs, strict=False
    ):
        graph.output(tensor, array)
    next(ways(graph._recording, tf32=False))
    recording = graph._recording.simplified()
    if isinstance(first := recording.operations[0], Attention):
        stored = {name: each for name, each in first.attributes.items() if each._slot is not None}
        recording = Pattern(first, stored).recording
    made = Lowering(recording, (program := Program([], Choice())).reserve)
    made.scratch_size = program.scratch_size
    return made


def test_shapes_are_inferred():
    graph = cudnn.GraphBuilder()
    x, w, row, cube = graph.inputs(
        halves(2, 6, 9, 9), halves(4, 3, 3, 3), halves(9), halves(5, 7, 9)
    )
    assert graph.convolution(x, w, stride=(2, 1), padding=1, dilation=2).shape == (2, 4, 4, 7)
    assert (1 - row * x).shape == (2, 6, 9, 9) and x.sum((0, -1)).shape == (1, 6, 9, 1)
    assert (cube @ cube.mT).shape == (5, 7, 7)
    assert [each.shape for each in graph.layer_norm(cube, row)] == [(5, 7, 9), *[(5, 7, 1)] * 2]


def test_attention_is_the_pattern_that_cudnn_knows():
    q, k, stats = halves(2, 4, 64, 32), halves(2, 2, 128, 32), np.zeros((2, 4, 64), "f4")
    forward = lowered(lambda g, *t: g.attention(*t, causal=True), [q, k, k], [q])
    assert (len(forward.operations), forward.scratch_size) == (14, 0)
    assert forward.operations[0].bdesc.strides == (8192, 4096, 1, 32)
    inputs = [q, q, k, k, q, stats]
    backward = lowered(lambda g, *t: g.attention_backward(*t, causal=True), inputs, [q, k, k])
    assert (len(backward.operations), backward.scratch_size) == (24, 4 * 512 * 33)


def test_cudnn_sees_rows_and_columns():
    x = halves(5, 3, 8).transpose(2, 0, 1)
    added = lowered(lambda g, x, b: x + b, [x, halves(8, 1, 1)], [x]).operations[0]
    assert (added.xdesc.dimensions, added.bdesc.dimensions) == ((15, 8, 1, 1), (1, 8, 1, 1))
    (norm,) = lowered(
        lambda g, *t: g.rms_norm(*t), [x := halves(5, 3, 8), halves(8)], [x]
    ).operations
    assert (norm.xdesc.dimensions, norm.inv_variance_desc.dimensions) == (
        (15, 8, 1, 1),
        (15, 1, 1, 1),
    )


Q, CUBE = halves(1, 4, 16, 8), halves(2, 3, 8)


@pytest.mark.parametrize(
    "error, text, compute, inputs",
    [
        (ValueError, "do not broadcast", lambda g, x, y: x + y, [CUBE, halves(3)]),
        (ValueError, "no product", lambda g, x: x @ x, [CUBE]),
        (ValueError, "only a product", lambda g, x: x.astype("bfloat16") - x, [CUBE]),
        (ValueError, "no axis 3", lambda g, x: x.sum(3), [CUBE]),
        (ValueError, "must have shape", lambda g, x: x.sum(0), [CUBE]),
        (ValueError, "neither used", lambda g, x: (x.exp(), x + 1)[1], [CUBE]),
        (ValueError, "another graph", lambda g, x: x + cudnn.GraphBuilder().input(CUBE), [CUBE]),
        (ValueError, "rows and columns", lambda g, x, y: x + y, [CUBE, halves(3, 1)]),
        (ValueError, "not the end of", lambda g, *t: g.layer_norm(*t), [CUBE, halves(3)]),
        (ValueError, "contiguous", lambda g, *t: g.rms_norm(*t), [CUBE, halves(16)[::2]]),
        (ValueError, "no convolution", lambda g, x: g.convolution(x, x.mT), [CUBE]),
        (ValueError, "along an empty axis", lambda g, x: x.max(0), [halves(0, 2)]),
        (TypeError, "take integers and booleans", lambda g, x: ~x, [CUBE]),
        (TypeError, "take integers and booleans", lambda g, x: (x > 0) & x, [CUBE]),
        (TypeError, "booleans have no minus", lambda g, x: -(x > 0), [CUBE]),
        (OverflowError, "300", lambda g, x: x + 300, [CUBE.astype("i1")]),
        (ValueError, "product of integers", lambda g, x: x.reduce(1), [CUBE.astype("i4")]),
        (ValueError, "needs a seed", lambda g, q: g.attention(q, q, q, dropout=0.1), [Q]),
        (ValueError, "needs causal", lambda g, q: g.attention(q, q, q, window=4), [Q]),
        (ValueError, "go together", lambda g, q, k: g.attention(q, k, k), [Q, Q[:, :3]]),
        (ValueError, "must be float16", lambda g, q: g.attention(q, q, q), [Q.astype("f4")]),
        (ValueError, "must be dense", lambda g, x, y: x + y, [CUBE, halves(16)[::2]]),
        (
            ValueError,
            "contiguous",
            lambda g, x, y, z: x @ y + z,
            [CUBE, halves(8, 8), halves(16)[::2]],
        ),
        (
            ValueError,
            "cannot broadcast",
            lambda g, x, y, z: x @ y + z,
            [CUBE[0], halves(8, 8), CUBE],
        ),
        (
            ValueError,
            "expanded",
            lambda g, x, y: x @ y,
            [CUBE, np.broadcast_to(CUBE[0, 0], (8, 8))],
        ),
        (
            ValueError,
            "use `astype`",
            lambda g, x, y: (x * 0.1) @ y,
            [CUBE.astype("i1"), halves(8, 8)],
        ),
        (
            ValueError,
            "each pixel",
            lambda g, x, w, b: g.convolution(x, w) + b,
            [CUBE, halves(3, 3, 1), halves(2, 3, 1)],
        ),
        (
            ValueError,
            "bias has float32",
            lambda g, *t: g.layer_norm(*t),
            [CUBE, halves(8), np.zeros(8, "f4")],
        ),
        (
            ValueError,
            "multiples of 8",
            lambda g, q: g.attention(q, q, q),
            [halves(1, 4, 16, 12)[..., :8]],
        ),
        (ValueError, "positive number", lambda g, q: g.attention(q, q, q, scale=-1), [Q]),
        (TypeError, "casual", lambda g, q: g.attention(q, q, q, casual=True), [Q]),
        (TypeError, "as `input` gives", lambda g, x: x + CUBE, [CUBE]),
        (TypeError, "no value yet", lambda g, x: x if x > 0 else -x, [CUBE]),
    ],
)
def test_mistakes(error, text, compute, inputs):
    with pytest.raises(error, match=text):
        lowered(compute, inputs, [CUBE])


@pytest.mark.parametrize(
    "option",
    [
        *({name: "no"} for name in ("causal", "scale", "window", "dropout", "seed", "offset")),
        *({"causal": None}, {"causal": 2}, {"scale": True}, {"window": True}, {"window": 2.0}),
        *({"seed": True}, {"seed": 1.5}, {"bias": 1.0}, {"deterministic": "no"}),
        {"bias_gradient": "no"},
    ],
    ids=str,
)
def test_an_option_of_attention_has_its_type(option):
    graph = cudnn.GraphBuilder()
    q, stats = graph.inputs(Q, np.zeros(Q.shape[:3], "f4"))
    with pytest.raises(TypeError, match=f"^{min(option)} must be"):
        graph.attention_backward(q, q, q, q, q, stats, **option)


def test_other_options_have_their_types():
    graph, a = cudnn.GraphBuilder(), halves(4, 4)
    x, row = graph.inputs(CUBE, halves(8))
    graph.output(x + 1, CUBE)
    for function, option in (
        (graph.build, {"tf32": "no"}),
        (graph.build, {"max_workspace_size": 1e9}),
        (graph.build, {"modes": ["A"]}),
        (partial(graph.rms_norm, x, row), {"epsilon": "0.1"}),
        (partial(graph.convolution, x, x), {"padding": "same"}),
        (partial(cublaslt.MatmulPlan, a, a, a), {"fast_accum": "no"}),
        (partial(cublaslt.MatmulPlan, a, a, a), {"epilogue": ""}),
    ):
        with pytest.raises(TypeError, match=f"^{min(option)} must be"):
            function(**option)


def test_an_output_must_not_overlap_itself():
    with pytest.raises(ValueError, match="overlap"):
        lowered(lambda g, x: x + 1, [CUBE], [np.broadcast_to(halves(8), CUBE.shape)])


def test_a_damaged_plan_is_refused(tmp_path):
    write_json(path := tmp_path / "plan", "x 1", {"shape": [8]})
    whole = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"))
    assert read_json(path, "x 1") == {"shape": [8]}
    for data in (b"", whole[:-9], whole.replace(b"[8]", b"[9]"), b"[" * 10**6, b"\xff\0"):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="damaged"):
            read_json(path, "x 1")
    path.write_bytes(whole)
    with pytest.raises(ValueError, match="is no cubind.cudnn.GraphPlan"):
        cudnn.GraphPlan.load(path)


def test_attributes_are_arguments_and_properties():
    layout = cublaslt.MatrixLayout(F32, 4, 3, 4, batch_count=3, strided_batch_offset=12)
    layout.ld = 5
    assert (layout.type, layout.ld, layout.batch_count, layout._describe()[1]) == (F32, 5, 3, 152)
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, F32, transa=cublaslt.Operation.T)
    op.epilogue, op.bias_pointer = cublaslt.Epilogue.RELU, (bias := OnDevice(4))
    assert op.get_attribute(cublaslt.MatmulDescAttributes.EPILOGUE) is cublaslt.Epilogue.RELU
    assert (op.transa, op.bias_pointer) == (cublaslt.Operation.T, 4096)
    kept, bias = weakref.ref(bias), None
    assert kept()
    op.bias_pointer = None
    gc.collect()
    assert not kept() and not op.bias_pointer
    with pytest.raises(TypeError):
        op.epilogue = cublaslt.Operation.T
    with pytest.raises(OverflowError) as caught:
        cublaslt.MatmulPreference(max_workspace_bytes=-1)
    assert caught.value.__notes__ == ["in the argument max_workspace_bytes"]


def test_layouts_of_arrays():
    whole = np.zeros((2, 3, 5, 8), "f4")
    for array, expected in (
        (whole[0, 0], (5, 8, 8, "ROW", 1, 0)),
        (whole[0, :, :, :6].mT, (6, 5, 8, "COL", 3, 40)),
        (whole, (5, 8, 8, "ROW", 6, 40)),
    ):
        it = cublaslt.MatrixLayout.from_array(array)
        found = it.rows, it.cols, it.ld, it.order.name, it.batch_count, it.strided_batch_offset
        assert found == expected
    for text, array in (("neither", whole[..., ::2]), ("no one stride", whole[:, :2])):
        with pytest.raises(ValueError, match=text):
            cublaslt.MatrixLayout.from_array(array)


@pytest.mark.parametrize(
    "text, changed",
    [
        ("cannot be", {"b": halves(5, 2)}),
        ("must have the batch", {"a": halves(2, 3, 4)}),
        (r"of shape \(2,\)", {"bias": halves(3)}),
        ("order of out", {"c": halves(2, 3).T}),
        ("GELU_AUX needs aux", {"epilogue": cublaslt.Epilogue.GELU_AUX}),
        ("float32 is expected", {"a_scale": halves(1)}),
    ],
)
def test_a_product_that_makes_no_sense(text, changed):
    with pytest.raises(ValueError, match=text):
        cublaslt.MatmulPlan(**{"a": halves(3, 4), "b": halves(4, 2), "out": halves(3, 2)} | changed)


def test_a_plans_repr_shows_its_arrays():
    plan = object.__new__(cudnn.GraphPlan)  # a real one needs a GPU
    plan._slots = [Expected("x", "float16", (8, 16), (16, 1), 16, False), ByValue("a", "float32")]
    assert repr(plan) == "<cubind.cudnn.GraphPlan x: float16[8, 16], a: float32>"
