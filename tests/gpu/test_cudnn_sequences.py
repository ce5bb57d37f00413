import gc

import pytest

from cubind import cudnn

from .support import close, randn, require_gpu, scratch

torch = require_gpu("torch")
describe = cudnn.TensorDescriptor.from_array
FLOAT, DOUBLE = cudnn.DataType.FLOAT, cudnn.DataType.DOUBLE


def on_device(numbers):
    return torch.tensor(numbers, dtype=torch.int32, device="cuda")


def part(space, base, address, descriptor):
    """The weights that cuDNN places at `address` in `base`, at the same place in `space`."""
    offset = (address - base.data_ptr()) // base.element_size()
    return space.as_strided(descriptor.dims, descriptor.strides, offset)


@pytest.mark.parametrize("on_host", [True, False])
def test_ctc_loss(handle, workspace, on_host):
    x = randn(12, 3, 6, grad=True)
    labels, label_lengths, lengths = [1, 2, 2, 3, 5, 4, 1, 1, 3], [4, 2, 3], [12, 12, 12]
    op = cudnn.CTCLossDescriptor(
        FLOAT, cudnn.LossNormalizationMode.SOFTMAX, cudnn.CTCGradMode.ZERO_OOB_GRADIENTS, 4
    )
    xd, algo, costs, dx = (
        describe(x),
        cudnn.CTCLossAlgo.DETERMINISTIC,
        randn(3),
        torch.empty_like(x),
    )
    lists = labels, label_lengths, lengths
    if on_host:
        space = workspace(handle.get_ctc_loss_workspace_size(xd, xd, *lists, algo, op))
        handle.ctc_loss(xd, x, *lists, costs, xd, dx, algo, op, space)
        with pytest.raises(TypeError, match="must be on the host"):
            handle.ctc_loss(xd, x, *map(on_device, lists), costs, xd, dx, algo, op, space)
        with pytest.raises(ValueError, match="at least 9"):
            handle.ctc_loss(xd, x, labels[1:], *lists[1:], costs, xd, dx, algo, op, space)
    else:
        space = workspace(handle.get_ctc_loss_workspace_size_v8(algo, op, xd, xd))
        arrays = list(map(on_device, lists))
        handle.ctc_loss_v8(algo, op, xd, x, *arrays, costs, xd, dx, space)
        with pytest.raises(ValueError, match="labels has 4 bytes"):
            handle.ctc_loss_v8(algo, op, xd, x, arrays[0][:1], *arrays[1:], costs, xd, dx, space)
        with pytest.raises(TypeError, match="labels must be a device array"):
            handle.ctc_loss_v8(algo, op, xd, x, labels, *arrays[1:], costs, xd, dx, space)
    expected = torch.nn.functional.ctc_loss(
        x.log_softmax(2), on_device(labels).long(), lengths, label_lengths, reduction="none"
    )
    close(costs, expected)
    close(dx, torch.autograd.grad(expected.sum(), x)[0])


def lstm(handle, algo=cudnn.RNNAlgo.STANDARD):
    dropout = cudnn.DropoutDescriptor(handle, 0.0, scratch(handle.dropout_get_states_size()), 1)
    modes = cudnn.RNNMode.LSTM, cudnn.RNNBiasMode.DOUBLE_BIAS, cudnn.DirectionMode.UNIDIRECTIONAL
    math = FLOAT, FLOAT, cudnn.MathType.FMA_MATH
    return cudnn.RNNDescriptor(
        algo, *modes, cudnn.RNNInputMode.LINEAR_INPUT, *math, 4, 6, 6, 2, dropout
    )


def test_lstm(handle, workspace):
    rnn, reference = lstm(handle), torch.nn.LSTM(4, 6, 2).cuda()
    gc.collect()
    assert rnn.dropout_desc.get(handle)[0] == 0.0  # only the RNN's descriptor keeps it alive
    weights = scratch(handle.get_rnn_weight_space_size(rnn)).view(torch.float32)
    dweights, pairs = torch.zeros_like(weights), []
    for layer in range(2):
        for gate in range(8):
            descriptors = cudnn.create_tensor_descriptor(), cudnn.create_tensor_descriptor()
            addresses = handle.get_rnn_weight_params(rnn, layer, weights, gate, *descriptors)
            for kind, *place in zip(("weight", "bias"), addresses, descriptors, strict=True):
                whole = getattr(reference, f"{kind}_{'ih' if gate < 4 else 'hh'}_l{layer}")
                ours = part(weights, weights, *place)
                ours.copy_(whole.detach().chunk(4)[gate % 4].view_as(ours))
                pairs.append((part(dweights, weights, *place), whole, gate % 4))

    x, hx, cx = randn(5, 3, 4, grad=True), randn(2, 3, 6, grad=True), randn(2, 3, 6, grad=True)
    y, dy, dx = randn(5, 3, 6), randn(5, 3, 6), torch.empty_like(x)
    hy, cy, dhx, dcx = (torch.empty_like(hx) for _ in range(4))
    layout = cudnn.RNNDataLayout.SEQ_MAJOR_PACKED
    xd, yd = (cudnn.RNNDataDescriptor(FLOAT, layout, 5, size, [5, 5, 5]) for size in (4, 6))
    hd, lengths, training = describe(hx), on_device([5, 5, 5]), cudnn.ForwardMode.TRAINING
    sizes = handle.get_rnn_temp_space_sizes(rnn, training, xd)
    spaces = workspace(sizes[0]), scratch(sizes[1])
    handle.rnn_forward(
        rnn, training, lengths, xd, x, yd, y, hd, hx, hy, hd, cx, cy, weights, *spaces
    )
    handle.rnn_backward_data_v8(
        rnn, lengths, yd, y, dy, xd, dx, hd, hx, None, dhx, hd, cx, None, dcx, weights, *spaces
    )
    handle.rnn_backward_weights_v8(
        rnn, cudnn.WgradMode.ADD, lengths, xd, x, hd, hx, yd, y, dweights, *spaces
    )

    expected, states = reference(x, (hx, cx))
    expected.backward(dy)
    wanted = expected, *states, x.grad, hx.grad, cx.grad
    for pair in zip((y, hy, cy, dx, dhx, dcx), wanted, strict=True):
        close(*pair)
    for ours, whole, gate in pairs:
        close(ours.flatten(), whole.grad.chunk(4)[gate].flatten())


