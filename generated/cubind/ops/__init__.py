"""Operators that take arrays of PyTorch, JAX or CuPy, and return new ones of the same library.

They work under `torch.compile` and `jax.jit`, and in a capture. Importing them imports no library.
"""

# `torch.compile` traces this file, up to the calls of `apply`.

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Literal, TypeVar

from ._dispatch import apply, token_at, token_of
from ._kernel_arguments import Like, Pattern
from ._options import keyword, number

__all__ = ["attention", "fused", "grouped_matmul", "launch", "like", "matmul"]

Array = TypeVar("Array")


def _present(**arguments: Any) -> dict[str, Any]:
    return {name: each for name, each in arguments.items() if each is not None}


def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    causal: bool | Literal["top_left", "bottom_right"] = False,
    window: int | None = None,
    softcap: float | None = None,
    bias: Array | None = None,
    q_lengths: Array | None = None,
    kv_lengths: Array | None = None,
    page_table: Array | None = None,
    q_offsets: Array | None = None,
    kv_offsets: Array | None = None,
    max_length: int | None = None,
    q_scale: Array | float | None = None,
    k_scale: Array | float | None = None,
    v_scale: Array | float | None = None,
    dropout: float = 0.0,
    seed: Array | int | None = None,
    offset: Array | int | None = None,
    deterministic: bool = False,
) -> Array:
    """softmax(scale * q @ k.mT + bias) @ v, with the options of `cudnn.GraphBuilder.attention`.

    q, k, v and the bias have gradients, unless the keys are paged or FP8. `deterministic` makes
    those the same at every run.
    """
    given = {"q": q, "k": k, "v": v} | _present(
        bias=bias,
        q_lengths=q_lengths,
        kv_lengths=kv_lengths,
        page_table=page_table,
        q_offsets=q_offsets,
        kv_offsets=kv_offsets,
        q_scale=q_scale,
        k_scale=k_scale,
        v_scale=v_scale,
        seed=seed,
        offset=offset,
    )
    limits = number(window), number(softcap), number(max_length)
    options = number(scale), causal, *limits, number(dropout), deterministic
    return apply("attention", given, options)[0]  # type: ignore[no-any-return]


def matmul(
    a: Array,
    b: Array,
    *,
    bias: Array | None = None,
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] | None = None,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    out_scale: Array | float | None = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """activation(a @ b + bias), for vectors, matrices and batches, which broadcast as in NumPy.

    The scales are those of `cublaslt.MatmulPlan`, for FP8. The result has the operands' type
    unless `dtype` or `out` has another; it is bfloat16 for FP8, and int32 for int8. a, b and the
    bias have gradients, unless they are FP8.
    """
    given: dict[str, Any] = {"a": a, "b": b}
    if bias is not None:
        given["bias"] = bias
    if a_scale is not None or b_scale is not None or out_scale is not None:
        given |= _present(a_scale=a_scale, b_scale=b_scale, out_scale=out_scale)
    if dtype is None and out is not None:
        dtype = getattr(out, "dtype", None)
    return apply("matmul", given, (activation, dtype), out)[0]  # type: ignore[no-any-return]


def grouped_matmul(tokens: Array, weights: Array, offsets: Array) -> Array:
    """Rows `offsets[i]` to `offsets[i + 1]` of the result are those of `tokens`, @ `weights[i]`.

    Shapes are (t, k), (groups, k, n) and (groups + 1,). The offsets stay on the device. A group
    may be empty, and a row that is in none gives zeros. It has no gradient.
    """
    given = {"tokens": tokens, "weights": weights, "offsets": offsets}
    return apply("grouped_matmul", given, ())[0]  # type: ignore[no-any-return]


def fused(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an operator of `formula(graph, *tensors)`, which returns one tensor or a tuple.

    `graph` is a `cudnn.GraphBuilder`. The operator takes an array or a number for each tensor,
    and passes its keyword arguments on. It has no gradient.
    """
    if not callable(formula):
        raise TypeError(f"formula must be a function, not {type(formula).__name__}")
    token = token_of(formula)

    @wraps(formula)
    def operator(*inputs: Any, **constants: Any) -> Any:
        given = {f"input {position}": each for position, each in enumerate(inputs)}
        named = tuple(keyword(name, each) for name, each in constants.items())
        results = apply("fused", given, (token, named))
        return results[0] if len(results) == 1 else tuple(results)

    return operator


def like(
    array: Any, *, shape: int | Sequence[int] | None = None, dtype: Any = None, zeroed: bool = False
) -> Like:
    """Stands for a result among the arguments of `launch`: a new array, by default as `array` is.

    Its values are undefined until the kernel writes them, unless it is `zeroed`.
    """
    if not (hasattr(array, "shape") and hasattr(array, "dtype")):
        raise TypeError(f"array must be an array, not {type(array).__name__}")
    if shape is None:
        shape = array.shape
    lengths = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)  # noqa: UP038
    return Like(array, lengths, array.dtype if dtype is None else dtype, zeroed)


def launch(
    kernel: Any,
    *arguments: Any,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    cluster: int | Sequence[int] | None = None,
    shared_memory: int = 0,
    cooperative: bool = False,
) -> Any:
    """Calls a `driver.Kernel`, and returns the array that each `like` stands for: one, or a tuple.

    The kernel gets every array contiguous, and cannot change an input. It has no gradient.
    """
    pattern = Pattern()
    described = pattern.of((arguments, grid, block, cluster, shared_memory))
    options = token_at(id(kernel)), described, pattern.results(), cooperative
    results = apply("launch", pattern.given, options)
    return results[0] if len(results) == 1 else tuple(results)
