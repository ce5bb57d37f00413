"""Attention, or its gradients, as one operation of a graph: its operands, options and results."""

from __future__ import annotations

from math import inf
from numbers import Integral
from typing import Any, TypedDict

from .._support.call import options
from .._support.cuda.plans.expected import Shape
from .._support.errors import wrong_type
from ._cudnn_layers import with_shape
from ._cudnn_recording import Form, Recipe
from ._cudnn_rules import require_heads, require_packed
from ._cudnn_tensors import GraphTensor, broadcast, constant, own


class AttentionOptions(TypedDict, total=False):
    scale: float | None
    causal: bool
    window: int | None
    bias: GraphTensor | None
    q_lengths: GraphTensor | None
    kv_lengths: GraphTensor | None
    dropout: float
    seed: int | GraphTensor | None
    offset: int | GraphTensor


def _check_operands(q: GraphTensor, k: GraphTensor, v: GraphTensor) -> None:
    for name, each in (("q", q), ("k", k), ("v", v)):
        if len(each.shape) != 4 or not each._is_input:
            raise ValueError(f"{name} must be an input of shape (batch, heads, sequence, width)")
        if each._element != q._element or each._element not in ("float16", "bfloat16"):
            raise ValueError(f"{name} is {each._element}; all must be float16, or bfloat16")
    (batch, heads, _, width), keys = q.shape, k.shape[2]
    has_groups = all(each.shape[1] and not heads % each.shape[1] for each in (k, v))
    if not has_groups or k.shape[::3] != (batch, width) or v.shape[::2] != (batch, keys):
        shapes = f"{q.shape}, {k.shape} and {v.shape}"
        raise ValueError(f"q, k and v of shapes {shapes} do not go together")
    if not width or width % 8 or v.shape[3] % 8:
        raise ValueError(
            f"the widths of heads must be multiples of 8, not {width} and {v.shape[3]}"
        )
    for each in (q, k, v):
        require_heads(each)


class Attention(Recipe):
    """Its attributes are its tensors. `forward` or `backward` adds the results, and records it."""

    deterministic = False

    def __init__(
        self,
        q: GraphTensor,
        k: GraphTensor,
        v: GraphTensor,
        *,
        scale: float | None = None,
        causal: bool = False,
        window: int | None = None,
        bias: GraphTensor | None = None,
        q_lengths: GraphTensor | None = None,
        kv_lengths: GraphTensor | None = None,
        dropout: float = 0.0,
        seed: int | GraphTensor | None = None,
        offset: int | GraphTensor = 0,
        **unknown: object,
    ) -> None:
        if unknown:
            known = ", ".join(AttentionOptions.__annotations__)
            raise TypeError(f"attention has no option {min(unknown)}; it has {known}")
        _check_operands(q, k, v)
        super().__init__("Attention", Form(4), q=q, k=k, v=v)
        self._graph, self._element = q._recording, q._element
        self._scores: Shape = (*q.shape[:3], k.shape[2])
        self.scale = q.shape[3] ** -0.5 if scale is None else options.number(scale, "scale")
        if not 0 < self.scale < inf:
            raise ValueError(f"scale must be a positive number, not {scale!r}")
        self.causal = options.flag(causal, "causal")
        self.window = None if window is None else options.integer(window, "window", 1)
        if self.window and not (causal and q.shape[2] <= k.shape[2]):
            raise ValueError("window needs causal, and no fewer keys than rows")
        self.dropout = options.number(dropout, "dropout")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and less than 1, not {dropout}")
        if bias is not None:
            self.attributes["bias"] = self._bias(bias)
        if (q_lengths is None) != (kv_lengths is None):
            raise ValueError("q_lengths and kv_lengths go together")
        for name, lengths in (("q_lengths", q_lengths), ("kv_lengths", kv_lengths)):
            if lengths is not None:
                self.attributes[name] = self._input(lengths, name, "int32", (q.shape[0], 1, 1, 1))
        if dropout and seed is None:
            raise ValueError("dropout needs a seed")
        random = {"seed": self._seed(0 if seed is None else seed, "seed")}
        random["offset"] = self._seed(offset, "offset")
        self.attributes |= random if dropout else {}

    def _input(self, given: Any, name: str, element: str, shape: Shape) -> GraphTensor:
        if own(self._graph, given, name)._element != element or not given._is_input:
            raise ValueError(f"{name} must be an input of {element}")
        return with_shape(given, name, shape)

    def _bias(self, bias: GraphTensor) -> GraphTensor:
        if broadcast(own(self._graph, bias, "bias").shape, self._scores) != self._scores:
            raise ValueError(f"bias has shape {bias.shape}, and not one within {self._scores}")
        if not bias._is_input or bias._strides is None:
            raise ValueError("bias must be an input array")
        if bias._element not in (self._element, "float32"):
            raise ValueError(f"bias must be {self._element} or float32, not {bias._element}")
        shape, strides = (1, 1, 1, 1, *bias.shape)[-4:], (0, 0, 0, 0, *bias._strides)[-4:]
        if shape[3] > 1 and strides[3] != 1:
            raise ValueError(f"the last stride of bias must be 1, not {strides[3]}")
        return bias._view(shape, strides)

    def _seed(self, given: Any, name: str) -> GraphTensor:
        if isinstance(given, Integral):
            return constant(self._graph, options.integer(given, name), "int64")
        if not isinstance(given, GraphTensor):
            raise wrong_type(name, "an integer or a tensor of the graph", given)
        return self._input(given, name, "int64", ())

    def _result(self, name: str, shape: Shape, element: str = "") -> GraphTensor:
        made = self.attributes[name] = GraphTensor(self._graph, shape, element or self._element)
        made._computed_as = made._element
        made._if_unused = "error" if name in ("o", "dbias") else "virtual"
        return made

    def forward(self) -> tuple[GraphTensor, GraphTensor]:
        rows, width = self._scores[:3], self.attributes["v"].shape[3]
        results = self._result("o", (*rows, width)), self._result("stats", (*rows, 1), "float32")
        self._graph.add(self)
        return results

    def backward(
        self, o: GraphTensor, do: GraphTensor, stats: GraphTensor, with_bias: bool, in_order: bool
    ) -> tuple[GraphTensor, ...]:
        given, rows, bias = self.attributes, self._scores[:3], self.attributes.get("bias")
        self.deterministic = options.flag(in_order, "deterministic")
        with_bias = options.flag(with_bias, "bias_gradient")
        if with_bias and (bias is None or bias.shape[2:] != self._scores[2:]):
            raise ValueError("bias_gradient needs a bias that has every row and every key")
        for name, each in (("o", o), ("do", do)):
            given[name] = self._input(each, name, self._element, (*rows, given["v"].shape[3]))
            require_heads(given[name])
        given["stats"] = self._input(stats, "stats", "float32", (*rows, 1))
        require_packed(given["stats"])
        results = [self._result(f"d{name}", given[name].shape) for name in "qkv"]
        if bias is not None and with_bias:
            results.append(self._result("dbias", bias.shape, bias._element))
        self._graph.add(self)
        return tuple(results)
