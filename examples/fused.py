"""Convolution, bias and ReLU as one fused operation, through cuDNN's graph API."""

import torch

from cubind import cudnn
from cubind.cudnn import backend

FLOAT = cudnn.DataType.FLOAT


def fused(handle: cudnn.Handle, *arrays: torch.Tensor) -> None:
    tensors = x, w, bias, y = [backend.Tensor.from_array(each) for each in arrays]
    summed, biased = (
        backend.Tensor.from_array(arrays[3], is_virtual=True, data_type=FLOAT) for _ in range(2)
    )
    conv = backend.Convolution(
        comp_type=FLOAT,
        conv_mode=cudnn.ConvolutionMode.CROSS_CORRELATION,
        spatial_dims=2,
        dilations=(1, 1),
        filter_strides=(1, 1),
        pre_paddings=(1, 1),
        post_paddings=(1, 1),
    )
    add = backend.Pointwise(mode=cudnn.PointwiseMode.ADD, math_prec=FLOAT)
    relu = backend.Pointwise(mode=cudnn.PointwiseMode.RELU_FWD, math_prec=FLOAT)
    operations = [
        backend.OperationConvolutionForward(conv_desc=conv, x=x, w=w, y=summed, alpha=1, beta=0),
        backend.OperationPointwise(pw_descriptor=add, xdesc=summed, bdesc=bias, ydesc=biased),
        backend.OperationPointwise(pw_descriptor=relu, xdesc=biased, ydesc=y),
    ]
    backend.Plan(handle, operations).execute(dict(zip(tensors, arrays, strict=True)))


def main() -> None:
    x, w, bias, y = (
        torch.randn(shape, dtype=torch.float16, device="cuda").to(memory_format=torch.channels_last)
        for shape in ((8, 32, 16, 16), (64, 32, 3, 3), (1, 64, 1, 1), (8, 64, 16, 16))
    )
    with cudnn.Handle() as handle:
        fused(handle, x, w, bias, y)
    expected = (torch.nn.functional.conv2d(x.double(), w.double(), padding=1) + bias).relu()
    torch.testing.assert_close(y.double(), expected, rtol=2e-2, atol=2e-2)
    print("the fused convolution matches PyTorch")


if __name__ == "__main__":
    main()
