"""Trains a small CNN to tell four made-up textures apart, with cubind and NumPy alone."""

import numpy as np

from cubind import cudnn, runtime

BATCH, CLASSES, SIDE, RATE = 64, 4, 12, 0.05
FLOAT = cudnn.DataType.FLOAT
random = np.random.default_rng(0)


class Array:
    """A float32 array on the GPU. `*array` is the pair that cuDNN takes: descriptor, memory."""

    def __init__(self, values: np.ndarray) -> None:
        self.shape = values.shape
        self.memory = runtime.malloc(4 * values.size).view("float32", values.shape)
        self.desc = cudnn.TensorDescriptor.from_array(self.memory)
        self.put(values)

    def __iter__(self):
        return iter((self.desc, self.memory))

    def put(self, values: np.ndarray) -> None:
        runtime.memcpy(self.memory, np.ascontiguousarray(values, np.float32))

    def get(self) -> np.ndarray:
        values = np.empty(self.shape, np.float32)
        runtime.memcpy(values, self.memory)
        return values


class Layer:
    """Holds its input `x` and output `y`, and the gradient `dx` that it passes back."""

    def __init__(self, handle: cudnn.Handle, x: Array, shape: tuple[int, ...]) -> None:
        self.handle, self.x = handle, x
        self.y, self.dx = Array(np.zeros(shape)), Array(np.zeros(x.shape))


class Convolution(Layer):
    def __init__(self, handle: cudnn.Handle, x: Array, channels: int, size: int) -> None:
        shape = channels, x.shape[1], size, size
        self.w = Array(random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).memory
        self.wd = cudnn.FilterDescriptor.from_array(self.w)
        self.bias = Array(np.zeros((1, channels, 1, 1)))
        mode = cudnn.ConvolutionMode.CROSS_CORRELATION
        self.op = cudnn.ConvolutionDescriptor((0, 0), (1, 1), (1, 1), mode, FLOAT)
        super().__init__(handle, x, self.op.get_nd_forward_output_dim(x.desc, self.wd))

    def forward(self) -> None:
        how = self.op, cudnn.ConvolutionFwdAlgo.IMPLICIT_GEMM, None
        self.handle.convolution_forward(1, *self.x, self.wd, self.w, *how, 0, *self.y)
        self.handle.add_tensor(1, *self.bias, 1, *self.y)

    def backward(self, dy: Array) -> None:
        how = self.op, cudnn.ConvolutionBwdDataAlgo.ALGO_0, None
        self.handle.convolution_backward_data(1, self.wd, self.w, *dy, *how, 0, *self.dx)
        # With beta = 1 the scaled gradient is added to the weights: that is the descent step.
        how = self.op, cudnn.ConvolutionBwdFilterAlgo.ALGO_0, None
        self.handle.convolution_backward_filter(-RATE, *self.x, *dy, *how, 1, self.wd, self.w)
        self.handle.convolution_backward_bias(-RATE, *dy, 1, *self.bias)


class ReLU(Layer):
    def __init__(self, handle: cudnn.Handle, x: Array) -> None:
        self.op = cudnn.ActivationDescriptor(cudnn.ActivationMode.RELU)
        super().__init__(handle, x, x.shape)

    def forward(self) -> None:
        self.handle.activation_forward(self.op, 1, *self.x, 0, *self.y)

    def backward(self, dy: Array) -> None:
        self.handle.activation_backward(self.op, 1, *self.y, *dy, *self.x, 0, *self.dx)


class Pooling(Layer):
    def __init__(self, handle: cudnn.Handle, x: Array) -> None:
        mode = cudnn.PoolingMode.MAX, cudnn.NanPropagation.PROPAGATE_NAN
        self.op = cudnn.PoolingDescriptor(*mode, (2, 2), (0, 0), (2, 2))
        super().__init__(handle, x, self.op.get_nd_forward_output_dim(x.desc))

    def forward(self) -> None:
        self.handle.pooling_forward(self.op, 1, *self.x, 0, *self.y)

    def backward(self, dy: Array) -> None:
        self.handle.pooling_backward(self.op, 1, *self.y, *dy, *self.x, 0, *self.dx)


def make_batch() -> tuple[np.ndarray, np.ndarray]:
    """Noisy stripes in one of four directions."""
    labels = random.integers(CLASSES, size=BATCH)
    angle = (labels * np.pi / CLASSES)[:, None, None, None]
    rows, columns = np.mgrid[:SIDE, :SIDE]
    phase = random.uniform(0, 2 * np.pi, angle.shape)
    stripes = np.sin(1.5 * (rows * np.cos(angle) + columns * np.sin(angle)) + phase)
    return stripes + random.standard_normal(stripes.shape) / 2, labels


def main() -> None:
    handle, images = cudnn.Handle(), Array(make_batch()[0])
    layers: list = [Convolution(handle, images, 8, 3)]
    layers.append(ReLU(handle, layers[-1].y))
    layers.append(Pooling(handle, layers[-1].y))
    layers.append(Convolution(handle, layers[-1].y, CLASSES, 5))
    output, losses = Array(np.zeros((BATCH, CLASSES, 1, 1))), []
    softmax = cudnn.SoftmaxAlgorithm.ACCURATE, cudnn.SoftmaxMode.CHANNEL
    for step in range(201):
        batch, labels = make_batch()
        images.put(batch)
        for layer in layers:
            layer.forward()
        handle.softmax_forward(*softmax, 1, *layers[-1].y, 0, *output)
        chances = output.get().reshape(BATCH, CLASSES)
        losses.append(-np.log(chances[np.arange(BATCH), labels]).mean())
        output.put((chances - np.eye(CLASSES)[labels]) / BATCH)
        gradient = output
        for layer in reversed(layers):
            layer.backward(gradient)
            gradient = layer.dx
        if not step % 50:
            print(f"step {step:3}: loss {losses[-1]:.3f}")
    assert np.mean(losses[-10:]) < losses[0] / 5, "the loss did not fall"


if __name__ == "__main__":
    main()
