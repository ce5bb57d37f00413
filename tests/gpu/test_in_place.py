"""What the specs allow in place gives the same result there, and what they do not is refused."""

import inspect
import re

import pytest

from cubind import cublas, cublaslt, cudnn, cufft, cusparse, driver, nccl

from .support import close, planned, randn, require_gpu, scratch
from .test_cudnn_sequences import lstm
from .test_cusparse_checks import Solve, csr, matrix

torch = require_gpu("torch")
describe = cudnn.TensorDescriptor.from_array
N, T, SIZE = cublas.Operation.N, cublas.Operation.T, 1024
FLOAT = cudnn.DataType.FLOAT


def same_in_place(call, *inputs, tolerance=1e-3):
    """`call` takes those inputs, and then an output that may be any one of them."""
    call(*inputs, expected := torch.zeros_like(inputs[0]))
    for position in range(len(inputs)):
        copies = [each.clone() for each in inputs]
        call(*copies, copies[position])
        close(copies[position], expected, tolerance)


def refused(call, *arguments):
    with pytest.raises(ValueError, match="shares memory"):
        call(*arguments)


@pytest.fixture(params=["contiguous_format", "channels_last"])
def images(request):
    order = getattr(torch, request.param)
    return [randn(16, 32, 48, 48).contiguous(memory_format=order) for _ in range(3)]


def test_cublas():
    h, (a, b, x), n = cublas.Handle(), randn(3, SIZE, SIZE), SIZE
    same_in_place(lambda a, b, c: h.sgeam(N, N, n, n, 2.0, a, n, 3.0, b, n, c, n), a, b)
    same_in_place(lambda a, c: h.sdgmm(0, n, n, a, n, x[0], 1, c, n), a)
    same_in_place(lambda b, c: h.strmm(0, 0, N, 0, n, n, 1.0, a, n, b, n, c, n), b)
    expected = 3 * x
    h.saxpy(n * n, 2.0, x, 1, x, 1), h.scopy(n * n, x, 1, x, 1), h.sswap(n * n, x, 1, x, 1)
    close(x, expected)
    refused(h.saxpy, n, 1.0, x, -1, x, 1)
    refused(h.sgemm, N, N, n, n, n, 1.0, a, n, b, n, 0.0, a, n)
    refused(h.sgemv, N, n, n, 1.0, a, n, x[0], 1, 0.0, x[0], 1)
    refused(h.sgemm_batched, N, N, n, n, n, 1.0, [a, a], n, [b, b], n, 0.0, [x, x], n, 2)
    with pytest.raises(ValueError, match="more than once"):
        h.sgemm_strided_batched(N, N, n, n, n, 1.0, a, n, 0, b, n, 0, 0.0, x, n, 0, 2)


def test_cublaslt():
    h, (a, b, c), real = cublaslt.Handle(), randn(3, SIZE, SIZE), cublaslt.DataType.R_32F
    rows, columns = map(cublaslt.MatrixLayout.from_array, (a, a.T))
    op, how = cublaslt.MatmulDesc(
        cublaslt.ComputeType.COMPUTE_32F, real
    ), cublaslt.MatrixTransformDesc(real)
    same_in_place(lambda c, d: h.matmul(op, 1.0, a, rows, b, rows, 1.0, c, rows, d, rows), c)
    same_in_place(
        lambda a, b, c: h.matrix_transform(how, 2.0, a, rows, 3.0, b, rows, c, rows), a, b
    )
    refused(h.matmul, op, 1.0, a, rows, b, rows, 0.0, None, rows, a, rows)
    refused(h.matrix_transform, how, 1.0, a, rows, 0.0, None, None, a, columns)
    op.epilogue, op.bias_pointer = cublaslt.Epilogue.BIAS, c[0]
    for _ in range(2):
        h.matmul(op, 1.0, a, columns, a, columns, 0.0, None, columns, b, columns)
    refused(h.matmul, op, 1.0, a, columns, a, columns, 0.0, None, columns, c, columns)


