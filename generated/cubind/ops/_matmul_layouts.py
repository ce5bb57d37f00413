"""A product's arrays as matrices, and the layouts in which cuBLASLt takes them."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod

from .._support.cuda.plans.expected import MOST_ALIGNMENT, long_axes
from .._support.cuda.plans.matrices import Matrices, batch_of
from ..cublaslt._cublaslt_scales import BLOCK
from ._operator import Layout, Shape


def _expanded(layout: Layout, shape: Shape) -> Layout:
    axes = zip(layout.shape, layout.strides, strict=True)
    strides = [0] * len(shape) + [step * (n > 1) for n, step in axes]
    return layout._replace(shape=shape, strides=tuple(strides[len(strides) - len(shape) :]))


def _with_axis(layout: Layout, at: int) -> Layout:
    shape, strides = ((*each[:at], 1, *each[at:]) for each in (layout.shape, layout.strides))
    return layout._replace(shape=shape, strides=strides)


def _stored_as(a: str, result: str) -> str:
    """The type in which cuBLASLt gives a product, which may then need converting to `result`."""
    if a == result or "float" not in a or "float" not in result:
        return result
    if "float8" in a and result != "float64":
        return result
    return "float64" if a == "float64" else "float32"


def _is_one_row(bias: Layout) -> bool:
    steps = (step for _, step in long_axes(bias.shape[:-1], bias.strides[:-1]))
    return 0 not in bias.shape and not any(steps)


def as_matrices(arrays: Mapping[str, Layout], out: Layout) -> dict[str, Layout]:
    """An operand has the whole batch or none. The bias is one row, or has the result's shape."""
    found = {"a": arrays["a"], "b": arrays["b"], "out": out}
    if "bias" in arrays:
        found["bias"] = _expanded(arrays["bias"], out.shape)
    for factor, from_end in (("b", 0), ("a", 1)):
        if len(found[factor].shape) == 1:
            for name in found.keys() & {factor, "out", "bias"}:
                found[name] = _with_axis(found[name], len(found[name].shape) - from_end)
    for name in "ab":
        if prod((shape := found[name].shape)[:-2]) == 1:
            found[name] = _last_axes(found[name], 2)
        else:
            found[name] = _expanded(found[name], found["out"].shape[:-2] + shape[-2:])
    a = found["a"].element
    element = _stored_as(a, out.element)
    # Beside FP8, an epilogue's bias has 16 bits, too few for a result in float32.
    takes_row = has_epilogues(element) and not ("float8" in a and element == "float32")
    if takes_row and (bias := found.get("bias")) and _is_one_row(bias):
        found["bias"] = _last_axes(bias, 1)
    return found


def _last_axes(layout: Layout, count: int) -> Layout:
    return layout._replace(shape=layout.shape[-count:], strides=layout.strides[-count:])


def has_epilogues(element: str) -> bool:
    return "float" in element and element != "float64"


def as_rows(layout: Layout) -> Layout:
    """Its batch and its rows as one axis. It raises if no one stride leads through them."""
    count, step = prod(layout.shape[:-1]), 1
    if 0 not in layout.shape:
        count, step = batch_of(layout.expected(), 1)
    return layout._replace(shape=(count, layout.shape[-1]), strides=(step, layout.strides[-1]))


def _suitable(layout: Layout, is_flat: bool, by_rows: bool | None, is_strict: bool) -> Layout:
    """Itself if cuBLASLt can take it, and otherwise a dense one. `by_rows` may demand an order."""
    try:
        seen = (as_rows(layout) if is_flat else layout).expected()
        is_aligned = seen.run_alignment == MOST_ALIGNMENT or not is_strict
        has_order = by_rows in (None, Matrices.of(seen, by_rows is not False).is_row_major)
        batch_of(seen)
        if has_order and is_aligned and not layout.is_reversed:
            return layout
    except ValueError:
        pass
    *batch, rows, columns = range(len(layout.shape))
    return Layout.dense(*layout[:2], (*batch, columns, rows) if by_rows is False else None)


def planned_matrices(actual: Mapping[str, Layout], is_flat: bool) -> dict[str, Layout]:
    """Operands of 8 bits must be aligned, and run along k."""
    a, b, out = actual["a"], actual["b"], actual["out"]
    if (element := _stored_as(a.element, out.element)) != out.element:
        out = Layout.dense(element, out.shape)
    is_narrow = a.element.endswith("int8") or "float8" in a.element
    found = {
        "a": _suitable(a, is_flat, True if is_narrow else None, is_narrow),
        "b": _suitable(b, False, False if is_narrow else None, is_narrow),
        "out": _suitable(out, is_flat, True, is_narrow),
    }
    if bias := actual.get("bias"):
        dense = Layout.dense("bfloat16" if "float8" in out.element else out.element, bias.shape)
        as_it_is = dense._replace(alignment=bias.alignment)
        found["bias"] = as_it_is if bias.is_like(as_it_is) else dense
    return found


def for_each_matrix(scale: Layout, a: Layout) -> Layout:
    """The scales of a's rows, or of its blocks, with a's batch, which is to become rows too."""
    (*batch, m, _), (*own, count, along) = (
        a.shape,
        (1, 1, *scale.shape)[-max(len(scale.shape), 2) :],
    )
    pairs = zip(own[::-1], batch[::-1], strict=False)
    has_batch = len(own) <= len(batch) and all(n in (1, other) for n, other in pairs)
    if not has_batch or not (count in (1, m) or count * BLOCK == m):
        shapes = f"has shape {scale.shape}, but a has {a.shape}"
        raise ValueError(f"a_scale {shapes}; it needs a row for each row, or each whole {BLOCK}")
    return _expanded(scale, (*batch, count if count * BLOCK == m and count > 1 else m, along))


def planned_scale(scale: Layout | type) -> Layout:
    if not isinstance(scale, Layout):
        return Layout.dense("float32", ())
    is_plain = all(step > 0 for _, step in long_axes(scale.shape, scale.strides))
    return (
        scale if is_plain and scale.element == "float32" else Layout.dense("float32", scale.shape)
    )
