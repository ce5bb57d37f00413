"""A matrix product that is planned once from example arrays, and then run on any like them."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Mapping
from math import gcd
from typing import Any, NamedTuple, TypeAlias, TypedDict, Unpack

from .._support import call, gpu
from .._support.c.buffers import Buffer
from .._support.call import options
from .._support.gpu.arrays import fingerprint
from .._support.gpu.driver import current_context, ensure_context
from .._support.gpu.expected import Expected
from .._support.gpu.plans import (
    Planned,
    sparing_inputs,
    timed,
    trial_room,
    with_slack,
    without_slack,
)
from .._support.gpu.streams import address_in
from .._support.hints import HostBuffer
from . import Error
from ._cublaslt_matmul import copy_c, leaves_d_unwritten
from ._cublaslt_problem import Problem, check_shapes
from ._cublaslt_substitutes import Steps, Substitutes
from ._functions import _error, _symbols
from ._functions import _package as cublaslt

Example: TypeAlias = gpu.DeviceArray | HostBuffer

_WORKSPACE = 32 << 20  # what NVIDIA advises for Hopper and later
_POINTER_SIZE = call.as_pointer(8)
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
    factors: tuple[Any, ...]
    results: tuple[Any, ...]
    workspace: tuple[Any, Any]
    before: Steps
    after: Steps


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
        check_shapes(*(self._arrays[each] for each in ("a", "b", "out")))
        self._substitutes = seen = Substitutes(self._arrays, name, compute_type is not None)
        self._problem = problem = Problem(seen.layouts, seen.epilogue, compute_type)
        if fast_accum:
            problem.descriptor.fast_accum = True
        self._scale_type = cublaslt._DTYPE[problem.descriptor.scale_type]
        self._handle, self._cell = _handle(), (ctypes.c_uint64 * 1)()
        self._layouts = [each._resource.pointer for each in problem.layouts]
        self._preference = _preference(problem, without_slack(limit) - seen.nbytes)
        super().__init__(ensure_context(), problem.descriptor, threading.Lock())
        self.workspace_size = 0
        self._chosen: Any = None  # the algorithm
        if not self._substitutes.is_empty:
            self._choose(self._candidates(1)[0])

    def _point(self, pointers: list[tuple[int, int]]) -> None:
        descriptor, fill = self._anchor._resource.pointer, _symbols.cublasLtMatmulDescSetAttribute
        self._pointed = None
        for attribute, self._cell[0] in pointers:
            if status := fill(descriptor, attribute, self._cell, _POINTER_SIZE):
                raise _error("cublasLtMatmulDescSetAttribute", status)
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
            message += "; FP8 needs a row-major a, a column-major b, and rows of whole 16 bytes"
        raise Error(message, status, "cublasLtMatmulAlgoGetHeuristic")

    def _choose(self, candidate: cublaslt.MatmulHeuristicResult) -> None:
        self._chosen = call.byref(candidate.algo)
        self.workspace_size = with_slack(self._substitutes.nbytes + candidate.workspaceSize)
        self._ready.clear()

    def _given(self, a: Any, b: Any, out: Any, further: Mapping[str, Any]) -> tuple[Any, ...]:
        """In the order of the constructor's."""
        if further.keys() != self._further.keys():
            further = {name: each for name, each in further.items() if each is not None}
            if odd := further.keys() ^ self._further.keys():
                name = min(odd)
                state = "needs" if name in self._arrays else "was made without"
                raise TypeError(f"the plan {state} {name}")
        return a, b, out, *map(further.__getitem__, self._further)

    def _found(self, given: tuple[Any, ...]) -> dict[str, Buffer]:
        pairs = zip(self._arrays.items(), given, strict=False)
        return {name: each.find(array) for (name, each), array in pairs}

    def _prepare(self, found: dict[str, Buffer], room: Buffer) -> _Prepared:
        problem, layouts = self._problem, self._layouts
        addresses, before, after = self._substitutes.placed(found, room.address)
        names, taken = (*problem.order, "c", "out"), self._substitutes.nbytes
        a, b, c, d = (call.as_pointer(addresses[n]) if n in found else None for n in names)
        return _Prepared(
            [(attribute, addresses[name]) for name, attribute in problem.pointers.items()],
            (a, layouts[0], b, layouts[1]),
            (c, layouts[2], d, layouts[3]),
            (call.as_pointer(room.address + taken), call.as_pointer(room.size - taken)),
            before,
            after,
        )

    def _launch(self, stream: Any, prepared: _Prepared, scales: Any, algo: Any) -> None:
        pointers, factors, results, room, before, after = prepared
        for step in before:
            step(address_in(stream))
        if self._substitutes.is_empty:
            return
        if pointers != self._pointed:
            self._point(pointers)
        handle = call.handle(self._handle, "the handle", cublaslt.Handle)
        alpha, beta, must_preset = scales
        if must_preset:
            beta, results = self._preset(stream, beta, results)
        arguments = alpha, *factors, beta, *results, algo, *room, stream
        if status := _symbols.cublasLtMatmul(handle, self._anchor._resource.pointer, *arguments):
            raise _error("cublasLtMatmul", status)
        for step in after:
            step(address_in(stream))

    def _preset(self, stream: Any, beta: Any, results: tuple[Any, ...]) -> tuple[Any, Any]:
        """Copies c to out. For an epilogue to be run, beta must not be 1, so that gets -1 * -c."""
        (c, d), (c_layout, d_layout) = map(address_in, results[::2]), self._problem.layouts[2:]
        negated = self._substitutes.epilogue != "DEFAULT" and "float" in self._arrays["c"].element
        if copy_c(c, c_layout, d, d_layout, address_in(stream), negated) and negated:
            return gpu.scalar(-1, "beta", self._scale_type), results[2:] * 2
        return beta, results

    def _scales(self, alpha: complex, beta: complex | None) -> tuple[Any, Any, bool]:
        """And whether cuBLASLt may fail to write the result."""
        if beta is None:
            beta = float("c" in self._arrays)
        elif beta and "c" not in self._arrays:
            raise ValueError("beta is not zero, but the plan was made without c")
        element = self._scale_type
        scales = gpu.scalar(alpha, "alpha", element), gpu.scalar(beta, "beta", element)
        return *scales, not alpha and leaves_d_unwritten(0, complex(beta), self._problem.layouts[3])

    def _run(self, stream: Any, given: tuple[Any, ...], scales: Any) -> None:
        """The last of `given` is the workspace."""
        if (prepared := self._ready.get(key := fingerprint(given))) is None:
            found, room = self._found(given), self._room(given[-1], self.workspace_size)
            prepared = self._remember(key, self._prepare(found, room))
        self._launch(stream, prepared, scales, self._chosen)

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

        Without a workspace the plan keeps one, so it must not run on two streams at once.
        """
        given = *self._given(a, b, out, further), workspace
        self._queue(self._run, stream, given, self._scales(alpha, beta))

    def _tune(self, stream: Any, given: tuple[Any, ...], count: int) -> list[float]:
        def run(each: cublaslt.MatmulHeuristicResult) -> None:
            self._launch(stream, prepared, scales, call.byref(each.algo))

        spared = sparing_inputs(self._arrays.values(), [*self._found(given).values()])
        if self._substitutes.is_empty:
            return []
        candidates, scales = self._candidates(count), self._scales(1, None)
        room = trial_room(self._substitutes.nbytes + max(e.workspaceSize for e in candidates))
        prepared = self._prepare(dict(zip(self._arrays, spared, strict=True)), room)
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
        return self._queue(self._tune, stream, self._given(a, b, out, further), count)
