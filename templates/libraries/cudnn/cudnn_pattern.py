"""Scaled dot-product attention, spelled in the operations that cuDNN's fused kernels look for.

cuDNN matches the pattern, so an equivalent formula may find no engine, or a slow one.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from math import inf
from typing import Any

from ._cudnn_attention import Attention
from ._cudnn_recording import Recipe, Recording
from ._cudnn_tensors import GraphTensor, pointwise, product
from ._functions import _package as cudnn


class Pattern:
    """`tensors` has the operands by name, and the memory of each result that is wanted."""

    def __init__(self, how: Attention, tensors: Mapping[str, GraphTensor]) -> None:
        self.recording = Recording(is_attention=True)
        self.given = given = {name: copy(each) for name, each in tensors.items()}
        for each in given.values():
            each._recording = self.recording
        self.scale, self.causal = how.scale, how.causal
        self.window, self.dropout = how.window, how.dropout
        self.q, self.k, self.v = given["q"], given["k"], given["v"]
        self.heads, self.shape = self.q.shape[:2], (*self.q.shape[:3], self.k.shape[2])
        self.rows, self.keys = given.get("q_lengths"), given.get("kv_lengths")
        self.bias = self._with_every_row(given["bias"]) if "bias" in given else None
        results = self._backward(how.deterministic) if "do" in given else self._forward()
        for name in results.keys() & given.keys():
            made, memory = results[name], given[name]
            made._slot, made._strides = memory._slot, memory._strides
            made._element = memory._element

    def _with_every_row(self, bias: GraphTensor) -> GraphTensor:
        """The gradients are wrong otherwise."""
        if bias.shape[2] == self.shape[2]:
            return bias
        (*outer, _, keys), (*steps, _, last) = bias.shape, bias._strides or ()
        return bias._view((*outer, self.shape[2], keys), (*steps, 0, last))

    def _index(self, scores: GraphTensor, axis: int) -> GraphTensor:
        return pointwise(self.recording, "GEN_INDEX", scores, axis=axis)

    def _where(self, is_seen: GraphTensor, scores: GraphTensor) -> GraphTensor:
        return pointwise(self.recording, "BINARY_SELECT", scores, -inf, is_seen)

    def _rounded(self, tensor: GraphTensor) -> GraphTensor:
        """For a product, to the type of q."""
        tensor._narrow = self.q._element
        return tensor

    def _scores(self, keys: GraphTensor) -> GraphTensor:
        scores = product(self.q, keys, self.heads, m=self.rows, n=self.keys) * self.scale
        if self.bias is not None:
            scores += self.bias
        if self.rows is None or self.keys is None:
            return scores
        is_row, is_key = self._index(scores, 2) < self.rows, self._index(scores, 3) < self.keys
        return self._where(is_row & is_key, scores)

    def _banded(self, scores: GraphTensor) -> GraphTensor:
        if self.causal:
            scores = self._where(self._index(scores, 2) >= self._index(scores, 3), scores)
        if self.window is not None:
            reach = self._index(scores, 3) + min(self.window, self.shape[3])
            scores = self._where(reach > self._index(scores, 2), scores)
        return scores

    def _kept(self) -> GraphTensor:
        """One where dropout leaves a weight, and else zero."""
        kept = GraphTensor(self.recording, self.shape, "float32")
        bernoulli = cudnn.RngDistribution.BERNOULLI
        how = Recipe("Rng", distribution=bernoulli, bernoulli_dist_probability=1 - self.dropout)
        ports = {"seed": self.given["seed"], "offset_desc": self.given["offset"], "ydesc": kept}
        self.recording.add(Recipe("OperationRng", desc=how, **ports))
        return kept

    def _forward(self) -> dict[str, GraphTensor]:
        scores = self._banded(self._scores(self.k.mT))
        one_each = (*self.shape[:3], 1)
        largest = scores._reduced(cudnn.ReduceTensorOp.MAX, one_each)
        raised = (scores - largest).exp()
        total = raised._reduced(cudnn.ReduceTensorOp.ADD, one_each)
        stats, weights = largest + total.log(), raised / total
        if self.dropout:
            weights = weights * self._kept() * (1 / (1 - self.dropout))
        o = product(self._rounded(weights), self.v, self.heads, m=self.rows, k=self.keys)
        return {"o": o, "stats": stats}

    def _for_heads_of(self, operand: GraphTensor, left: GraphTensor, right: GraphTensor) -> Any:
        """The gradient of k or v: a product, summed over each group of heads."""
        left = self._rounded(left)._transposed()
        whole = product(left, right, self.heads, m=self.keys, k=self.rows)
        if whole.shape == operand.shape:
            return whole
        whole._element = whole._narrow
        return whole._reduced(cudnn.ReduceTensorOp.ADD, operand.shape)

    def _backward(self, is_deterministic: bool) -> dict[str, GraphTensor]:
        o, do, stats = (self.given[name] for name in ("o", "do", "stats"))
        keys, kept = self.k.mT, self._kept() if self.dropout else None
        row_sums = (do * o).sum(3) * (1 - self.dropout)
        row_sums._is_scratch = True
        weights = self._banded(self._scores(keys) - stats).exp()
        boost = 1 / (1 - self.dropout)
        dv = self._for_heads_of(self.v, weights if kept is None else weights * kept * boost, do)
        dweights = product(do, self.v.mT, self.heads, m=self.rows, n=self.keys)
        dscores = ((dweights if kept is None else dweights * kept) - row_sums) * weights
        if kept is not None:
            dscores *= boost
        found = {}
        if self.bias is not None and "dbias" in self.given:
            found["dbias"] = dscores._reduced(cudnn.ReduceTensorOp.ADD, self.bias.shape)
        dscores = self._rounded(dscores * self.scale)
        dk = self._for_heads_of(self.k, dscores, self.q)
        dq = product(dscores, keys._transposed(), self.heads, m=self.rows, k=self.keys)
        if not (found or is_deterministic):  # blocks add to it atomically
            dq._is_scratch, dq = True, pointwise(dq._recording, "IDENTITY", dq)
        for each in (dq, dk, dv):
            each._if_unused, each._element = "scratch", each._narrow
        return found | {"dq": dq, "dk": dk, "dv": dv}
