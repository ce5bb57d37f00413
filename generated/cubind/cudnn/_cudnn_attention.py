"""Attention, or its gradients, as one operation of a graph: its operands, options and results."""

from __future__ import annotations

from math import inf
from numbers import Integral
from typing import Any, Literal, TypedDict

from .._support.call import options
from .._support.cuda.plans.expected import Shape
from .._support.errors import wrong_type
from ._cudnn_layers import with_shape
from ._cudnn_recording import Form, Recipe
from ._cudnn_rules import head_unit, require_heads, require_packed
from ._cudnn_tensors import GraphTensor, broadcast, constant, own

SCALES = "q_scale", "k_scale", "v_scale"
_ELEMENTS = "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"


class AttentionOptions(TypedDict, total=False):
    scale: float | None
    causal: bool | Literal["top_left", "bottom_right"]
    window: int | None
    softcap: float | None
    bias: GraphTensor | None
    q_lengths: GraphTensor | None
    kv_lengths: GraphTensor | None
    page_table: GraphTensor | None
    q_offsets: GraphTensor | None
    kv_offsets: GraphTensor | None
    max_length: int | None
    q_scale: GraphTensor | None
    k_scale: GraphTensor | None
    v_scale: GraphTensor | None
    dropout: float
    seed: int | GraphTensor | None
    offset: int | GraphTensor


def _check_axes(name: str, operand: GraphTensor, given: dict[str, Any]) -> None:
    offsets = "q_offsets" if name == "q" else "kv_offsets"
    axes, reason = "batch, heads, sequence, width", ""
    if offsets in given:
        axes, reason = "tokens, heads, width", f", since {offsets} is given"
    elif name != "q" and "page_table" in given:
        axes, reason = "pages, heads, page size, width", ", since page_table is given"
    elif len(operand.shape) == 3:
        reason = f", or have {offsets}"
    if len(operand.shape) != axes.count(",") + 1 or not operand._is_input:
        raise ValueError(f"{name} must be an input of shape ({axes}){reason}")


def _check_operands(q: GraphTensor, k: GraphTensor, v: GraphTensor, given: dict[str, Any]) -> None:
    if "page_table" in given and "kv_offsets" in given:
        raise ValueError(
            "keys are paged or packed, so page_table and kv_offsets do not go together"
        )
    for name, each in (("q", q), ("k", k), ("v", v)):
        _check_axes(name, each, given)
        if each._element != q._element or each._element not in _ELEMENTS:
            wanted = "all must be float16, or bfloat16, or one kind of FP8"
            raise ValueError(f"{name} is {each._element}; {wanted}")
    heads, width, unit = q.shape[1], q.shape[-1], head_unit(q)
    has_groups = all(each.shape[1] and not heads % each.shape[1] for each in (k, v))
    has_batch = given.keys() & {"q_offsets", "kv_offsets", "page_table"} or q.shape[0] == k.shape[0]
    has_keys = (k.shape[0], k.shape[2:-1]) == (v.shape[0], v.shape[2:-1])
    if not (has_groups and has_batch and has_keys and k.shape[-1] == width):
        shapes = f"{q.shape}, {k.shape} and {v.shape}"
        raise ValueError(f"q, k and v of shapes {shapes} do not go together")
    if not width or width % unit or v.shape[-1] % unit:
        found = f"{width} and {v.shape[-1]}"
        raise ValueError(f"the widths of heads must be multiples of {unit}, not {found}")
    for each in (q, k, v):
        require_heads(each)


def _positive(value: Any, name: str) -> float:
    if not 0 < options.number(value, name) < inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def _diagonal(causal: Any) -> str:
    if not isinstance(causal, str):
        return "top_left" * options.flag(causal, "causal")
    if causal not in ("top_left", "bottom_right"):
        raise TypeError(f'causal must be a bool, "top_left" or "bottom_right", not {causal!r}')
    return causal


