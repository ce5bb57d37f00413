import gc
import weakref

import pytest

from cubind import cudnn

from .support import close, randn, require_gpu, scratch

torch = require_gpu("torch")
F = torch.nn.functional
describe = cudnn.TensorDescriptor.from_array
FLOAT, NO_NAN = cudnn.DataType.FLOAT, cudnn.NanPropagation.NOT_PROPAGATE_NAN

REDUCTIONS = {
    "ADD": lambda x: x.sum(2),
    "MUL": lambda x: x.prod(2),
    "MIN": lambda x: x.amin(2),
    "MAX": lambda x: x.amax(2),
    "AMAX": lambda x: x.abs().amax(2),
    "AVG": lambda x: x.mean(2),
    "NORM1": lambda x: x.abs().sum(2),
    "NORM2": lambda x: x.norm(dim=2),
    "MUL_NO_ZEROS": lambda x: x.masked_fill(x == 0, 1).prod(2),
}


def reduce(handle, op, x, y, indices=None):
    xd, yd = describe(x), describe(y)
    workspace = scratch(handle.get_reduction_workspace_size(op, xd, yd))
    if indices is not None:
        assert handle.get_reduction_indices_size(op, xd, yd) == indices.nbytes
    handle.reduce_tensor(op, indices, workspace, 1.0, xd, x, 0.0, yd, y)


@pytest.mark.parametrize(
    "dtype, tolerance", [("float32", 1e-5), ("float64", 1e-12), ("float16", 4e-3)]
)
@pytest.mark.parametrize("name", [op.name for op in cudnn.ReduceTensorOp])
def test_reductions(handle, name, dtype, tolerance):
    x = randn(3, 4, 7, 5, dtype=getattr(torch, dtype))
    x[0, 0, 0, 0] = 0
    y, indices = x.new_empty(3, 4, 1, 5), None
    arguments = [cudnn.ReduceTensorOp[name], cudnn.DataType.DOUBLE if dtype == "float64" else FLOAT]
    if name in ("MIN", "MAX"):
        indices = torch.empty(3, 4, 5, dtype=torch.int32, device="cuda")
        arguments += [NO_NAN, cudnn.ReduceTensorIndices.FLATTENED_INDICES]
    reduce(handle, cudnn.Reduction(*arguments), x, y, indices)
    close(y[:, :, 0], REDUCTIONS[name](x.double()), tolerance)
    if indices is not None:
        assert torch.equal(indices.long(), x.argmin(2) if name == "MIN" else x.argmax(2))


@pytest.mark.parametrize("rank", range(1, 9))
def test_any_rank_and_strides(handle, rank):
    x = randn(*[3] * (rank - 1), 8)[..., ::2].transpose(0, -1)
    y = x.new_empty(1, *x.shape[1:])
    reduce(handle, cudnn.Reduction(cudnn.ReduceTensorOp.ADD, FLOAT), x, y)
    close(y, x.sum(0, keepdim=True))


@pytest.mark.parametrize("shape", [(6,), (2, 6), (2, 6, 3)])
def test_low_ranks_suit_other_routines(handle, shape):
    x = randn(*shape)
    y, xd = torch.empty_like(x), describe(x, rank=4)
    handle.activation_forward(
        cudnn.ActivationDescriptor(cudnn.ActivationMode.RELU), 1, xd, x, 0, xd, y
    )
    handle.add_tensor(1, xd, x, 1, xd, y)
    close(y, x.relu() + x)
    handle.softmax_forward(
        cudnn.SoftmaxAlgorithm.ACCURATE, cudnn.SoftmaxMode.CHANNEL, 1, xd, x, 0, xd, y
    )
    close(y, x.softmax(1) if x.ndim > 1 else torch.ones_like(x))


def test_buffers_are_checked_before_the_call(handle):
    x = randn(2, 3, 4, 5)
    xd = describe(x)
    with pytest.raises(ValueError, match="y has float64 elements"):
        handle.scale_tensor(xd, x.double(), 2.0)
    with pytest.raises(ValueError, match="y has 240 bytes, but 480"):
        handle.scale_tensor(xd, x[:1], 2.0)
    with pytest.raises(TypeError, match="must be device memory"):
        handle.scale_tensor(xd, x.cpu(), 2.0)
    xd.set_4d(cudnn.TensorFormat.NCHW, FLOAT, 4, 3, 4, 5)
    with pytest.raises(ValueError, match="but 960"):
        handle.scale_tensor(xd, x, 2.0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8])
