import gc

import pytest

from cubind import cudnn, driver
from cubind.cudnn import backend

from .support import close, randn, require_gpu, scratch

torch = require_gpu("torch")
FLOAT, tensor = cudnn.DataType.FLOAT, backend.Tensor.from_array


def convolution(x, w, y, compute=FLOAT, alpha=1.0):
    mode = cudnn.ConvolutionMode.CROSS_CORRELATION
    sizes = dict.fromkeys(("dilations", "filter_strides", "pre_paddings", "post_paddings"), (1, 1))
    conv = backend.Convolution(comp_type=compute, conv_mode=mode, spatial_dims=2, **sizes)
    return backend.OperationConvolutionForward(conv_desc=conv, x=x, w=w, y=y, alpha=alpha, beta=0.0)


def pointwise(name, **tensors):
    op = backend.Pointwise(mode=cudnn.PointwiseMode[name], math_prec=FLOAT)
    return backend.OperationPointwise(pw_descriptor=op, **tensors)


def nhwc(*shape):
    return randn(*shape, dtype=torch.float16).contiguous(memory_format=torch.channels_last)


def test_fused_convolution_bias_relu(handle):
    arrays = x, w, b, y = (
        nhwc(4, 16, 8, 8),
        nhwc(32, 16, 3, 3),
        nhwc(1, 32, 1, 1),
        nhwc(4, 32, 8, 8),
    )
    tensors = xt, wt, bt, yt = [tensor(each) for each in arrays]
    summed, biased = (tensor(y, is_virtual=True, data_type=FLOAT) for _ in "ab")
    plan = backend.Plan(
        handle,
        [
            convolution(xt, wt, summed),
            pointwise("ADD", xdesc=summed, bdesc=bt, ydesc=biased),
            pointwise("RELU_FWD", xdesc=biased, ydesc=yt),
        ],
    )
    gc.collect()
    plan.execute(dict(zip(tensors, arrays, strict=True)))
    close(y, (torch.nn.functional.conv2d(x.float(), w.float(), padding=1) + b).relu(), 2e-2)


@pytest.mark.parametrize(
    "dtype, compute", [(torch.float32, FLOAT), (torch.float64, cudnn.DataType.DOUBLE)]
)
def test_alpha_follows_the_type(handle, dtype, compute):
    arrays = x, w, y = [
        randn(*shape, dtype=dtype) for shape in ((2, 3, 5, 5), (4, 3, 3, 3), (2, 4, 5, 5))
    ]
    tensors = [tensor(each) for each in arrays]
    plan = backend.Plan(handle, [convolution(*tensors, compute, alpha=2.5)])
    plan.execute(dict(zip(tensors, arrays, strict=True)), scratch(plan.workspace_size))
    close(y, 2.5 * torch.nn.functional.conv2d(x, w, padding=1), 3e-2)


@pytest.fixture
def matmul(handle):
    arrays = [
        randn(*shape, dtype=torch.bfloat16) for shape in ((2, 32, 64), (2, 64, 16), (2, 32, 16))
    ]
    a, b, c = tensors = [tensor(each) for each in arrays]
    op = backend.OperationMatmul(adesc=a, bdesc=b, cdesc=c, desc=backend.Matmul(comp_type=FLOAT))
    return backend.Plan(handle, [op]), dict(zip(tensors, arrays, strict=True))


def test_matmul(matmul):
    plan, arrays = matmul
    plan.execute(arrays)
    a, b, c = arrays.values()
    close(c, a.float() @ b.float(), 5e-2)


def test_arrays_are_checked(matmul):
    plan, arrays = matmul
    first, array = next(iter(arrays.items()))
    for wrong, message in (
        (array.float(), "float32 elements"),
        (array[:1], "bytes"),
        (array.data_ptr() + 2, "aligned"),
    ):
        with pytest.raises(ValueError, match=message):
            plan.execute(arrays | {first: wrong})
    del arrays[first]
    with pytest.raises(ValueError, match="has no array"):
        plan.execute(arrays)