def test_cudnn_operations(handle, images):
    (x, y, dy), d = images, describe(images[0])
    tanh = cudnn.ActivationDescriptor(cudnn.ActivationMode.TANH)
    same_in_place(lambda x, y: handle.activation_forward(tanh, 1.0, d, x, 0.0, d, y), x)
    same_in_place(
        lambda y, dy, x, dx: handle.activation_backward(tanh, 1.0, d, y, d, dy, d, x, 0.0, d, dx),
        y,
        dy,
        x,
    )
    for how in ((1, 0), (1, 1), (2, 1)):
        same_in_place(lambda x, y, how=how: handle.softmax_forward(*how, 1.0, d, x, 0.0, d, y), x)
        same_in_place(
            lambda dy, dx, how=how: handle.softmax_backward(
                *how, 1.0, d, y.sigmoid() / 99, d, dy, 0.0, d, dx
            ),
            dy,
        )
    product = cudnn.OpTensorDescriptor(cudnn.OpTensorOp.MUL, FLOAT)
    same_in_place(lambda a, c: handle.op_tensor(product, 1.0, d, a, 1.0, d, y, 0.0, d, c), x)
    same_in_place(lambda a, c: handle.op_tensor(product, 1.0, d, a, 1.0, d, a, 0.0, d, c), x)
    same_in_place(lambda a, c: handle.add_tensor(2.0, d, a, 0.0, d, c), x)
    states, reserve = scratch(handle.dropout_get_states_size()), scratch(
        d.dropout_get_reserve_space_size()
    )
    same_in_place(
        lambda x, y: handle.dropout_forward(
            cudnn.DropoutDescriptor(handle, 0.5, states, 1), d, x, d, y, reserve
        ),
        x,
    )
    dropout = cudnn.DropoutDescriptor(handle, 0.5, states, 1)
    same_in_place(lambda dy, dx: handle.dropout_backward(dropout, d, dy, d, dx, reserve), dy)
    refused(handle.transform_tensor, 1.0, d, x, 0.0, d, x)
    refused(
        handle.lrn_cross_channel_forward,
        cudnn.LRNDescriptor(5, 1e-4, 0.75, 2.0),
        0,
        1.0,
        d,
        x,
        0.0,
        d,
        x,
    )


@pytest.mark.parametrize(
    "name",
    [
        *("batch_normalization_forward_inference", "normalization_forward_inference"),
        *("batch_normalization_forward_training", "batch_normalization_forward_training_ex"),
        *("batch_normalization_backward", "batch_normalization_backward_ex"),
        *("normalization_forward_training", "normalization_backward"),
    ],
)
def test_cudnn_normalization(handle, images, name):
    function, (x, _, dy) = getattr(handle, name), images
    source, target = ("dy", "dx") if "backward" in name else ("x", "y")
    by_pattern = {
        r"(d?z|activation)_.*|z|result_.*|saved_.*": None,
        r"(x|y|dx|dy)_desc": describe(x),
        r".*_desc": describe(randn(1, 32, 1, 1)),
        r"mode|alpha.*|group_cnt": 1,
        r".*_ops|algo|beta.*": 0,
        r"epsilon|exponential.*": 0.1,
        r"(x|y|dx|dy)(_data)?": x,
    }
    given = {}
    for each in inspect.signature(function).parameters:
        found = [value for key, value in by_pattern.items() if re.fullmatch(key, each)]
        given[each] = (found or [scratch(1 << 25) if "space" in each else randn(32).abs()])[0]
    suffix = "_data" * (source not in given)
    same_in_place(lambda a, b: function(**given | {source + suffix: a, target + suffix: b}), dy)