def test_set_takes_a_value_of_the_right_type(handle, dtype):
    y = torch.zeros(1, 2, 3, 4, dtype=dtype, device="cuda")
    handle.set_tensor(describe(y), y, 7)
    assert y.unique().tolist() == [7]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_set_scale_and_add(handle, dtype):
    y, bias = randn(2, 3, 4, 5, dtype=dtype), randn(1, 3, 1, 1, dtype=dtype)
    handle.set_tensor(describe(y), y, 1.5)
    handle.scale_tensor(describe(y), y, 2)
    handle.add_tensor(2.0, describe(bias), bias, 1.0, describe(y), y)
    close(y, (3 + 2 * bias).expand_as(y), 1e-2)


@pytest.mark.parametrize(
    "name, reference",
    [("ADD", torch.add), ("MUL", torch.mul), ("MIN", torch.minimum), ("MAX", torch.maximum)],
)
def test_op_tensor(handle, name, reference):
    a, b = randn(2, 3, 4, 5), randn(1, 3, 1, 5)
    c = torch.empty_like(a)
    op = cudnn.OpTensorDescriptor(cudnn.OpTensorOp[name], FLOAT)
    handle.op_tensor(op, 2.0, describe(a), a, 3.0, describe(b), b, 0.0, describe(c), c)
    close(c, reference(2 * a, 3 * b))


def test_transform(handle):
    x = randn(2, 3, 4, 5)
    y = torch.empty_like(x, memory_format=torch.channels_last)
    handle.transform_tensor(1.0, describe(x), x, 0.0, describe(y), y)
    assert torch.equal(x, y)
    pad = cudnn.TensorTransformDescriptor(4, cudnn.TensorFormat.NCHW, (0, 0, 1, 2), (0, 0, 1, 0))
    padded_desc = cudnn.create_tensor_descriptor()
    nbytes = pad.init_transform_dest(describe(x), padded_desc)
    padded = x.new_empty(padded_desc.dims)
    assert padded.nbytes == nbytes
    handle.transform_tensor_ex(pad, 1.0, describe(x), x, 0.0, padded_desc, padded)
    close(padded, F.pad(x, (2, 0, 1, 1)))
    filters = [cudnn.FilterDescriptor.from_array(each) for each in (x, y.zero_())]
    to_nhwc = cudnn.TensorTransformDescriptor(4, cudnn.TensorFormat.NHWC)
    handle.transform_filter(to_nhwc, 1.0, filters[0], x, 0.0, filters[1], y)
    assert torch.equal(x, y)


def both_ways(x, expected, forward, backward, tolerance=1e-4):
    """For layers whose arguments end in (1, x, 0, y), and backward in (1, y, dy, x, 0, dx)."""
    y, dy, dx = torch.empty_like(expected), torch.randn_like(expected), torch.empty_like(x)
    xd, yd = describe(x), describe(y)
    forward(1.0, xd, x, 0.0, yd, y)
    backward(1.0, yd, y, yd, dy, xd, x, 0.0, xd, dx)
    close(y, expected, tolerance)
    close(dx, torch.autograd.grad(expected, x, dy)[0], tolerance)


@pytest.mark.parametrize(
    "name, reference", [("RELU", F.relu), ("SIGMOID", F.sigmoid), ("TANH", F.tanh), ("ELU", F.elu)]
)
def test_activation(handle, name, reference):
    x = randn(2, 3, 4, 5, grad=True)
    op = cudnn.ActivationDescriptor(cudnn.ActivationMode[name], coef=1.0)
    both_ways(
        x,
        reference(x),
        lambda *a: handle.activation_forward(op, *a),
        lambda *a: handle.activation_backward(op, *a),
    )


@pytest.mark.parametrize(
    "name, reference", [("MAX", F.max_pool2d), ("AVERAGE_COUNT_INCLUDE_PADDING", F.avg_pool2d)]
)
def test_pooling(handle, name, reference):
    x = randn(2, 3, 8, 9, grad=True)
    op = cudnn.PoolingDescriptor(cudnn.PoolingMode[name], NO_NAN, (3, 3), (1, 1), (2, 2))
    expected = reference(x, 3, 2, 1)
    assert op.get_nd_forward_output_dim(describe(x)) == expected.shape
    both_ways(
        x,
        expected,
        lambda *a: handle.pooling_forward(op, *a),
        lambda *a: handle.pooling_backward(op, *a),
    )


