"""A matrix product with a bias and an activation, through `cublaslt.MatmulPlan`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from math import prod
from typing import Any

from .._support.cuda.kernels.elementwise import FLOATS
from .._support.interop.arrays import element_name
from .._support.memory.elements import ITEMSIZES
from ..cublaslt import Epilogue, MatmulPlan
from ._activations import FORMULAS, Activated, gradient_of
from ._dispatch import token_of
from ._matmul_layouts import (
    as_matrices,
    as_rows,
    for_each_matrix,
    has_epilogues,
    planned_matrices,
    planned_scale,
)
from ._operator import Given, Layout, Library, Operator, Options, Run, Shape, arrays_in
from ._options import keyword
from ._runs import Executed, move, staged

_SCALES = "a_scale", "b_scale", "out_scale"
_RESULTS = {"int8": "int32", "float8_e4m3fn": "bfloat16", "float8_e5m2": "bfloat16"}
_EPILOGUES = {"relu": Epilogue.RELU, "gelu_tanh": Epilogue.GELU}


def _broadcast(first: Shape, second: Shape) -> Shape:
    pairs = [*zip_longest(first[::-1], second[::-1], fillvalue=1)][::-1]
    if not all(m == 1 or n == 1 or m == n for m, n in pairs):
        raise ValueError(f"the shapes {first} and {second} do not broadcast")
    return tuple(n if m == 1 else m for m, n in pairs)


def _kind(element: str) -> str:
    """Any floating-point type can be converted to any other."""
    return "float" if "float" in element else element


class _Product(Executed):
    """A MatmulPlan has its result third."""

    def __call__(self, stream: int, values: tuple[Any, ...], workspace: int) -> None:
        super().__call__(stream, (values[0], values[1], values[-1], *values[2:-1]), workspace)


class Matmul(Operator):
    autocast = "a", "b", "bias"

    def results(self, given: Given, options: Options) -> list[Layout]:
        arrays, (activation, dtype) = arrays_in(given, _SCALES), options
        a, b = arrays["a"], arrays["b"]
        if activation is not None and activation not in FORMULAS:
            raise ValueError(f"activation must be one of {', '.join(FORMULAS)}, not {activation!r}")
        is_fp8 = "float8" in a.element and "float8" in b.element
        if a.element != b.element and not is_fp8:
            raise TypeError(f"a is {a.element} and b is {b.element}, but they must have one type")
        if not is_fp8 and (scales := given.keys() & _SCALES):
            raise ValueError(f"{min(scales)} is for FP8, but a is {a.element}")
        if not (a.shape and b.shape) or a.shape[-1] != b.shape[-2:][0]:
            raise ValueError(f"arrays of shapes {a.shape} and {b.shape} have no product")
        columns = b.shape[-1:] if len(b.shape) > 1 else ()
        shape = *_broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns
        if "bias" in arrays and _broadcast(arrays["bias"].shape, shape) != shape:
            raise ValueError(f"bias has shape {arrays['bias'].shape}, and not one within {shape}")
        element = _RESULTS.get(a.element, a.element) if dtype is None else element_name(dtype)
        if element not in (FLOATS if "float" in element else ITEMSIZES):
            raise ValueError(f"the result cannot have elements of type {element!r}")
        if "out_scale" in given and "float8" not in element:
            raise ValueError(f"out_scale is for a result in FP8, not in {element}")
        allowed = _EPILOGUES if "float8" in element else FORMULAS if "float" in element else ()
        if activation and activation not in allowed:
            raise ValueError(f"a result of {element} cannot have the activation {activation}")
        if (bias := arrays.get("bias")) and _kind(bias.element) != _kind(element):
            raise TypeError(f"bias is {bias.element}, but the result is {element}")
        return [Layout.dense(element, shape)]

    def prepare(self, given: Given, results: Sequence[Layout], options: Options) -> Run:
        activation, actual = options[0], as_matrices(arrays_in(given, _SCALES), results[0])
        out, is_flat = actual["out"], len(actual["b"].shape) == 2  # one product has all the rows
        planned = planned_matrices(actual, is_flat)
        planned |= {name: planned_scale(given[name]) for name in given.keys() & _SCALES}
        rows = {"a", "c", "out"} if is_flat else set()
        if (
            is_flat
            and len(actual["a"].shape) > 2
            and isinstance(by := given.get("a_scale"), Layout)
        ):
            if prod(by.shape) > 1:
                actual["a_scale"] = for_each_matrix(by, actual["a"])
                planned["a_scale"] = Layout.dense("float32", actual["a_scale"].shape)
                rows.add("a_scale")
        examples = {name: planned[name] for name in given}
        if "bias" in given and len(actual["bias"].shape) > 1:
            examples = {"c" if name == "bias" else name: e for name, e in examples.items()}
        examples["out"] = planned["out"]
        for name in examples.keys() & rows:
            examples[name] = as_rows(examples[name])
        epilogue = _EPILOGUES.get(activation) if has_epilogues(planned["out"].element) else None
        named = {name: each.expected() for name, each in examples.items()}
        run: Run = _Product(MatmulPlan(**named, epilogue=epilogue))
        if activation and not epilogue:
            run = Activated(run, activation, planned["out"])
        moves = [move(actual.get(name, given[name]), planned[name]) for name in given]
        return staged(run, [*moves, move(out, planned["out"], is_result=True)])

    def saved(self, results: Sequence[Any], options: Options) -> Sequence[Any]:
        return results if options[0] == "relu" else ()

    def gradients(
        self,
        library: Library,
        given: Mapping[str, Any],
        options: Options,
        results: Sequence[Any],
        gradient: Any,
        wanted: Collection[str],
    ) -> dict[str, Any]:
        def product(a: Any, b: Any) -> Any:
            return library.apply("matmul", {"a": a, "b": b}, (None, None))[0]

        (activation, dtype), a, b, found = options, given["a"], given["b"], {}
        if any("float8" in str(each.dtype) for each in (a, gradient)):
            return {}
        if activation:  # any but ReLU needs the sums, which are computed again
            (sums,) = results or library.apply("matmul", dict(given), (None, dtype))
            constants = (keyword("activation", activation),)
            inputs = {"input 0": gradient, "input 1": sums}
            (gradient,) = library.apply("fused", inputs, (token_of(gradient_of), constants))
        if "bias" in wanted:
            found["bias"] = library.summed_to(gradient, given["bias"])
        gradient = library.cast(gradient, a.dtype)
        if b.ndim == 1:
            b, gradient = b[:, None], gradient[..., None]
        if a.ndim == 1:
            a, gradient = a[None], gradient[..., None, :]
        if "a" in wanted:
            found["a"] = library.summed_to(product(gradient, library.adjoint(b)), a)
        if "b" in wanted:
            if b.ndim == 2:  # one product sums over the batch
                a, gradient = (e.reshape(prod(e.shape[:-1]), e.shape[-1]) for e in (a, gradient))
            found["b"] = library.summed_to(product(library.adjoint(a), gradient), b)
        return {name: each.reshape(given[name].shape) for name, each in found.items()}
