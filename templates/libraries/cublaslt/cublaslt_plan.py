"""A matrix product that is planned once from example arrays, and then run on any like them."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from ctypes import addressof, c_uint64
from functools import partial
from math import gcd
from typing import Any, NamedTuple, TypeAlias, TypedDict, Unpack

from .._support import call, gpu
from .._support.call import options
from .._support.cuda.driver import current_context, ensure_context
from .._support.cuda.plans.executing import plan_call
from .._support.cuda.plans.expected import Expected
from .._support.cuda.plans.planned import (
    Planned,
    sparing_inputs,
    timed,
    trial_room,
    with_slack,
    without_slack,
)
from .._support.hints import HostBuffer
from . import Error
from ._cublaslt_matmul import copy_c, leaves_d_unwritten
from ._cublaslt_problem import Problem, as_matrices
from ._cublaslt_substitutes import Steps, Substitutes
from ._functions import _package as cublaslt
from ._functions import _table

Example: TypeAlias = gpu.DeviceArray | HostBuffer
_Scales: TypeAlias = tuple[Any, Any, bool]  # and whether cuBLASLt may fail to write the result

_WORKSPACE = 32 << 20  # what NVIDIA advises for Hopper and later
_Scale = c_uint64 * 2  # room for alpha or beta
_HANDLES: dict[int, cublaslt.Handle] = {}  # by context


class FurtherArrays(TypedDict, total=False):
    c: gpu.DeviceArray | None
    bias: gpu.DeviceArray | None
    aux: gpu.DeviceArray | None
    a_scale: gpu.DeviceArray | None
    b_scale: gpu.DeviceArray | None
    c_scale: gpu.DeviceArray | None
    out_scale: gpu.DeviceArray | None
    out_amax: gpu.DeviceArray | None


class _Prepared(NamedTuple):
    pointers: list[tuple[int, int]]  # attributes, with their addresses
    factors: tuple[int, ...]
    results: tuple[int, ...]
    workspace: tuple[int, int]
    before: Steps
    after: Steps


@_table("cublasLtMatmul")
def _matmul() -> call.Table:
    factors, results = ("a", "a_layout", "b", "b_layout"), ("c", "c_layout", "d", "d_layout")
    rest = "algo", "workspace", "size", "stream"
    return call.words("handle", "descriptor", "alpha", *factors, "beta", *results, *rest)


@_table("cublasLtMatmulDescSetAttribute")
def _set_attribute() -> call.Table:
    return call.words("descriptor", "attribute", "value", "size")


def _handle() -> cublaslt.Handle:
    if (found := _HANDLES.get(current_context())) is None or found.closed:
        found = cublaslt.Handle()
        _HANDLES[ensure_context()] = found
    return found


def _epilogue(given: Any, has_bias: bool) -> str:
    name = cublaslt.Epilogue(call.enum(given, "epilogue", cublaslt.Epilogue)).name
    with_bias = f"{name}_BIAS".removeprefix("DEFAULT_")
    return with_bias if has_bias and with_bias in cublaslt.Epilogue.__members__ else name


def _expected(given: dict[str, Any], epilogue: str) -> dict[str, Expected]:
    if unknown := given.keys() - {"a", "b", "out", *FurtherArrays.__annotations__}:
        raise TypeError(f"a MatmulPlan has no array called {unknown.pop()}")
    written = {"out", "out_amax", "bias" * ("BGRAD" in epilogue), "aux" * ("AUX" in epilogue)}
    wanted = {k: v for k, v in given.items() if v is not None or k in ("a", "b", "out")}
    return {name: Expected.like(each, name, name in written) for name, each in wanted.items()}


def _preference(problem: Problem, workspace_size: int) -> cublaslt.MatmulPreference:
    first, second, out = (problem.arrays[each] for each in (*problem.order, "out"))
    # Some kernels look at C's leading dimension alone, and then fault on those of the others.
    results = gcd(*(problem.arrays.get(each, out).run_alignment for each in ("out", "c", "aux")))
    return cublaslt.MatmulPreference(
        max_workspace_bytes=max(workspace_size, 0),
        min_alignment_a_bytes=first.alignment,
        min_alignment_b_bytes=second.alignment,
        min_alignment_c_bytes=results,
        min_alignment_d_bytes=results,
    )


class MatmulPlan(Planned):
    """out = epilogue(alpha * a @ b + beta * c + bias), for arrays as NumPy would index them.

    The arrays that it is made from are only examples of layouts. They are neither read nor kept.
    """

    _pointed: list[tuple[int, int]] | None  # what the descriptor has now

    def __init__(
        self,
        a: Example,
        b: Example,
        out: Example,
        *,
        epilogue: cublaslt.Epilogue | None = None,
        compute_type: cublaslt.ComputeType | None = None,
        fast_accum: bool = False,
        max_workspace_size: int = _WORKSPACE,
        **further: Unpack[FurtherArrays],
    ) -> None:
        """With a `bias`, an epilogue such as GELU stands for GELU_BIAS."""
        chosen = cublaslt.Epilogue.DEFAULT if epilogue is None else epilogue
        name = _epilogue(chosen, further.get("bias") is not None)
        if compute_type is not None:
            call.enum(compute_type, "compute_type", cublaslt.ComputeType)
        options.flag(fast_accum, "fast_accum")
        limit = options.integer(max_workspace_size, "max_workspace_size", 0)
        self._arrays = _expected({"a": a, "b": b, "out": out, **further}, name)
        self._further = dict.fromkeys([*self._arrays][3:])
        matrices = as_matrices(self._arrays)
        self._substitutes = seen = Substitutes(matrices, name, compute_type is not None)
        self._problem = problem = Problem(seen.layouts, seen.epilogue, compute_type, seen.modes)
        if fast_accum:
            problem.descriptor.fast_accum = True
        self._scale_type = cublaslt._DTYPE[problem.descriptor.scale_type]
        self._handle, self._cell = _handle(), (c_uint64 * 1)()
        self._layouts = [each._resource.address for each in problem.layouts]
        self._preference = _preference(problem, without_slack(limit) - seen.nbytes)
        super().__init__(ensure_context(), problem.descriptor, threading.Lock())
        self._slots: list[Expected] = [*self._arrays.values()]
        self._call = plan_call(self._slots, [False] * len(self._slots))
        self._usual_scales = self._scales(1, None)
        self.workspace_size = 0
        self._chosen: Any = None  # the algorithm
        if not self._substitutes.is_empty:
            self._choose(self._candidates(1)[0])

    def _works_in_place(self, position: int) -> bool:
        return self._slots[position].name == "c" and "aux" not in self._arrays

    def _point(self, pointers: list[tuple[int, int]]) -> None:
        self._pointed = None
        for attribute, self._cell[0] in pointers:
            _set_attribute(self._anchor._resource.address, attribute, addressof(self._cell), 8)
        self._pointed = pointers

    def _candidates(self, count: int) -> list[cublaslt.MatmulHeuristicResult]:
        problem, ask = self._problem, self._handle.matmul_algo_get_heuristic
        # The heuristics look at these addresses only for their alignment.
        self._point(
            [(each, problem.arrays[name].alignment) for name, each in problem.pointers.items()]
        )
        try:
            if found := ask(problem.descriptor, *problem.layouts, self._preference, count):
                return found
            status = cublaslt.Status.NOT_SUPPORTED
        except Error as error:
            status = error.status
        shown = (f"{e.name} {e.element} {e.shape} by {e.strides}" for e in self._arrays.values())
        message = f"cuBLASLt has no kernel ({status.name}) for {', '.join(shown)}"
        if "float8" in self._arrays["a"].element:
            message += "; FP8 needs a row-major a, a column-major b, rows of whole 16 bytes,"
            message += " and 16-bit elements in any bias"
        raise Error(message, status, "cublasLtMatmulAlgoGetHeuristic")

    def _choose(self, candidate: cublaslt.MatmulHeuristicResult) -> None:
        self._chosen = candidate.algo
        self.workspace_size = with_slack(self._substitutes.nbytes + candidate.workspaceSize)
        self._ready.clear()
        self._anchor._resource.change()  # a workspace that has passed may now be too small

    def _given(self, a: Any, b: Any, out: Any, further: Mapping[str, Any]) -> tuple[Any, ...]:
        """In the order of the constructor's."""
        if further.keys() != self._further.keys():
            further = {name: each for name, each in further.items() if each is not None}
            if odd := further.keys() ^ self._further.keys():
                name = min(odd)
                state = "needs" if name in self._arrays else "was made without"
                raise TypeError(f"the plan {state} {name}")
        return a, b, out, *map(further.__getitem__, self._further)

    def _prepare(self, given: Sequence[int], room: int, size: int) -> _Prepared:
        problem, layouts = self._problem, self._layouts
        found = dict(zip(self._arrays, given, strict=True))
        addresses, before, after = self._substitutes.placed(found, room)
        a, b, c, d = (addresses.get(name, 0) for name in (*problem.order, "c", "out"))
        return _Prepared(
            [(attribute, addresses[name]) for name, attribute in problem.pointers.items()],
            (a, layouts[0], b, layouts[1]),
            (c, layouts[2], d, layouts[3]),
            (room + self._substitutes.nbytes, size - self._substitutes.nbytes),
            before,
            after,
        )

    def _launch(self, stream: int, prepared: _Prepared, scales: _Scales, algo: Any) -> None:
        pointers, factors, results, room, before, after = prepared
        for step in before:
            step(stream)
        if self._substitutes.is_empty:
            return
        if pointers != self._pointed:
            self._point(pointers)
        if (handle := self._handle._resource).pointer is None:
            raise ValueError("the plan's context has been destroyed")
        alpha, beta, must_preset = scales
        if must_preset:
            beta, results = self._preset(stream, beta, results)
        problem = handle.address, self._anchor._resource.address, addressof(alpha), *factors
        _matmul(*problem, addressof(beta), *results, addressof(algo), *room, stream)
        for step in after:
            step(stream)

    def _preset(self, stream: int, beta: Any, results: tuple[int, ...]) -> tuple[Any, Any]:
        """Copies c to out. For an epilogue to be run, beta must not be 1, so that gets -1 * -c."""
        (c, d), (c_layout, d_layout) = results[::2], self._problem.layouts[2:]
        negated = self._substitutes.epilogue != "DEFAULT" and "float" in self._arrays["c"].element
        if copy_c(c, c_layout, d, d_layout, stream, negated) and negated:
            return self._scale(-1, "beta"), results[2:] * 2
        return beta, results

    def _scale(self, value: complex, name: str) -> Any:
        return _Scale.from_buffer_copy(gpu.scalar(value, name, self._scale_type).ljust(16, b"\0"))

    def _scales(self, alpha: complex, beta: complex | None) -> _Scales:
        if beta is None:
            beta = float("c" in self._arrays)
        elif beta and "c" not in self._arrays:
            raise ValueError("beta is not zero, but the plan was made without c")
        scales = self._scale(alpha, "alpha"), self._scale(beta, "beta")
        return *scales, not alpha and leaves_d_unwritten(0, complex(beta), self._problem.layouts[3])

    def _run(self, stream: int, values: tuple[Any, ...], room: int, size: int, more: Any) -> None:
        if (prepared := self._ready.get(key := (values, room, size))) is None:
            prepared = self._remember(key, self._prepare(values, room, size))
        self._launch(stream, prepared, more, self._chosen)

    def execute(
        self,
        a: gpu.DeviceArray,
        b: gpu.DeviceArray,
        out: gpu.DeviceArray,
        *,
        alpha: complex = 1.0,
        beta: complex | None = None,
        workspace: gpu.Workspace = None,
        stream: gpu.StreamLike = None,
        **further: Unpack[FurtherArrays],
    ) -> None:
        """It takes the same further arrays as the constructor did. `beta` is 1 if there is a `c`.

        Without a workspace the plan keeps one for each stream.
        """
        is_usual = beta is None and type(alpha) is float and alpha == 1
        scales = self._usual_scales if is_usual else self._scales(alpha, beta)
        given = self._given(a, b, out, further) if further or self._further else (a, b, out)
        self._within(self._call, self, scales, stream, workspace, self._anchor, *given)

    def _tune(self, given: tuple[Any, ...], count: int, stream: int) -> list[float]:
        def run(each: cublaslt.MatmulHeuristicResult) -> None:
            self._launch(stream, prepared, self._usual_scales, each.algo)

        found = [slot.find(each) for slot, each in zip(self._slots, given, strict=True)]
        spared = sparing_inputs(self._slots, found)
        if self._substitutes.is_empty:
            return []
        candidates = self._candidates(count)
        room = trial_room(self._substitutes.nbytes + max(e.workspaceSize for e in candidates))
        prepared = self._prepare([each.address for each in spared], room.address, room.size)
        results = timed(candidates, run, stream)
        self._choose(results[0][1])
        return [milliseconds for milliseconds, _ in results]

    def tune(
        self,
        a: gpu.DeviceArray,
        b: gpu.DeviceArray,
        out: gpu.DeviceArray,
        *,
        count: int = 8,
        stream: gpu.StreamLike = None,
        **further: Unpack[FurtherArrays],
    ) -> list[float]:
        """Run the first `count` algorithms on these arrays, and keep the quickest.

        Returns their times in milliseconds, in rising order. No input changes.
        """
        count = options.integer(count, "count", 1)
        given = self._given(a, b, out, further)
        return self._tuning(partial(self._tune, given, count), stream, given)