def test_lrn(handle):
    x = randn(2, 7, 4, 5, grad=True)
    op = cudnn.LRNDescriptor(5, 0.1, 0.75, 2.0), cudnn.LRNMode.CROSS_CHANNEL_DIM1
    both_ways(
        x,
        F.local_response_norm(x, 5, 0.1, 0.75, 2.0),
        lambda *a: handle.lrn_cross_channel_forward(*op, *a),
        lambda *a: handle.lrn_cross_channel_backward(*op, *a),
    )


def test_divisive_normalization(handle):
    x = randn(2, 3, 6, 6, grad=True)
    op = cudnn.LRNDescriptor(3, 0.1, 0.75, 2.0), cudnn.DivNormMode.PRECOMPUTED_MEANS
    y, dx, temp, temp2 = (torch.empty_like(x) for _ in range(4))
    dy, xd = torch.randn_like(x), describe(x)
    handle.divisive_normalization_forward(*op, 1, xd, x, None, temp, temp2, 0, xd, y)
    handle.divisive_normalization_backward(*op, 1, xd, x, None, dy, temp, temp2, 0, xd, dx, None)
    expected = x / (2.0 + 0.1 * F.avg_pool2d(x * x, 3, 1, 1)) ** 0.75
    close(y, expected)
    close(dx, torch.autograd.grad(expected, x, dy)[0])


@pytest.mark.parametrize("name, reference", [("ACCURATE", F.softmax), ("LOG", F.log_softmax)])
def test_softmax(handle, name, reference):
    x = randn(2, 7, 4, 5, grad=True)
    op = cudnn.SoftmaxAlgorithm[name], cudnn.SoftmaxMode.CHANNEL
    both_ways(
        x,
        reference(x, 1),
        lambda *a: handle.softmax_forward(*op, *a),
        lambda *a: handle.softmax_backward(*op, *a[:5], *a[7:]),
    )


def test_spatial_transformer(handle):
    x, theta = randn(2, 3, 6, 7, grad=True), (randn(2, 2, 3) / 2).requires_grad_()
    op = cudnn.SpatialTransformerDescriptor(cudnn.SamplerType.BILINEAR, FLOAT, (2, 3, 4, 5))
    grid, dgrid, y, dy = randn(2, 4, 5, 2), randn(2, 4, 5, 2), randn(2, 3, 4, 5), randn(2, 3, 4, 5)
    dx, dtheta, xd, yd = torch.empty_like(x), torch.empty_like(theta), describe(x), describe(y)
    handle.spatial_tf_grid_generator_forward(op, theta, grid)
    handle.spatial_tf_sampler_forward(op, 1, xd, x, grid, 0, yd, y)
    handle.spatial_tf_sampler_backward(op, 1, xd, x, 0, xd, dx, 1, yd, dy, grid, 0, dgrid)
    handle.spatial_tf_grid_generator_backward(op, dgrid, dtheta)
    expected = F.grid_sample(x, F.affine_grid(theta, y.shape, True), align_corners=True)
    close(y, expected)
    for found, wanted in zip(
        (dx, dtheta), torch.autograd.grad(expected, (x, theta), dy), strict=True
    ):
        close(found, wanted, 1e-3)


def test_dropout(handle):
    states = scratch(handle.dropout_get_states_size())
    op, alive = cudnn.DropoutDescriptor(handle, 0.25, states, 7), weakref.ref(states)
    assert op.get(handle) == (0.25, states.data_ptr(), 7)
    assert (op.dropout, op.seed) == (0.25, 7)
    restored = cudnn.DropoutDescriptor.from_states(handle, 0.5, states, 7)
    assert restored.get(handle)[0] == 0.5
    del states, restored
    gc.collect()
    x = torch.ones(100, 100, 10, 10, device="cuda")
    y, dx, xd = torch.empty_like(x), torch.empty_like(x), describe(x)
    reserve = scratch(xd.dropout_get_reserve_space_size())
    handle.dropout_forward(op, xd, x, xd, y, reserve)
    handle.dropout_backward(op, xd, x, xd, dx, reserve)
    assert (y == 0).float().mean().item() == pytest.approx(0.25, abs=0.003)  # seven deviations
    close(y.unique(), [0, 4 / 3])
    assert torch.equal(dx, y) and alive() is not None
    op.close()
    assert alive() is None


def test_streams_and_runtime_errors(handle):
    stream = torch.cuda.Stream()
    handle.set_stream(stream)
    assert int(handle.get_stream()) == stream.cuda_stream
    assert handle.query_runtime_error(cudnn.ErrQueryMode.BLOCKING) == cudnn.Status.SUCCESS
