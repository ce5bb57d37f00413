"""Runs attention with the remedies for cuDNN's faults, most of which concern padding."""

from __future__ import annotations

from collections.abc import Collection
from copy import copy

from .._support.cuda.driver import capability
from .._support.cuda.plans.expected import MOST_ALIGNMENT
from ._cudnn_attention import Attention
from ._cudnn_faults import Case, Forced, Remedy, remedies
from ._cudnn_pattern import Pattern
from ._cudnn_plan import Shared
from ._cudnn_program import Program, alignment, as_bits
from ._cudnn_rules import HEAD_UNIT
from ._cudnn_tensors import GraphTensor
from ._functions import _package as cudnn

_BY_ROW, _BY_KEY = ("q", "do", "o", "stats", "dq", "dbias"), ("k", "v", "dk", "dv")

# A sequence that lacks rows or keys has neither.
_CLAMP = """
int32 m = min(max(given_rows, 0), most_rows), n = min(max(given_keys, 0), most_keys);
rows = n ? m : 0;
keys = m ? n : 0;
"""
# Where each sequence of k and of v begins and ends. One's end is the next one's beginning.
_OFFSETS = """
k_offset = i0 * k_step, (&k_offset)[1] = (i0 + 1) * k_step;
v_offset = i0 * v_step, (&v_offset)[1] = (i0 + 1) * v_step;
"""


def machine() -> tuple[int, int]:
    """cuDNN's version, and ten times the compute capability."""
    Shared.here()  # which makes a context current
    major, minor = capability()
    return cudnn.get_version(), 10 * major + minor


def _case(how: Attention) -> Case:
    given = how.attributes
    q, k, v = (given[name].shape for name in "qkv")
    return Case(
        is_backward="do" in given,
        batch=q[0],
        heads=q[1],
        is_grouped=not q[1] == k[1] == v[1],
        rows=q[2],
        keys=k[2],
        widths=(q[3], v[3]),
        causal=how.causal,
        has_lengths="q_lengths" in given,
        bias=given["bias"]._element if "bias" in given else "",
        has_bias_gradient="dbias" in given,
        dropout=how.dropout,
        deterministic=how.deterministic,
    )


class Padding:
    """`tensors` are what cuDNN will be given. Each remedy replaces some of them."""

    def __init__(self, program: Program, tensors: dict[str, GraphTensor]) -> None:
        self._program, self.tensors = program, tensors

    def clamp_lengths(self, is_ragged: bool) -> None:
        """To the arrays. Where none were given, they are the full ones."""
        program, tensors = self._program, self.tensors
        batch, operands = tensors["q"].shape[0], {}
        for unit, name, of in (("rows", "q_lengths", "q"), ("keys", "kv_lengths", "k")):
            most = program.number(tensors[of].shape[2], "int32")
            operands[f"most_{unit}"], operands[f"given_{unit}"] = most, tensors.get(name, most)
            operands[unit] = tensors[name] = program.scratch((batch, 1, 1, 1), "int32")
        for name in "kv" if is_ragged else "":
            ragged = tensors[name] = copy(tensors[name])
            ragged._offsets = program.scratch((batch + 1, 1, 1, 1), "int64")
            operands[f"{name}_offset"] = ragged._offsets
            operands[f"{name}_step"] = program.number((ragged._strides or ())[0], "int64")
        program.kernel((batch, 1, 1, 1), _CLAMP + _OFFSETS * is_ragged, **operands)

    def _by_length(self, name: str, body: str, **tensors: GraphTensor) -> None:
        """Over all of `y`. `n` is the sequence's length."""
        is_whole = name != "stats" and min(map(alignment, tensors.values())) == MOST_ALIGNMENT
        moved = {key: as_bits(e, HEAD_UNIT if is_whole else 1) for key, e in tensors.items()}
        lengths = self.tensors["kv_lengths" if name in _BY_KEY else "q_lengths"]
        self._program.kernel(moved["y"].shape, body, **moved, n=lengths)

    def copy(self, name: str, target: GraphTensor, source: GraphTensor) -> None:
        """With zeros beyond the lengths."""
        self._by_length(name, "if (i2 < n) y = x; else y = {};", y=target, x=source)

    def zero(self, name: str) -> None:
        self._by_length(name, "if (i2 >= n) y = {};", y=self.tensors[name])

    def replace(self, name: str, length: int = 0) -> GraphTensor:
        """With scratch memory, for sequences of that length. Gives what was there."""
        old = self.tensors[name]
        shape = (*old.shape[:2], length or old.shape[2], old.shape[3])
        element = self.tensors["q"]._element if name == "dbias" else old._element
        self.tensors[name] = self._program.scratch(shape, element)
        return old

    def give_back(self, name: str, target: GraphTensor) -> None:
        """A result that was replaced."""
        if name == "dbias":
            self._program.kernel(target.shape, "y = float(x);", y=target, x=self.tensors[name])
        else:
            self.copy(name, target, self.tensors[name])


def _replaced(tensors: dict[str, GraphTensor], found: Collection[object]) -> dict[str, int]:
    """The tensors that cuDNN gets copies of, each with a new length or zero."""
    lengths: dict[str, int] = {}
    if Remedy.COPIES in found and Remedy.RAGGED not in found:
        lengths |= dict.fromkeys(("q", "k", "v", "do") if "do" in tensors else ("k", "v"), 0)
    if "dbias" in tensors and tensors["dbias"]._element == "float32":  # which no engine writes
        lengths["dbias"] = 0
    if Remedy.SECOND_ROW in found:
        lengths |= dict.fromkeys(_BY_ROW, 2)
    return {name: length for name, length in lengths.items() if name in tensors}


def attend(program: Program, how: Attention, may_be_ragged: bool) -> None:
    tensors = {name: each for name, each in how.attributes.items() if each._slot is not None}
    results = [name for name in how.written if name in tensors]
    if any(0 in tensors[name].shape for name in "qkv"):
        for name in results:
            program.fill(tensors[name], 0)
        return
    found = [e for e in remedies(_case(how), *machine()) if may_be_ragged or e is not Remedy.RAGGED]
    padding = Padding(program, tensors)
    if "q_lengths" in tensors or Remedy.LENGTHS in found or Remedy.SECOND_ROW in found:
        padding.clamp_lengths(is_ragged=Remedy.RAGGED in found)
    originals = {name: padding.replace(name, n) for name, n in _replaced(tensors, found).items()}
    for name in (each for each in originals if each not in results):
        padding.copy(name, tensors[name], originals[name])
    forced = [each for each in found if isinstance(each, Forced)]
    exclude = [cudnn.BackendNumericalNote.NONDETERMINISTIC] * how.deterministic
    program.engine(Pattern(how, tensors).recording, exclude, forced[-1] if forced else None)
    for name in results:
        if name in originals:
            padding.give_back(name, originals[name])
        elif Remedy.ZEROS in found and name != "dbias":
            padding.zero(name)