def test_a_number_by_value(handle):
    x, y = nhwc(2, 16, 4, 4), nhwc(2, 16, 4, 4)
    ones = dict.fromkeys(("dimensions", "strides"), (1, 1, 1, 1))
    factor = backend.Tensor(
        data_type=FLOAT, unique_id=1, byte_alignment=4, is_by_value=True, **ones
    )
    xt, yt = tensor(x), tensor(y)
    backend.Plan(handle, [pointwise("MUL", xdesc=xt, bdesc=factor, ydesc=yt)]).execute(
        {xt: x, yt: y, factor: 3}
    )
    close(y, 3 * x, 1e-2)


def test_questions_about_other_descriptors(handle):
    def graph(n):
        shapes = (n, 16, 8, 8), (32, 16, 3, 3), (n, 32, 8, 8)
        operation = convolution(*(tensor(nhwc(*shape)) for shape in shapes))
        return backend.OperationGraph(handle=handle, ops=[operation], is_dynamic_shape_enabled=True)

    x = nhwc(4, 16, 8, 8)
    relu = backend.Plan(handle, [pointwise("RELU_FWD", xdesc=tensor(x), ydesc=tensor(x))])
    assert graph(4).is_same_topology(graph(8)) and not graph(4).is_same_topology(relu.graph)
    with pytest.raises(TypeError, match="OperationGraph"):
        graph(4).is_same_topology(relu.execution_plan)
    cache = backend.KernelCache(operation_graph=graph(4))
    offered = backend.EngineHeuristics(operation_graph=graph(4), mode=cudnn.BackendHeurMode.A)
    assert cache.is_enginecfg_kernel_cached(offered.results[0]) is False


def test_read_only_attributes(handle):
    op = convolution(
        *(tensor(nhwc(*shape)) for shape in ((4, 16, 8, 8), (32, 16, 3, 3), (4, 32, 8, 8)))
    )
    plan = backend.Plan(handle, [op])
    config = plan.execution_plan.engine_config
    assert (
        plan.graph.engine_global_count > 1
        and plan.graph.ops == (op,)
        and plan.graph.handle is handle
    )
    assert config.workspace_size == plan.workspace_size
    assert plan.execution_plan.json_representation
    engine = backend.Engine(operation_graph=plan.graph, global_index=config.engine.global_index)
    assert all(isinstance(note, cudnn.BackendNumericalNote) for note in engine.numerical_note)
    assert all(isinstance(note, cudnn.BackendBehaviorNote) for note in engine.behavior_note)
    offered = backend.EngineHeuristics(operation_graph=plan.graph, mode=cudnn.BackendHeurMode.A)
    tuned = next(each for each in offered.results if each.knob_choices)
    engine = backend.Engine(operation_graph=plan.graph, global_index=tuned.engine.global_index)
    knobs = {knob.type: knob for knob in engine.knob_info}
    for choice in tuned.knob_choices:
        knob = knobs[choice.knob_type]
        assert knob.minimum_value <= choice.knob_value <= knob.maximum_value and knob.stride > 0
    for each in (plan.graph, plan.execution_plan, offered, tuned, engine, knob, choice):
        for name in each._attributes:
            try:
                getattr(each, name)
            except cudnn.Error as error:  # some are for later versions to fill in
                assert error.status == cudnn.Status.NOT_SUPPORTED, name
    assert backend.DeviceProperties(handle=handle).json_representation.startswith(b"{")


def test_populating_a_cuda_graph(handle):
    x, y, other = (nhwc(2, 16, 4, 4) for _ in range(3))
    xt, yt = tensor(x), tensor(y)
    plan = backend.Plan(handle, [pointwise("RELU_FWD", xdesc=xt, ydesc=yt)])
    space, ids = scratch(plan.workspace_size + 1), [xt.unique_id, yt.unique_id]
    first, second = (
        backend.VariantPack(unique_ids=ids, data_pointers=[x, out], workspace=space)
        for out in (y, other)
    )
    graph = driver.Graph()
    handle.backend_populate_cuda_graph(plan.execution_plan, first, graph)
    handle.backend_update_cuda_graph(plan.execution_plan, second, graph)
    driver.GraphExec(graph).launch()
    driver.ctx_synchronize()
    assert torch.equal(other, x.relu())