@pytest.mark.parametrize("steps", [1, 5])
def test_the_state_of_an_rnn(handle, steps):
    rnn, training = lstm(handle), cudnn.ForwardMode.TRAINING
    weights = randn(handle.get_rnn_weight_space_size(rnn) // 4)
    layout, lengths = cudnn.RNNDataLayout.SEQ_MAJOR_PACKED, [steps] * 3
    xd, yd = (cudnn.RNNDataDescriptor(FLOAT, layout, steps, n, lengths) for n in (4, 6))
    x, dx, y, dy = *randn(2, steps, 3, 4), *randn(2, steps, 3, 6)
    (h, c, dh, dc, spare), hd = randn(5, 2, 3, 6), describe(randn(2, 3, 6))
    rooms = [scratch(size) for size in handle.get_rnn_temp_space_sizes(rnn, training, xd)]
    given = torch.tensor(lengths, dtype=torch.int32).cuda()

    def forward(hx, hy, cx, cy):
        handle.rnn_forward(
            rnn, training, given, xd, x, yd, y, hd, hx, hy, hd, cx, cy, weights, *rooms
        )

    def backward(dhy, dhx, dcy, dcx):
        forward(h, None, c, None)
        states = hd, h, dhy, dhx, hd, c, dcy, dcx
        handle.rnn_backward_data_v8(rnn, given, yd, y, dy, xd, dx, *states, weights, *rooms)

    for call, first, second in ((forward, h, c), (backward, dh, dc)):
        same_in_place(lambda a, b, f=call, o=second: f(a, b, o, spare), first)
        same_in_place(lambda a, b, f=call, o=first: f(o, spare, a, b), second)


@pytest.mark.parametrize("routine", ["spsv", "spsm"])
def test_a_sparse_solve(routine):
    solve = Solve(routine, csr(dense := matrix(), "LOWER"))
    expected = torch.linalg.solve(dense.tril().cpu(), solve.x.cpu())
    solve.problem[-4] = solve.problem[-5]
    solve("analysis", scratch(solve("buffer_size"))), solve("solve")
    close(solve.x, expected, 1e-3)


def test_a_sparse_product():
    h, a, (x, y) = cusparse.Handle(), csr(matrix()), randn(2, 40)
    source, same, other = map(cusparse.DnVecDescr.from_array, (x, x, y))
    problem = [0, 1.0, a, source, 0.0, other, cusparse.DataType.R_32F, 0, scratch(1 << 16)]
    before = y._version, x._version
    for _ in range(3):
        h.spmv(*problem)
    assert (y._version, x._version) == (before[0] + 3, before[1] + 3)  # they share a counter
    refused(h.spmv, *problem[:5], same, *problem[6:])


def test_transforms_copies_and_collectives():
    z, plan = randn(3 * SIZE, dtype=torch.complex64), cufft.Plan.from_1d(SIZE, cufft.Type.C2C)
    same_in_place(lambda x, y: plan.exec_c2c(x, y, cufft.FORWARD), z[:SIZE])
    plan.exec_c2c(z[:SIZE], z[SIZE : 2 * SIZE], cufft.FORWARD)
    refused(plan.exec_c2c, z[:SIZE], z[8 : SIZE + 8], cufft.FORWARD)
    same_in_place(lambda x, y: driver.memcpy_dtod(y, x), z)
    refused(driver.memcpy_dtod, z[1:], z[:-1])
    with nccl.Comm(1, nccl.get_unique_id(), 0) as comm:
        x, kind = randn(9), nccl.DataType.FLOAT32
        same_in_place(lambda x, y: nccl.all_reduce(x, y, 9, kind, 0, comm), x)
        same_in_place(lambda x, y: nccl.all_gather(x, y, 9, kind, comm), x)
        refused(nccl.all_gather, x[1:], x[:8], 8, kind, comm)


def test_a_plan_copies_an_input_that_is_an_output(images):
    a, b, c = randn(3, 2048, 2048)
    plan = cublaslt.MatmulPlan(a, b, c, c=c)
    same_in_place(lambda a, b, c, out: plan.execute(a, b, out, c=c), a, b, c)
    flat = randn(2049, 2048)
    with pytest.raises(ValueError, match="out is written, but shares memory with a"):
        plan.execute(flat[1:], b, flat[:-1], c=c)
    x, w = (
        images[0].half(),
        torch.zeros_like(images[0][:, :, :3, :3].repeat(2, 1, 1, 1)).normal_().half(),
    )
    w = w.contiguous(memory_format=torch.channels_last) if not x.is_contiguous() else w
    q = randn(2, 4, 256, 64).half()
    for formula, inputs, fixed in (
        (lambda g, x, w: g.convolution(x, w, padding=1), [x], [w]),
        (lambda g, x, y: x.relu() * y, [a, b], []),
        (lambda g, x, y: x.sin() + y, [a, b], []),
        (lambda g, x: x + x.mT, [a], []),
        (lambda g, x: x - x.mean(1), [a], []),
        (lambda g, *qkv: g.attention(*qkv)[0], [q, q + 1, q - 1], []),
    ):
        made = planned(formula, inputs + fixed, [torch.zeros_like(inputs[0])])
        same_in_place(lambda *e, p=made, f=fixed: p.execute(*e[:-1], *f, e[-1]), *inputs)
