import pytest

from cubind import cudnn

from .support import close, randn, require_gpu, scratch

torch = require_gpu("torch")
F = torch.nn.functional
describe, describe_filter = cudnn.TensorDescriptor.from_array, cudnn.FilterDescriptor.from_array


def convolution(rank, stride=2, compute=cudnn.DataType.FLOAT):
    mode = cudnn.ConvolutionMode.CROSS_CORRELATION
    return cudnn.ConvolutionDescriptor([1] * rank, [stride] * rank, [1] * rank, mode, compute)


def best(results):
    assert isinstance(results, list) and results[0].status == cudnn.Status.SUCCESS
    return results[0].algo


@pytest.mark.parametrize(
    "rank, groups, dtype, memory_format, tolerance",
    [
        (2, 1, torch.float32, torch.contiguous_format, 1e-3),
        (2, 4, torch.float32, torch.contiguous_format, 1e-3),
        (3, 1, torch.float32, torch.contiguous_format, 1e-3),
        (2, 1, torch.float64, torch.contiguous_format, 1e-10),
        (2, 1, torch.float32, torch.channels_last, 1e-3),
        (2, 1, torch.bfloat16, torch.channels_last, 5e-2),
        (3, 2, torch.float16, torch.channels_last_3d, 2e-2),
    ],
)
def test_forward_and_backward(handle, workspace, rank, groups, dtype, memory_format, tolerance):
    def array(*shape):
        return randn(*shape, dtype=dtype).contiguous(memory_format=memory_format).requires_grad_()

    x, w = array(2, 16, *[7] * rank), array(32, 16 // groups, *[3] * rank)
    double = dtype == torch.float64
    conv = convolution(rank, compute=cudnn.DataType.DOUBLE if double else cudnn.DataType.FLOAT)
    conv.set_group_count(groups)
    if dtype == torch.float32:
        conv.set_math_type(cudnn.MathType.FMA_MATH)
    xd, wd = describe(x), describe_filter(w)
    y, dy = (array(*conv.get_nd_forward_output_dim(xd, wd)) for _ in "ab")
    dx, dw, yd = torch.empty_like(x), torch.empty_like(w), describe(y)

    algo = best(handle.get_convolution_forward_algorithm_v7(xd, wd, conv, yd))
    space = workspace(handle.get_convolution_forward_workspace_size(xd, wd, conv, yd, algo))
    handle.convolution_forward(1, xd, x, wd, w, conv, algo, space, 0, yd, y)
    algo = best(handle.get_convolution_backward_data_algorithm_v7(wd, yd, conv, xd))
    space = workspace(handle.get_convolution_backward_data_workspace_size(wd, yd, conv, xd, algo))
    handle.convolution_backward_data(1, wd, w, yd, dy, conv, algo, space, 0, xd, dx)
    algo = best(handle.get_convolution_backward_filter_algorithm_v7(xd, yd, conv, wd))
    space = workspace(handle.get_convolution_backward_filter_workspace_size(xd, yd, conv, wd, algo))
    handle.convolution_backward_filter(1, xd, x, yd, dy, conv, algo, space, 0, wd, dw)

    x, w = (each.detach().double().requires_grad_() for each in (x, w))
    expected = getattr(F, f"conv{rank}d")(x, w, None, 2, 1, 1, groups)
    gradients = torch.autograd.grad(expected, (x, w), dy.double())
    for pair in zip((y, dx, dw), (expected, *gradients), strict=True):
        close(*pair, tolerance)


@pytest.fixture
def layer():
    x, w, y = randn(2, 4, 8, 8), randn(6, 4, 3, 3), randn(2, 6, 4, 4)
    conv = convolution(2)
    conv.set_math_type(cudnn.MathType.FMA_MATH)
    return describe(x), x, describe_filter(w), w, conv, describe(y), y


def test_searches_return_lists(handle, layer):
    xd, x, wd, w, conv, yd, y = layer
    space = scratch(1 << 22)
    searches = {
        cudnn.ConvolutionFwdAlgo: (
            handle.get_convolution_forward_algorithm_max_count(),
            handle.find_convolution_forward_algorithm(xd, wd, conv, yd),
            handle.find_convolution_forward_algorithm_ex(xd, x, wd, w, conv, yd, y, 2, space),
        ),
        cudnn.ConvolutionBwdDataAlgo: (
            handle.get_convolution_backward_data_algorithm_max_count(),
            handle.find_convolution_backward_data_algorithm(wd, yd, conv, xd),
            handle.find_convolution_backward_data_algorithm_ex(wd, w, yd, y, conv, xd, x, 2, space),
        ),
        cudnn.ConvolutionBwdFilterAlgo: (
            handle.get_convolution_backward_filter_algorithm_max_count(),
            handle.find_convolution_backward_filter_algorithm(xd, yd, conv, wd),
            handle.find_convolution_backward_filter_algorithm_ex(
                xd, x, yd, y, conv, wd, w, 2, space
            ),
        ),
    }
    for enum, (most, found, two) in searches.items():
        assert 2 < len(found) <= most and len(two) == 2
        assert isinstance(best(found), enum) and found[0].time > 0


def test_bias_and_activation(handle, layer):
    xd, x, wd, w, conv, yd, y = layer
    bias, z = randn(1, 6, 1, 1), torch.randn_like(y)
    relu = cudnn.ActivationDescriptor(cudnn.ActivationMode.RELU)
    algo = cudnn.ConvolutionFwdAlgo.IMPLICIT_PRECOMP_GEMM
    space = scratch(handle.get_convolution_forward_workspace_size(xd, wd, conv, yd, algo))
    handle.convolution_bias_activation_forward(
        1, xd, x, wd, w, conv, algo, space, 0.5, yd, z, describe(bias), bias, relu, yd, y
    )
    close(y, (F.conv2d(x, w, None, 2, 1) + 0.5 * z + bias).relu(), 1e-3)
    handle.convolution_backward_bias(1, yd, z, 0, describe(bias), bias)
    close(bias.flatten(), z.sum((0, 2, 3)))


def test_im2col(handle, layer):
    xd, x, wd, _, conv, _, _ = layer
    columns = randn(4 * 3 * 3, 2, 16)
    handle.im2col(xd, x, wd, conv, columns)
    close(columns, F.unfold(x, 3, padding=1, stride=2).transpose(0, 1))
    with pytest.raises(ValueError, match="col_buffer has"):
        handle.im2col(xd, x, wd, conv, columns[1:])


def test_folded_descriptors_are_filled_in(handle, layer):
    xd, _, wd, _, conv, yd, _ = layer
    folded = cudnn.create_filter_descriptor(), cudnn.create_tensor_descriptor()
    folded += cudnn.create_convolution_descriptor(), cudnn.create_tensor_descriptor()
    transforms = [cudnn.create_tensor_transform_descriptor() for _ in range(4)]
    handle.get_folded_conv_backward_data_descriptors(
        wd, yd, conv, xd, cudnn.TensorFormat.NCHW, *folded, *transforms
    )
    assert folded[2].strides == (1, 1) and folded[0].dims[2:] == (2, 2)


def test_reordering_permutes_the_filter(handle):
    w = torch.randint(-100, 100, (32, 32, 3, 3), dtype=torch.int8, device="cuda")
    wd = cudnn.FilterDescriptor(cudnn.DataType.INT8X32, cudnn.TensorFormat.NCHW_VECT_C, w.shape)
    bias, out, bias_out = randn(32), torch.zeros_like(w), randn(32)
    handle.reorder_filter_and_bias(wd, cudnn.ReorderType.DEFAULT_REORDER, w, out, 1, bias, bias_out)
    for before, after in ((w, out), (bias, bias_out)):
        assert torch.equal(before.flatten().sort().values, after.flatten().sort().values)
