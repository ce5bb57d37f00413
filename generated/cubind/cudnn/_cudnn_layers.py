"""Convolutions and normalizations as operations of a graph."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

from .._support.call import options
from .._support.cuda.plans.expected import Shape
from ._cudnn_layouts import data_type_of
from ._cudnn_recording import Fold, Form, Recipe, Recording
from ._cudnn_tensors import GraphTensor, computed_in, constant, narrowed, widest
from ._functions import _package as cudnn

# By the tensor that is computed.
CONVOLUTIONS = {
    "y": "OperationConvolutionForward",
    "dx": "OperationConvolutionBackwardData",
    "dw": "OperationConvolutionBackwardFilter",
}


def with_shape(tensor: GraphTensor, name: str, shape: Shape) -> GraphTensor:
    """An input may lack the axes of length one, or have more of them."""
    if tensor.shape == shape:
        return tensor
    strides = tensor._strides if tensor._is_input else None
    if strides is None or (strides := spread(tensor.shape, strides, shape)) is None:
        raise ValueError(f"{name} must have shape {shape}, not {tensor.shape}")
    return tensor._view(shape, strides)


def spread(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    """The strides for another shape, if that differs only in its axes of length one."""
    if [n for n in shape if n != 1] != [n for n in wanted if n != 1]:
        return None
    steps = (step for n, step in zip(shape, strides, strict=True) if n != 1)
    return tuple(1 if n == 1 else next(steps) for n in wanted)


def _per_axis(value: int | Sequence[int], name: str, count: int, least: int) -> list[int]:
    given = value if isinstance(value, Sequence) else [value] * count
    found = [options.integer(each, name) for each in given]
    if len(found) != count or min(found) < least:
        raise ValueError(f"{name} must be one integer or {count}, of at least {least}: {value}")
    return found


def convolution(
    recording: Recording,
    wanted: str,
    shapes: tuple[Shape, Shape],
    settings: tuple[Any, Any, Any],
    **given: GraphTensor,
) -> GraphTensor:
    """`shapes` are those of x and w, and `settings` the stride, padding and dilation."""
    x, w = shapes
    has_axes = 3 <= len(x) == len(w) <= 5 and x[0] >= 0 and min(*x[1:], *w) > 0
    if not has_axes or x[1] % w[1] or w[0] % (x[1] // w[1]):
        raise ValueError(f"x of shape {x} and w of shape {w} have no convolution")
    count, names = len(x) - 2, {"stride": 1, "padding": 0, "dilation": 1}
    steps, pads, gaps = (
        _per_axis(value, name, count, names[name])
        for name, value in zip(names, settings, strict=True)
    )
    axes = zip(x[2:], w[2:], steps, pads, gaps, strict=True)
    y = (x[0], w[0], *((n + 2 * p - g * (k - 1) - 1) // s + 1 for n, k, s, p, g in axes))
    if min(y[1:]) < 1:
        raise ValueError(f"w of shape {w} is larger than x of shape {x} with its padding")
    if "dy" in given and given["dy"].shape != y:
        raise ValueError(f"dy must have shape {y}, not {given['dy'].shape}")
    form = Form(len(x))
    if count == 1:  # which cuDNN runs as an image of one row
        form = Form(len(x), ((-3,), (-2,), (), (-1,)))
        steps, pads, gaps = [1, *steps], [0, *pads], [1, *gaps]
    compute, shape = narrowed(*given.values()), {"y": y, "dx": x, "dw": w}[wanted]
    narrow = widest({each._narrow for each in given.values()})
    result = GraphTensor(recording, shape, compute, narrow=narrow)
    result._is_product, given = True, {name: each._own() for name, each in given.items()}
    how = Recipe(
        "Convolution",
        comp_type=data_type_of(compute),
        conv_mode=cudnn.ConvolutionMode.CROSS_CORRELATION,
        spatial_dims=len(steps),
        filter_strides=steps,
        pre_paddings=pads,
        post_paddings=pads,
        dilations=gaps,
    )
    ports = given | {wanted: result}
    recording.add(Recipe(CONVOLUTIONS[wanted], form, conv_desc=how, alpha=1, beta=0, **ports))
    return result


def _rows(x: GraphTensor, weight: GraphTensor) -> tuple[Form, Shape]:
    """cuDNN sees x as rows, each as long as the weight. With the shape of the statistics."""
    rank, count = len(x.shape), len(weight.shape)
    if not count or x.shape[-count:] != weight.shape:
        raise ValueError(f"weight has shape {weight.shape}, which is not the end of x's {x.shape}")
    folds: tuple[Fold, ...] = range(-rank, -count), range(-count, 0), (), ()
    return Form(rank, folds, is_row_major=True), (*x.shape[:-count], *[1] * count)


def _require_type(element: str, **tensors: GraphTensor | None) -> None:
    for name, each in tensors.items():
        if each is not None and each._narrow != element:
            raise ValueError(f"{name} has {each._narrow} elements, but {element} is expected")


def _result(like: GraphTensor, shape: Shape, element: str) -> GraphTensor:
    made = GraphTensor(like._recording, shape, element, if_unused="scratch")
    made._computed_as = element
    return made


def norm(
    mode: str, x: GraphTensor, weight: GraphTensor, bias: GraphTensor | None, epsilon: float
) -> tuple[GraphTensor, GraphTensor, GraphTensor]:
    recording, (form, shape) = x._recording, _rows(x, weight)
    if not 0 <= options.number(epsilon, "epsilon") < inf:
        raise ValueError(f"epsilon must be finite and not negative, not {epsilon}")
    compute = narrowed(x)
    y = GraphTensor(recording, x.shape, compute, narrow=x._narrow)
    y._computed_as = x._narrow
    mean, inv_std = (_result(x, shape, compute) for _ in range(2))
    _require_type(weight._narrow, bias=bias)
    operation = Recipe(
        "OperationNormForward",
        form,
        mode=cudnn.BackendNormMode[mode],
        phase=cudnn.BackendNormFwdPhase.TRAINING,
        xdesc=x,
        scale_desc=weight,
        bias_desc=None if bias is None else with_shape(bias, "bias", weight.shape),
        epsilon_desc=constant(recording, epsilon, compute),
        ydesc=y,
        mean_desc=mean if mode == "LAYER_NORM" else None,
        inv_variance_desc=inv_std,
    )
    recording.add(operation)
    return y, mean, inv_std


def norm_backward(
    dy: GraphTensor,
    x: GraphTensor,
    weight: GraphTensor,
    mean: GraphTensor | None,
    inv_std: GraphTensor,
) -> tuple[GraphTensor, GraphTensor, GraphTensor]:
    """Of RMSNorm, if there is no mean."""
    recording, (form, shape) = x._recording, _rows(x, weight)
    dx, dweight, dbias = (_result(x, each.shape, each._narrow) for each in (x, weight, weight))
    _require_type(x._narrow, dy=dy)
    _require_type(computed_in(x), mean=mean, inv_std=inv_std)
    operation = Recipe(
        "OperationNormBackward",
        form,
        mode=cudnn.BackendNormMode["RMS_NORM" if mean is None else "LAYER_NORM"],
        dydesc=with_shape(dy, "dy", x.shape),
        xdesc=x,
        scale_desc=weight,
        mean_desc=None if mean is None else with_shape(mean, "mean", shape),
        inv_variance_desc=with_shape(inv_std, "inv_std", shape),
        dxdesc=dx,
        dscale_desc=dweight,
        dbias_desc=None if mean is None else dbias,
    )
    recording.add(operation)
    return dx, dweight, dbias