def test_only_a_dynamic_rnn_is_built(handle):
    handle.build_rnn_dynamic(lstm(handle), 3)
    with pytest.raises(cudnn.Error):
        handle.build_rnn_dynamic(lstm(handle, cudnn.RNNAlgo.PERSIST_DYNAMIC), 0)


def test_multi_head_attention(handle, workspace):
    heads, size, batch, steps, memory = 2, 6, 3, 4, 5
    attn = cudnn.AttnDescriptor(
        0,
        heads,
        0.5,
        DOUBLE,
        DOUBLE,
        cudnn.MathType.DEFAULT_MATH,
        None,
        None,
        size,
        size,
        size,
        3,
        3,
        3,
        size,
        steps,
        memory,
        batch,
        1,
    )
    weight_bytes, *sizes = handle.get_multi_head_attn_buffers(attn)
    for_inference = handle.get_multi_head_attn_buffers(attn, inference=True)
    assert for_inference[::2] == (weight_bytes, 0) and for_inference[1] > 0
    weights = randn(weight_bytes // 8, dtype=torch.float64, grad=True)
    spaces, matrices = (workspace(sizes[0]), scratch(sizes[1])), []
    for name in "QKVO":
        wd, kind = (
            cudnn.create_tensor_descriptor(),
            cudnn.MultiHeadAttnWeightKind[f"{name}_WEIGHTS"],
        )
        matrices.append(
            part(weights, weights, handle.get_multi_head_attn_weights(attn, kind, weights, wd), wd)
        )

    axes = [cudnn.SeqDataAxis[f"{name}_DIM"] for name in ("BATCH", "BEAM", "TIME", "VECT")]
    qd, kd = (
        cudnn.SeqDataDescriptor(DOUBLE, (n, batch, 1, size), axes, [n] * batch)
        for n in (steps, memory)
    )
    q, k, v = (
        randn(batch, n, size, dtype=torch.float64, grad=True) for n in (steps, memory, memory)
    )
    out, dq, dk, dv, dweights = (torch.zeros_like(each) for each in (q, q, k, v, weights))
    dout = torch.randn_like(out)
    windows = [0] * steps, [memory] * steps, on_device([steps] * batch), on_device([memory] * batch)
    handle.multi_head_attn_forward(
        attn, -1, *windows, qd, q, None, kd, k, kd, v, qd, out, weights, *spaces
    )
    handle.multi_head_attn_backward_data(
        attn, *windows, qd, dout, qd, dq, q, kd, dk, k, kd, dv, v, weights, *spaces
    )
    handle.multi_head_attn_backward_weights(
        attn, cudnn.WgradMode.SET, qd, q, kd, k, kd, v, qd, dout, weights, dweights, *spaces
    )

    pq, pk, pv = (
        torch.einsum("hpi,bti->bhtp", *pair) for pair in zip(matrices[:3], (q, k, v), strict=True)
    )
    expected = torch.einsum("hop,bhtp->bto", matrices[3], (0.5 * pq @ pk.mT).softmax(-1) @ pv)
    gradients = torch.autograd.grad(expected, (q, k, v, weights), dout)
    for pair in zip((out, dq, dk, dv, dweights), (expected, *gradients), strict=True):
        close(*pair, 1e-9)
    out, space = torch.zeros_like(out), workspace(for_inference[1])
    handle.multi_head_attn_forward(
        attn, -1, *windows, qd, q, None, kd, k, kd, v, qd, out, weights, space, None
    )
    close(out, expected, 1e-9)
    with pytest.raises(ValueError, match="lo_win_idx must have at least 4"):
        handle.multi_head_attn_forward(
            attn, -1, [0], *windows[1:], qd, q, None, kd, k, kd, v, qd, out, weights, *spaces
        )
