"""cuDNN's classic descriptors against the real library, which needs no GPU for them."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import cubind
from cubind import cudnn
from cubind.cudnn import DataType, NanPropagation, TensorFormat

FLOAT, NAN = DataType.FLOAT, NanPropagation.PROPAGATE_NAN
AXES = tuple(cudnn.SeqDataAxis)
CROSS = cudnn.ConvolutionMode.CROSS_CORRELATION
SOFTMAX = cudnn.LossNormalizationMode.SOFTMAX

CASES = {
    cudnn.TensorDescriptor: dict(data_type=DataType.HALF, dims=(2, 3, 4), strides=(24, 8, 2)),
    cudnn.FilterDescriptor: dict(data_type=FLOAT, format=TensorFormat.NHWC, dims=(8, 4, 3, 3)),
    cudnn.TensorTransformDescriptor: dict(
        nb_dims=4,
        dest_format=TensorFormat.NHWC,
        pad_before=(0, 0, 1, 2),
        pad_after=(0, 0, 3, 4),
        fold=(2, 2),
        direction=cudnn.FoldingDirection.UNFOLD,
    ),
    cudnn.OpTensorDescriptor: dict(
        op_tensor_op=cudnn.OpTensorOp.MUL, op_tensor_comp_type=FLOAT, op_tensor_nan_opt=NAN
    ),
    cudnn.ReduceTensorDescriptor: dict(
        reduce_tensor_op=cudnn.ReduceTensorOp.MAX,
        reduce_tensor_comp_type=DataType.DOUBLE,
        reduce_tensor_nan_opt=NAN,
        reduce_tensor_indices=cudnn.ReduceTensorIndices.FLATTENED_INDICES,
        reduce_tensor_indices_type=cudnn.IndicesType.UINT32,
    ),
    cudnn.PoolingDescriptor: dict(
        mode=cudnn.PoolingMode.MAX,
        maxpooling_nan_opt=NAN,
        window_dims=(3, 3, 2),
        paddings=(1, 0, 1),
        strides=(2, 1, 2),
    ),
    cudnn.ActivationDescriptor: dict(mode=cudnn.ActivationMode.ELU, relu_nan_opt=NAN, coef=0.25),
    cudnn.LRNDescriptor: dict(lrn_n=5, lrn_alpha=1e-4, lrn_beta=0.75, lrn_k=2.0),
    cudnn.SpatialTransformerDescriptor: dict(
        sampler_type=cudnn.SamplerType.BILINEAR, data_type=FLOAT, dims=(1, 2, 3, 4)
    ),
    cudnn.RNNDescriptor: dict(
        algo=cudnn.RNNAlgo.STANDARD,
        cell_mode=cudnn.RNNMode.LSTM,
        bias_mode=cudnn.RNNBiasMode.NO_BIAS,
        dir_mode=cudnn.DirectionMode.BIDIRECTIONAL,
        input_mode=cudnn.RNNInputMode.LINEAR_INPUT,
        data_type=FLOAT,
        math_prec=FLOAT,
        math_type=cudnn.MathType.FMA_MATH,
        input_size=3,
        hidden_size=8,
        proj_size=4,
        num_layers=2,
        dropout_desc=None,
        aux_flags=1,
    ),
    cudnn.RNNDataDescriptor: dict(
        data_type=DataType.DOUBLE,
        layout=cudnn.RNNDataLayout.SEQ_MAJOR_UNPACKED,
        max_seq_length=20,
        vector_size=4,
        seq_lengths=tuple(range(20, 0, -1)),
        padding_fill=-0.1,
    ),
    cudnn.SeqDataDescriptor: dict(
        data_type=FLOAT, dims=(5, 2, 1, 4), axes=AXES, seq_lengths=(5, 3)
    ),
    cudnn.AttnDescriptor: dict(
        attn_mode=0,
        n_heads=2,
        sm_scaler=0.5,
        data_type=FLOAT,
        compute_prec=FLOAT,
        math_type=cudnn.MathType.DEFAULT_MATH,
        attn_dropout_desc=None,
        post_dropout_desc=None,
        q_size=8,
        k_size=7,
        v_size=6,
        q_proj_size=4,
        k_proj_size=4,
        v_proj_size=3,
        o_proj_size=5,
        qo_max_seq_length=9,
        kv_max_seq_length=10,
        max_batch_size=11,
        max_beam_size=1,
    ),
    cudnn.CTCLossDescriptor: dict(
        comp_type=FLOAT,
        norm_mode=SOFTMAX,
        ctc_grad_mode=cudnn.CTCGradMode.SKIP_OOB_GRADIENTS,
        max_label_length=30,
    ),
    cudnn.ConvolutionDescriptor: dict(
        paddings=(1, 2, 3), strides=(2, 1, 2), dilations=(1, 3, 1), mode=CROSS, compute_type=FLOAT
    ),
}


@pytest.mark.parametrize("cls", CASES, ids=lambda cls: cls.__name__)
def test_each_argument_is_a_read_only_property(cls):
    with cls(*CASES[cls].values()) as by_position, cls(**CASES[cls]) as by_name:
        for name, value in CASES[cls].items():
            found = getattr(by_position, name)
            assert found == getattr(by_name, name) == value and type(found) is type(value)
            with pytest.raises(AttributeError):
                setattr(by_name, name, value)
    for name in CASES[cls]:
        with pytest.raises(ValueError, match="closed"):
            getattr(by_name, name)


def test_reduction_is_the_model():
    op = cudnn.Reduction(cudnn.ReduceTensorOp.ADD, FLOAT)
    assert type(op) is cudnn.ReduceTensorDescriptor
    assert op.get()[2:] == (
        NanPropagation.PROPAGATE_NAN,
        cudnn.ReduceTensorIndices.NO_INDICES,
        cudnn.IndicesType.UINT32,
    )
    assert (
        cudnn.raw.cudnnSetReduceTensorDescriptor(op, cudnn.raw.CUDNN_REDUCE_TENSOR_MIN, 0, 0, 0, 0)
        == 0
    )
    assert (
        op.reduce_tensor_op
        is cudnn.Reduction.borrow(int(op)).reduce_tensor_op
        is cudnn.ReduceTensorOp.MIN
    )
    for duplicate in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="cannot be copied"):
            duplicate(op)
    with pytest.raises(TypeError, match="reduce_tensor_op must be a ReduceTensorOp"):
        cudnn.Reduction(FLOAT, FLOAT)
    cudnn.destroy_reduce_tensor_descriptor(op)
    op.close()
    assert op.closed


def test_other_whole_setters_are_class_methods():
    nhwc = cudnn.TensorDescriptor.from_4d(TensorFormat.NHWC, FLOAT, 2, 3, 4, 5)
    assert (nhwc.strides, nhwc.c, nhwc.w_stride, nhwc.get_size_in_bytes()) == (
        (60, 1, 15, 3),
        3,
        3,
        480,
    )
    assert (
        cudnn.TensorDescriptor.from_nd_ex(TensorFormat.NHWC, FLOAT, nhwc.dims).get_nd()
        == nhwc.get_nd()
    )
    assert cudnn.TensorDescriptor.from_4d_ex(*nhwc.get_4d()).get_nd() == nhwc.get_nd()
    w = cudnn.FilterDescriptor.from_4d(FLOAT, TensorFormat.NCHW, 6, 3, 3, 3)
    assert (w.k, w.get_size_in_bytes()) == (6, 648)
    conv = cudnn.ConvolutionDescriptor.from_2d(1, 0, 1, 2, 1, 1, CROSS, FLOAT)
    assert (
        conv.get_2d_forward_output_dim(nhwc, w)
        == conv.get_nd_forward_output_dim(nhwc, w)
        == (2, 6, 4, 2)
    )
    assert (conv.pad_h, conv.v) == (1, 2)
    pool = cudnn.PoolingDescriptor.from_2d(cudnn.PoolingMode.MAX, NAN, 2, 1, 0, 0, 2, 1)
    assert (pool.get_2d_forward_output_dim(nhwc), pool.window_height) == ((2, 3, 2, 5), 2)
    Loss = cudnn.CTCLossDescriptor
    assert Loss.from_v1(FLOAT).get() == FLOAT
    assert Loss.from_ex(FLOAT, SOFTMAX, NAN).get_ex() == (FLOAT, SOFTMAX, NAN)
    assert Loss.from_v8(FLOAT, SOFTMAX, NAN, 9).get_v8() == (FLOAT, SOFTMAX, NAN, 9)


def test_partial_setters_change_the_properties():
    conv, swish, rnn, transform = (
        cls(**CASES[cls])
        for cls in (
            cudnn.ConvolutionDescriptor,
            cudnn.ActivationDescriptor,
            cudnn.RNNDescriptor,
            cudnn.TensorTransformDescriptor,
        )
    )
    conv.set_group_count(4)
    conv.set_math_type(cudnn.MathType.TENSOR_OP_MATH)
    conv.set_reorder_type(cudnn.ReorderType.NO_REORDER)
    swish.set_swish_beta(1.5)
    assert (conv.group_count, conv.math_type.name, conv.reorder_type.name) == (
        4,
        "TENSOR_OP_MATH",
        "NO_REORDER",
    )
    rnn.set_clip_v8(cudnn.RNNClipMode.MINMAX, NAN, -1, 2)
    assert (swish.swish_beta, rnn.get_clip_v8()[2:]) == (1.5, (-1, 2))
    rnn.set_clip_v9(cudnn.RNNClipMode.MINMAX, -3, 4)
    assert (rnn.lclip, rnn.rclip) == (-3, 4)
    assert transform.get(4) == tuple(CASES[type(transform)].values())[1:]


def test_fused_packs_take_values_of_each_label_s_type():
    ops = cudnn.FusedOps.SCALE_BIAS_ACTIVATION_CONV_BNSTATS
    Const, Variant = cudnn.FusedOpsConstParamLabel, cudnn.FusedOpsVariantParamLabel
    const, variant = cudnn.FusedOpsConstParamPack(ops), cudnn.FusedOpsVariantParamPack(ops)
    const.set_attribute(
        Const.XDESC, cudnn.TensorDescriptor.from_4d(TensorFormat.NHWC, FLOAT, 1, 2, 3, 4)
    )
    const.set_attribute(Const.BN_MODE, cudnn.BatchNormMode.SPATIAL)
    assert const.get_attribute(Const.XDESC)[0].dims == (1, 2, 3, 4)
    assert const.get_attribute(Const.BN_MODE)[0] is cudnn.BatchNormMode.SPATIAL
    with pytest.raises(TypeError, match="FilterDescriptor"):
        const.set_attribute(Const.WDESC, const.get_attribute(Const.XDESC)[0])
    for label, value in (
        (Variant.PTR_XDATA, 4096),
        (Variant.SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES, 1 << 40),
    ):
        variant.set_attribute(label, value)
        assert variant.get_attribute(label) == value
    const.set_attribute(Const.XDESC, None)
    assert const.get_attribute(Const.XDESC)[1] is True
    assert cudnn.FusedOpsPlan(ops).ops is const.ops is variant.ops is ops
    assert not cudnn.create_dropout_descriptor().closed


def test_an_error_has_cudnn_s_own_explanation():
    with pytest.raises(cudnn.Error, match=r"BAD_PARAM: \(n <= 0\)") as caught:
        cudnn.TensorDescriptor.from_4d(TensorFormat.NCHW, FLOAT, 0, 1, 1, 1)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, cubind.Error) and error.status is cudnn.Status.BAD_PARAM
        assert error.function == "cudnnSetTensor4dDescriptor"


def test_sizes_are_checked():
    with pytest.raises(OverflowError, match="dims"):
        cudnn.TensorDescriptor(FLOAT, (1 << 32 | 1, 1, 1), (1, 1, 1))
    with pytest.raises(ValueError, match="strides must have 3 elements"):
        cudnn.TensorDescriptor(FLOAT, (1, 1, 1), (1, 1))


@pytest.mark.parametrize("rank", range(3, 9))
def test_from_array(rank):
    array = np.zeros([2] * (rank - 1) + [6], np.float16)[..., ::2].T
    found = cudnn.TensorDescriptor.from_array(array).get_nd()
    assert found == (DataType.HALF, array.shape, tuple(stride // 2 for stride in array.strides))


def test_from_array_pads_and_refuses():
    assert cudnn.TensorDescriptor.from_array(np.zeros((2, 3))).dims == (2, 3, 1, 1)
    weights = np.zeros((8, 3, 3, 4), np.float32).transpose(0, 3, 1, 2)
    assert cudnn.FilterDescriptor.from_array(weights).get_nd() == (
        FLOAT,
        TensorFormat.NHWC,
        (8, 4, 3, 3),
    )
    with pytest.raises(ValueError, match="contiguous or channels-last"):
        cudnn.FilterDescriptor.from_array(weights[::2])
    with pytest.raises(ValueError, match="no data type for int16"):
        cudnn.TensorDescriptor.from_array(np.zeros(3, np.int16))
    with pytest.raises(ValueError, match="negative strides"):
        cudnn.TensorDescriptor.from_array(np.zeros(3)[::-1])
    with pytest.raises(cudnn.Error):
        cudnn.TensorDescriptor.from_array(np.zeros([1] * 9))


def test_versions_and_logging():
    major, minor, patch = map(cudnn.get_property, cudnn.LibraryPropertyType)
    assert cudnn.get_version() == major * 10000 + minor * 100 + patch and major == cudnn.MAJOR
    assert cudnn.get_cudart_version() // 1000 == 13 and cudnn.get_max_device_version() >= 900
    assert cudnn.get_error_string(cudnn.Status.BAD_PARAM) == "CUDNN_STATUS_BAD_PARAM"
    for part in ("graph", "ops", "adv", "cnn"):
        getattr(cudnn, f"{part}_version_check")()
    seen = []
    cudnn.set_callback(cudnn.SEV_INFO_EN, "mine", lambda *arguments: seen.append(arguments))
    try:
        assert cudnn.get_callback()[0] & cudnn.SEV_INFO_EN
        cudnn.create_filter_descriptor()
    finally:
        cudnn.set_callback(0, None, None)
    assert any(data == "mine" and "cudnnCreateFilter" in text for _, data, _, text in seen)
    assert isinstance(seen[0][2], cudnn.Debug)


LEAK = """
from cubind import cudnn

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

def churn(count):
    failed = 0
    for index in range(count):
        try:
            cudnn.TensorDescriptor.from_4d(0, 0, index % 2, 1, 1, 1)
        except cudnn.Error:
            failed += 1
    return failed

churn(1000)
before = resident()
print(churn(200_000), resident() - before)
"""


def test_descriptors_do_not_leak():
    failed, growth = map(int, subprocess.check_output([sys.executable, "-c", LEAK]).split())
    assert failed == 100_000 and growth < 4 << 20
