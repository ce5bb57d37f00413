import pytest

from cubind import cudnn

from .support import close, randn, require_gpu, scratch

torch = require_gpu("torch")
describe = cudnn.TensorDescriptor.from_array
SPATIAL, EPSILON = cudnn.BatchNormMode.SPATIAL, 1e-3


class Layer:
    """The arrays of one batch normalisation, and PyTorch's results for them."""

    def __init__(self):
        self.x, self.scale, self.bias = randn(4, 3, 5, 6, grad=True), *(
            randn(3, grad=True) for _ in "ab"
        )
        self.y, self.dy, self.dx = (randn(4, 3, 5, 6) for _ in range(3))
        self.dscale, self.dbias, self.saved = randn(3), randn(3), (randn(3), randn(3))
        self.running = randn(3), randn(3).abs()
        self.expected_running = [each.clone() for each in self.running]
        self.xd, self.pd = describe(self.x), cudnn.create_tensor_descriptor()
        self.pd.derive_bn_tensor_descriptor(self.xd, SPATIAL)

    def reference(self, training):
        arguments = self.scale, self.bias, training, 0.1, EPSILON
        return torch.nn.functional.batch_norm(self.x, *self.expected_running, *arguments)

    def check_training(self):
        expected = self.reference(True)
        gradients = torch.autograd.grad(expected, (self.x, self.scale, self.bias), self.dy)
        found = self.y, self.dx, self.dscale, self.dbias, *self.running
        for pair in zip(found, (expected, *gradients, *self.expected_running), strict=True):
            close(*pair)


@pytest.fixture
def n():
    return Layer()


def test_batch_normalization(handle, n):
    assert n.pd.dims == (1, 3, 1, 1)
    tensors = 1, 0, n.xd, n.x, n.xd, n.y, n.pd, n.scale, n.bias
    handle.batch_normalization_forward_inference(SPATIAL, *tensors, *n.running, EPSILON)
    close(n.y, n.reference(False))
    handle.batch_normalization_forward_training(
        SPATIAL, *tensors, 0.1, *n.running, EPSILON, *n.saved
    )
    handle.batch_normalization_backward(
        SPATIAL,
        1,
        0,
        1,
        0,
        n.xd,
        n.x,
        n.xd,
        n.dy,
        n.xd,
        n.dx,
        n.pd,
        n.scale,
        n.dscale,
        n.dbias,
        EPSILON,
        *n.saved,
    )
    n.check_training()


def test_batch_normalization_ex(handle, n, workspace):
    mode, xd = (SPATIAL, cudnn.BatchNormOps.BN), n.xd
    forward = handle.get_batch_normalization_forward_training_ex_workspace_size(
        *mode, xd, None, xd, n.pd, None
    )
    backward = handle.get_batch_normalization_backward_ex_workspace_size(
        *mode, xd, None, xd, None, xd, n.pd, None
    )
    reserve = handle.get_batch_normalization_training_ex_reserve_space_size(*mode, None, xd)
    last = EPSILON, *n.saved, None, workspace(max(forward, backward)), scratch(reserve)
    handle.batch_normalization_forward_training_ex(
        *mode, 1, 0, xd, n.x, None, None, xd, n.y, n.pd, n.scale, n.bias, 0.1, *n.running, *last
    )
    handle.batch_normalization_backward_ex(
        *mode,
        1,
        0,
        1,
        0,
        xd,
        n.x,
        None,
        None,
        xd,
        n.dy,
        None,
        None,
        xd,
        n.dx,
        n.pd,
        n.scale,
        n.bias,
        n.dscale,
        n.dbias,
        *last,
    )
    n.check_training()


def test_normalization(handle, n, workspace):
    mode = cudnn.NormMode.CHANNEL, cudnn.NormOps.NORM, cudnn.NormAlgo.STANDARD
    xd, pd, md = n.xd, cudnn.create_tensor_descriptor(), cudnn.create_tensor_descriptor()
    cudnn.derive_norm_tensor_descriptor(pd, md, xd, mode[0])
    first = *mode, 1, 0, xd, n.x, pd, n.scale, n.bias
    handle.normalization_forward_inference(
        *first, md, *n.running, None, None, None, xd, n.y, EPSILON
    )
    close(n.y, n.reference(False))
    forward = handle.get_normalization_forward_training_workspace_size(
        *mode, xd, None, xd, pd, None, md
    )
    backward = handle.get_normalization_backward_workspace_size(
        *mode, xd, None, xd, None, xd, pd, None, md
    )
    reserve = handle.get_normalization_training_reserve_space_size(*mode, None, xd)
    spaces = workspace(max(forward, backward)), scratch(reserve)
    handle.normalization_forward_training(
        *first, 0.1, md, *n.running, EPSILON, *n.saved, None, None, None, xd, n.y, *spaces
    )
    handle.normalization_backward(
        *mode,
        1,
        0,
        1,
        0,
        xd,
        n.x,
        None,
        None,
        xd,
        n.dy,
        None,
        None,
        xd,
        n.dx,
        pd,
        n.scale,
        n.bias,
        n.dscale,
        n.dbias,
        EPSILON,
        md,
        *n.saved,
        None,
        *spaces,
    )
    n.check_training()


def test_fused_statistics(handle, n):
    ops = cudnn.FusedOps.BN_FINALIZE_STATISTICS_INFERENCE
    const, variant = cudnn.FusedOpsConstParamPack(ops), cudnn.FusedOpsVariantParamPack(ops)
    Const, Variant = cudnn.FusedOpsConstParamLabel, cudnn.FusedOpsVariantParamLabel
    arrays = {"SCALE": n.scale, "BIAS": n.bias, "EQSCALE": n.dscale, "EQBIAS": n.dbias}
    arrays |= {"RUNNING_MEAN": n.running[0], "RUNNING_VAR": n.running[1]}
    const.set_attribute(Const.BN_MODE, SPATIAL)
    const.set_attribute(Const.BN_SCALEBIAS_MEANVAR_DESC, n.pd)
    const.set_attribute(Const.BN_EQSCALEBIAS_DESC, n.pd)
    for name, array in arrays.items():
        const.set_attribute(
            Const[f"BN_{name}_PLACEHOLDER"], cudnn.FusedOpsPointerPlaceHolder.ELEM_ALIGNED
        )
        variant.set_attribute(Variant[f"PTR_BN_{name}"], array)
    variant.set_attribute(Variant.SCALAR_DOUBLE_BN_EPSILON, EPSILON)
    with cudnn.FusedOpsPlan(ops) as plan:
        assert handle.make_fused_ops_plan(plan, const) == 0
        handle.fused_ops_execute(plan, variant)
    close(n.x * n.dscale[:, None, None] + n.dbias[:, None, None], n.reference(False))
