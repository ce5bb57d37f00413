"""Attention and its gradients, through `cudnn.GraphBuilder`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._support.call import options as checked
from ..cudnn import GraphBuilder, GraphPlan
from ..cudnn._cudnn_attention import SCALES
from ..cudnn._cudnn_attention import Attention as Operation
from ._attention_sizes import Sizes, planned_layouts, simplified
from ._cache import shared
from ._operator import Given, Layout, Library, Operator, Options, Run, arrays_in
from ._runs import Executed, Extended, Move, move, staged

_SEEDS = "seed", "offset"


class Settings(NamedTuple):
    scale: float | None
    causal: Any
    window: int | None
    softcap: float | None
    max_length: int | None
    dropout: float
    deterministic: bool
    bias_gradient: bool = False


def _like(operand: Layout, element: str, width: int) -> Layout:
    """If the operand has its heads within its tokens, so has the result."""
    is_by_token = len(operand.shape) == 4 and operand.strides[1] < operand.strides[2]
    return Layout.dense(
        element, (*operand.shape[:-1], width), (0, 2, 1, 3) if is_by_token else None
    )


def _recorded(
    inputs: Given, results: Mapping[str, Layout], settings: Settings, has_sizes: bool
) -> GraphBuilder:
    graph, named = GraphBuilder(), settings._asdict()
    examples = {k: e.expected() if isinstance(e, Layout) else e() for k, e in inputs.items()}
    tensors = {name: graph.input(each) for name, each in examples.items()}
    for name, slot in zip(tensors, graph._inputs, strict=True):
        slot.name = name
    saved: list[Any] = [tensors.pop(name) for name in ("o", "do", "stats") if name in tensors]
    ways: Any = named.pop("bias_gradient"), checked.flag(
        named.pop("deterministic"), "deterministic"
    )
    operation = Operation(**tensors, **named)
    if has_sizes:
        operation.attributes |= {name: graph.input(0) for name in ("batch", "q_size", "kv_size")}
    found = operation.backward(*saved, *ways) if saved else operation.forward()
    for tensor, layout in zip(found, results.values(), strict=False):
        graph.output(tensor, layout.expected())
    return graph


def _built(*problem: Any) -> GraphPlan:
    return _recorded(*problem).build()


class Attention(Operator):
    autocast, for_gradients = ("q", "k", "v", "bias"), "attention_forward"
    _results: tuple[str, ...] = ("o",)

    def results(self, given: Given, options: Options) -> list[Layout]:
        arrays = arrays_in(given, (*SCALES, *_SEEDS))
        for name in "qkv":
            if len(shape := arrays[name].shape) not in (3, 4):
                axes = "(batch, heads, sequence, width), or (tokens, heads, width) if it is packed"
                raise ValueError(f"{name} has shape {shape}, but must be {axes}")
        q = arrays["q"]
        o = _like(q, "bfloat16" if "float8" in q.element else q.element, arrays["v"].shape[-1])
        return [o, Layout.dense("float32", (*q.shape[:-1], 1))][: len(self._results)]

    def prepare(self, given: Given, results: Sequence[Layout], options: Options) -> Run:
        settings, names = Settings(*options), self._results[: len(results)]
        actual = {**given, **dict(zip(names, results, strict=True))}

        def problem(layouts: Given, settings: Settings, has_sizes: bool) -> Any:
            outputs = {name: layouts[name] for name in names}
            return {name: layouts[name] for name in given}, outputs, settings, has_sizes

        _recorded(*problem(planned_layouts(actual), settings, False))  # for errors with true shapes
        layouts = planned_layouts(actual := simplified(actual))
        sizes = Sizes(layouts, settings)
        if sizes.is_bucketed:
            layouts = sizes.enlarged()
            settings = settings._replace(max_length=sizes.max_length)
        key = Attention, tuple(layouts.items()), settings, sizes.is_bucketed
        run: Run = Executed(
            shared(key, partial(_built, *problem(layouts, settings, sizes.is_bucketed)))
        )
        if sizes.is_bucketed:
            run = Extended(run, sizes.actual, len(names))
        moves: list[Move | None] = []
        for (name, each), planned in zip(actual.items(), layouts.values(), strict=True):
            if not isinstance(planned, Layout) or sizes.may_stay(name, each, planned):
                moves.append(None)
            else:
                is_result = name in names
                is_zeroed = not is_result and name in ("o", "stats", "bias") and sizes.is_bucketed
                moves.append(move(each, planned, is_result=is_result, is_zeroed=is_zeroed))
        return staged(run, moves)

    def gradients(
        self,
        library: Library,
        given: Mapping[str, Any],
        options: Options,
        results: Sequence[Any],
        gradient: Any,
        wanted: Collection[str],
    ) -> dict[str, Any]:
        if "page_table" in given or "float8" in str(given["q"].dtype):
            return {}
        o, stats = results or library.apply("attention_forward", dict(given), options)
        saved = {**given, "o": o, "do": gradient, "stats": stats}
        if "bias" in wanted:  # cuDNN sums it over sequences and heads, but not rows or keys
            outer = (1, 1, 1, 1, *given["bias"].shape)[-4:-2]
            scores = *outer, given["q"].shape[2], given["k"].shape[2]
            saved["bias"] = library.broadcast_to(given["bias"], scores)
        found = library.apply("attention_backward", saved, (*options, "bias" in wanted))
        names = "q", "k", "v", "bias"
        return {
            k: library.summed_to(e, given[k]) if k == "bias" else e
            for k, e in zip(names, found, strict=False)
        }


class AttentionForward(Attention):
    for_gradients, _results = "", ("o", "stats")

    def saved(self, results: Sequence[Any], options: Options) -> Sequence[Any]:
        return results


class AttentionBackward(Attention):
    autocast, for_gradients, _results = (), "", ("dq", "dk", "dv", "dbias")  # type: ignore[assignment]

    def results(self, given: Given, options: Options) -> list[Layout]:
        arrays = arrays_in(given, _SEEDS)
        found = [_like(arrays[e], arrays[e].element, arrays[e].shape[-1]) for e in "qkv"]
        return found + [Layout.dense(*arrays["bias"][:2])] if options[-1] else found

    def gradients(self, *problem: Any, **named: Any) -> dict[str, Any]:
        return {}