class Attention(Recipe):
    """Its attributes are its tensors. `forward` or `backward` adds the results, and records it.

    `batch`, `rows` and `keys` are the most that cuDNN can be given. For arrays that are smaller
    than planned, the attributes `batch`, `q_size` and `kv_size` are numbers that have the count
    of sequences, and the length of each array's axis of tokens.
    """

    deterministic = False

    def __init__(self, q: GraphTensor, k: GraphTensor, v: GraphTensor, **named: Any) -> None:
        if unknown := named.keys() - AttentionOptions.__annotations__:
            known = ", ".join(AttentionOptions.__annotations__)
            raise TypeError(f"attention has no option {min(unknown)}; it has {known}")
        given = {name: each for name, each in named.items() if each is not None}
        _check_operands(q, k, v, given)
        super().__init__("Attention", Form(4), q=q, k=k, v=v)
        self._graph, self.is_fp8 = q._recording, "float8" in q._element
        self._element = "bfloat16" if self.is_fp8 else q._element  # of the results
        self._sequences(given)
        self._scores: Shape = self.batch, q.shape[1], self.rows, self.keys
        self.scale = _positive(given.get("scale", q.shape[-1] ** -0.5), "scale")
        self.softcap = _positive(given["softcap"], "softcap") if "softcap" in given else None
        self.causal = _diagonal(named.get("causal", False))
        self.window = options.integer(given["window"], "window", 1) if "window" in given else None
        if self.window and not self.causal:
            raise ValueError("window needs causal")
        if "bias" in given:
            self.attributes["bias"] = self._bias(given["bias"])
        for name in (each for each in SCALES if each in given):
            if not self.is_fp8:
                raise ValueError(f"{name} is for FP8, but q is {q._element}")
            self.attributes[name] = self._array(given[name], name, "float32", ())
        self._random(named.get("dropout", 0), given.get("seed"), named.get("offset", 0))

    def _sequences(self, given: dict[str, Any]) -> None:
        q, k = self.attributes["q"], self.attributes["k"]
        self.batch, self.rows, self.keys = q.shape[0], q.shape[2], k.shape[2]
        limit = inf
        if "max_length" in given:
            limit = options.integer(given["max_length"], "max_length", 1)
            if not given.keys() & {"q_offsets", "kv_offsets"}:
                raise ValueError("max_length is for packed sequences, which have offsets")
        if "q_offsets" in given:
            if len(shape := own(self._graph, given["q_offsets"], "q_offsets").shape) != 1:
                raise ValueError(f"q_offsets must have one axis, not shape {shape}")
            self.batch, self.rows = max(shape[0] - 1, 0), int(min(q.shape[0], limit))
        if "kv_offsets" in given:
            self.keys = int(min(k.shape[0], limit)) if "q_offsets" in given else k.shape[0]
        elif "page_table" in given:
            shape = own(self._graph, given["page_table"], "page_table").shape
            if len(shape) != 2:
                raise ValueError(f"page_table must have shape (batch, pages), not {shape}")
            if k.shape[2] & (k.shape[2] - 1):
                raise ValueError(f"the size of a page must be a power of two, not {k.shape[2]}")
            table = self._array(given["page_table"], "page_table", "int32", (self.batch, shape[1]))
            self.attributes["page_table"], self.keys = table, shape[1] * k.shape[2]
        elif k.shape[0] != self.batch:
            raise ValueError(f"k has {k.shape[0]} sequences, but q_offsets has {self.batch}")
        for name in ("q_lengths", "kv_lengths", "q_offsets", "kv_offsets"):
            if name in given:
                shape = self.batch + name.endswith("offsets"), 1
                self.attributes[name] = self._array(given[name], name, "int32", shape)

    def _random(self, dropout: Any, seed: Any, offset: Any) -> None:
        self.dropout = options.number(dropout, "dropout")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and less than 1, not {dropout}")
        if dropout and "page_table" in self.attributes:
            raise ValueError("paged keys are for inference, and can have no dropout")
        if dropout and seed is None:
            raise ValueError("dropout needs a seed")
        random = {"seed": self._seed(0 if seed is None else seed, "seed")}
        random["offset"] = self._seed(offset, "offset")
        self.attributes |= random if dropout else {}

    def _input(self, given: Any, name: str, element: str, shape: Shape) -> GraphTensor:
        if own(self._graph, given, name)._element != element or not given._is_input:
            raise ValueError(f"{name} must be an input of {element}")
        return with_shape(given, name, shape)

    def _array(self, given: Any, name: str, element: str, shape: Shape) -> GraphTensor:
        if own(self._graph, given, name)._is_input and given._strides is None:
            raise ValueError(f"{name} must be an array of {element}, not a number")
        return self._input(given, name, element, shape)

    def _bias(self, bias: GraphTensor) -> GraphTensor:
        if self.attributes.keys() & {"q_offsets", "kv_offsets"}:
            raise ValueError("packed sequences can have no bias, since their lengths differ")
        if broadcast(own(self._graph, bias, "bias").shape, self._scores) != self._scores:
            raise ValueError(f"bias has shape {bias.shape}, and not one within {self._scores}")
        if bias._element == "bool":
            raise ValueError("bias is added to the scores; for a mask, give where(mask, 0, -inf)")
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
        rows, width = self.attributes["q"].shape[:-1], self.attributes["v"].shape[-1]
        results = self._result("o", (*rows, width)), self._result("stats", (*rows, 1), "float32")
        self._graph.add(self)
        return results

    def backward(
        self, o: GraphTensor, do: GraphTensor, stats: GraphTensor, with_bias: bool, in_order: bool
    ) -> tuple[GraphTensor, ...]:
        given, bias = self.attributes, self.attributes.get("bias")
        if "page_table" in given:
            raise ValueError("cuDNN has no gradients for paged keys and values")
        self.deterministic, rows = options.flag(in_order, "deterministic"), given["q"].shape[:-1]
        with_bias = options.flag(with_bias, "bias_gradient")
        if with_bias and (bias is None or bias.shape[2:] != self._scores[2:]):
            raise ValueError("bias_gradient needs a bias that has every row and every key")
        for name, each in (("o", o), ("do", do)):
            given[name] = self._input(each, name, self._element, (*rows, given["v"].shape[-1]))
            require_heads(given[name])
        given["stats"] = self._input(stats, "stats", "float32", (*rows, 1))
        require_packed(given["stats"])
        results = [self._result(f"d{name}", given[name].shape) for name in "qkv"]
        if bias is not None and with_bias:
            results.append(self._result("dbias", bias.shape, bias._element))
        self._graph.add(self)
        return tuple(results)
