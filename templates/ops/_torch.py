"""The operators for PyTorch: at once, under autograd, or as `torch.ops` where it is tracing."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._support import PACKAGE
from .._support.cuda.streams.current import cupy_stream
from .._support.interop.arrays import element_name
from ._cache import NAMES, operator_named
from ._eager import Eager
from ._operator import Layout, Library, Options, alignment_at, no_gradient
from ._torch_symbols import results_with_symbols

_PLAIN = Tensor, torch.nn.Parameter
_SYMBOLS = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
_KEYWORDS = type(None), bool, int, float, str, torch.dtype, *_SYMBOLS
_NAMESPACE = PACKAGE.replace(".", "_")


@cache
def _dtype(element: str) -> torch.dtype:
    if not isinstance(found := getattr(torch, element, None), torch.dtype):
        raise ValueError(f"PyTorch has no type {element}")
    return found


class _Torch(Eager):
    array, has_graph_pool = Tensor, True
    stream = staticmethod(getattr(torch._C, "_cuda_getCurrentRawStream", int))
    other_stream = staticmethod(cupy_stream)

    def describe(self, array: Any) -> tuple[int, int, tuple[Any, ...]]:
        address = array.data_ptr()
        return address, array.get_device(), (array.dtype, array.shape, array.stride(), address & 15)

    @staticmethod
    def layout(dtype: Any, shape: Any, strides: Any, misalignment: int) -> Layout:
        return Layout(element_name(dtype), tuple(shape), strides, alignment_at(misalignment))

    def allocate(self, layout: Layout, device: Any) -> tuple[Any, int]:
        made = _empty(layout, device)
        return made, made.data_ptr()


def _empty(layout: Layout, device: Any) -> Tensor:
    return torch.empty_strided(layout[1], layout[2], dtype=_dtype(layout[0]), device=device)


_compute = _Torch().compute


def _autocast(name: str, given: dict[str, Any]) -> dict[str, Any]:
    narrow, names = torch.get_autocast_dtype("cuda"), operator_named(name).autocast
    kinds = torch.float32, torch.float16, torch.bfloat16
    return given | {
        k: e.to(narrow) for k, e in given.items() if k in names and getattr(e, "dtype", 0) in kinds
    }


def apply(name: str, given: dict[str, Any], options: Options, out: Any = None) -> Sequence[Any]:
    if torch.is_autocast_enabled("cuda") and out is None:
        given = _autocast(name, given)
    is_traced, is_tracked = _is_tracing(), False
    for label, each in given.items():
        if type(each) not in _PLAIN:
            is_traced = is_traced or isinstance(each, Tensor)
        elif each.is_neg() or each.is_conj():
            given[label] = each.resolve_neg().resolve_conj()
        is_tracked = is_tracked or getattr(each, "requires_grad", False)
    # The function raises for a tangent, which would otherwise be lost.
    is_tracked = (is_tracked and torch.is_grad_enabled()) or forward_ad._current_level >= 0
    if out is not None:
        return [_into(out, name, given, options, is_traced or is_tracked)]
    if is_tracked:
        name = operator_named(name).for_gradients or name
    if is_traced:
        return _OPERATORS[name](*_encoded(name, given, options))  # type: ignore[no-any-return]
    if is_tracked:
        return _Tracked.apply(name, (*given,), options, *given.values())  # type: ignore[no-any-return]
    return _compute(name, given, options)


def _is_tracing() -> bool:
    c = torch._C
    return bool(
        c._len_torch_dispatch_stack() or c._are_functorch_transforms_active() or c._is_tracing()
    )


def _into(out: Any, name: str, given: dict[str, Any], options: Options, is_indirect: bool) -> Any:
    if not isinstance(out, Tensor):
        raise TypeError(f"out must be a tensor, not {type(out).__name__}")
    is_special = type(out) not in _PLAIN or out.requires_grad or out.is_neg() or out.is_conj()
    if not (is_indirect or is_special or out.is_inference()):
        torch.autograd.graph.increment_version(out)
        return _compute(name, given, options, out)[0]
    with torch.autocast("cuda", enabled=False):
        result = apply(name, given, options)[0]
    if (out.dtype, out.shape) != (result.dtype, result.shape):
        shown = f"{result.dtype} of shape {tuple(result.shape)}"
        raise ValueError(f"out must be {shown}, not {out.dtype} of shape {tuple(out.shape)}")
    return out.copy_(result)


# Gradients


def _apply_backward(name: str, given: dict[str, Any], options: Options) -> Sequence[Any]:
    if name == "attention_backward" and torch.are_deterministic_algorithms_enabled():
        options = *options[:-2], True, options[-1]
    with torch.autocast("cuda", enabled=False):
        return apply(name, given, options)


_LIBRARY = Library(_apply_backward, torch.broadcast_to, Tensor.to, lambda x: x.mT.conj())


def _remember(ctx: Any, name: str, given: dict[str, Any], options: Options, results: Any) -> None:
    tensors = {label: each for label, each in given.items() if isinstance(each, Tensor)}
    ctx.name_, ctx.options, ctx.labels = name, options, [*tensors]
    ctx.given = given | dict.fromkeys(tensors)
    ctx.wanted = [label for label, each in tensors.items() if each.requires_grad]
    ctx.save_for_backward(*tensors.values(), *operator_named(name).saved(results, options))


def _gradients(ctx: Any, gradient: Tensor) -> dict[str, Tensor]:
    saved = ctx.saved_tensors
    given, results = (
        ctx.given | dict(zip(ctx.labels, saved, strict=False)),
        saved[len(ctx.labels) :],
    )
    problem = given, ctx.options, results, gradient, ctx.wanted
    found = operator_named(ctx.name_).gradients(_LIBRARY, *problem)
    return {
        k: found[k] if k in found else _refuse(gradient, given[k], ctx.name_, k) for k in ctx.wanted
    }


class _Tracked(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, name: str, labels: Any, options: Options, *values: Any) -> Any:
        results = _compute(name, given := dict(zip(labels, values, strict=True)), options)
        _remember(ctx, name, given, options, results)
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        present = [each for each in gradients if each is not None]
        found = _gradients(ctx, present[0]) if present else {}
        return None, None, None, *map(found.get, ctx.given)


@torch.library.custom_op(f"{_NAMESPACE}::no_gradient", mutates_args=())  # type: ignore[untyped-decorator]
def _refuse(gradient: Tensor, operand: Tensor, operator: str, name: str) -> Tensor:
    """An operator, so that a compiled graph raises only if its backward pass is run."""
    raise no_gradient(operator, name)


_refuse.register_fake(lambda gradient, operand, operator, name: torch.empty_like(operand))


# Each of `torch.ops` takes the tensors, the numbers that are symbols, and the rest as JSON.


def _require_plain(name: str, kind: Any, value: Any) -> None:
    """Anything else would come back from JSON as another type."""
    is_renamed = isinstance(value, str) and kind != "str"  # as NumPy's types are, by torch.compile
    if type(value) is tuple:
        for pair in zip(kind, value, strict=True):
            _require_plain(name, *pair)
    elif is_renamed or type(value) not in _KEYWORDS:
        wanted = "a number, a string, a torch.dtype, None or a tuple of those"
        shown = f"NumPy's {value}" if is_renamed else type(value).__name__
        raise TypeError(f"where PyTorch traces, {name} must be {wanted}, not {shown}")


def _encoded(
    name: str, given: dict[str, Any], options: Options
) -> tuple[list[Tensor], list[Any] | None, str]:
    tensors, numbers = list[Tensor](), list[Any]()

    def place(value: Any) -> Any:
        """A tensor's or a symbol's is an object, as no option is."""
        if isinstance(value, int | float):
            return value
        if not isinstance(value, Tensor) and type(value) not in _SYMBOLS:
            raise TypeError(
                f"PyTorch can trace only tensors and numbers, not {type(value).__name__}"
            )
        (tensors if isinstance(value, Tensor) else numbers).append(value)
        return {"tensor": isinstance(value, Tensor)}

    def encoded(value: Any) -> Any:
        if isinstance(value, torch.SymInt | torch.SymFloat) and operator_named(name).takes_symbols:
            return place(value)
        if isinstance(value, torch.dtype):
            return {"dtype": element_name(value)}
        if type(value) not in _SYMBOLS:
            raise TypeError(f"PyTorch cannot trace an option of type {type(value).__name__}")
        return _SYMBOLS[type(value)](value)

    for keyword in options[1] if name == "fused" else ():
        _require_plain(*keyword)
    text = json.dumps([[(k, place(each)) for k, each in given.items()], options], default=encoded)
    return tensors, numbers or None, text  # torch.export cannot save an empty list


def _restored(value: Any, sources: dict[bool, Iterator[Any]]) -> Any:
    """As a closure it would refer to itself, and keep the tensors until a garbage collection."""
    if isinstance(value, dict):
        return _dtype(value["dtype"]) if "dtype" in value else next(sources[value["tensor"]])
    return tuple(_restored(each, sources) for each in value) if isinstance(value, list) else value


def _decoded(tensors: Any, numbers: Any, text: str) -> tuple[dict[str, Any], Options]:
    given, options = _restored(_parsed(text), {True: iter(tensors), False: iter(numbers or ())})
    return dict(given), options


_parsed = lru_cache(1024)(json.loads)


def _real(name: str, tensors: Any, numbers: Any, text: str) -> list[Tensor]:
    return _compute(name, *_decoded(tensors, numbers, text))


def _fake(name: str, tensors: Any, numbers: Any, text: str) -> list[Tensor]:
    given, options = _decoded(tensors, numbers, text)
    layouts = {
        label: (
            Layout(element_name(e.dtype), tuple(e.shape), e.stride())
            if isinstance(e, Tensor)
            else _SYMBOLS.get(type(e), type(e))
        )
        for label, e in given.items()
    }
    results = results_with_symbols(operator_named(name), layouts, options)
    return [_empty(each, tensors[0].device) for each in results]


def _register(name: str) -> Any:
    def setup(ctx: Any, inputs: Any, output: Any) -> None:
        _remember(ctx, name, *_decoded(*inputs), output)

    def backward(ctx: Any, gradients: Any) -> Any:
        found = _gradients(ctx, gradients[0])
        return [*map(found.get, ctx.labels)], None, None

    schema = "(Tensor[] tensors, Scalar[]? numbers, str options) -> Tensor[]"
    made = torch.library.custom_op(
        f"{_NAMESPACE}::{name}", partial(_real, name), mutates_args=(), schema=schema
    )
    made.register_fake(partial(_fake, name))
    made.register_autograd(backward, setup_context=setup)
    return made


_OPERATORS = {name: _register(name) for name in NAMES}
