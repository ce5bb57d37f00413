"""A grouped product: each range of the tokens, which offsets on the device mark, has its matrix."""

from __future__ import annotations

from ._cudnn_layers import with_shape
from ._cudnn_program import Program, as_bits
from ._cudnn_recording import Form, Recipe, Recording
from ._cudnn_tensors import GraphTensor, computed_in
from ._functions import _package as cudnn

# Each offset is clamped to the array, and raised to those before it.
_STARTS = """
int32 start = 0;
for (int i = 0; i <= i0; i++) start = max(start, (&given)[(i - i0) * step]);
starts = min(int64(start), rows);
"""
_IS_OUTSIDE = "i0 < starts || i0 >= (&starts)[groups]"
_ZEROS = f"if ({_IS_OUTSIDE}) for (int i = 0; i < n; i++) (&y)[i] = 0.0f;"
_SUMS = f"""
int64 group = 0, end = groups;
while (end - group > 1) {{
    int64 middle = (group + end) / 2;
    if ((&starts)[middle] <= i0) group = middle; else end = middle;
}}
Sum sum = 0;
if (!({_IS_OUTSIDE}))
    for (int64 i = 0; i < k; i++) sum += Sum((&x)[i]) * Sum((&w)[group * apart + i * down]);
y = sum;
"""
_WORD = 8  # elements of 16 bits, in the widest store
_COLUMN = f"""
union {{ uint4 word; uint16 parts[{_WORD}]; }} made;
for (int i = 0; i < {_WORD}; i++) made.parts[i] = (&w)[i * down];
y = made.word;
"""


class Grouped(Recipe):
    def __init__(self, tokens: GraphTensor, weights: GraphTensor, offsets: GraphTensor) -> None:
        x, w = tokens.shape, weights.shape
        if (len(x), len(w)) != (2, 3) or x[1] != w[1]:
            wanted = "must be (t, k) and (groups, k, n)"
            raise ValueError(f"tokens and weights have shapes {x} and {w}, but {wanted}")
        element = tokens._narrow
        if weights._narrow != element or element not in (
            "float16",
            "bfloat16",
            "float32",
            "float64",
        ):
            found = f"{element} and {weights._narrow}"
            raise ValueError(f"tokens and weights must have one type of 16 to 64 bits, not {found}")
        if offsets._element != "int32" or not offsets._is_input:
            raise ValueError("offsets must be an input of int32")
        offsets = with_shape(offsets, "offsets", (w[0] + 1,))
        shape, compute = (x[0], w[2]), computed_in(tokens)
        self.result = GraphTensor(tokens._recording, shape, compute, narrow=element)
        tensors = {"tokens": tokens._own(), "weights": weights._own(), "offsets": offsets}
        super().__init__("Grouped", Form(3), **tensors, y=self.result)


def by_columns(program: Program, w: GraphTensor) -> GraphTensor:
    """A column-major copy of 16-bit weights. Its stores are scattered, so each is a whole word."""
    (groups, k, n), (apart, down, across) = w.shape, w._strides or ()
    if k % _WORD:
        raise ValueError(f"the engine needs rows that are multiples of {_WORD} elements")
    made = program.scratch(w.shape, w._element, (0, 2, 1))
    words = as_bits(made._view((groups, n, k), (n * k, k, 1)), _WORD)
    firsts = as_bits(w._view(words.shape, (apart, across, _WORD * down)))
    step = program.number(down, "int64")
    program.kernel(words.shape, _COLUMN, "", 1, w=firsts, y=words, down=step)
    return made


def _engine(
    program: Program, x: GraphTensor, w: GraphTensor, starts: GraphTensor, y: GraphTensor
) -> None:
    def batched(matrix: GraphTensor) -> GraphTensor:
        rows, columns = matrix.shape
        return matrix._view((1, rows, columns), (rows * columns, columns, 1))

    operation = Recipe(
        "OperationMoeGroupedMatmul",
        Form(3, is_row_major=True),
        mode=cudnn.MoeGroupedMatmulMode.NONE,
        math_prec=cudnn.DataType.FLOAT,
        token_desc=batched(x),
        weight_desc=w,
        first_token_offset_desc=starts._view((w.shape[0], 1, 1), (1, 1, 1)),
        output_desc=batched(y),
        top_k=1,
    )
    program.engine(Recording([operation]))


def multiply(program: Program, operation: Recipe, by_engine: bool) -> None:
    """The tokens and the result are contiguous.

    Whatever the offsets say, cuDNN's first group begins at row 0, and its last ends with the rows.
    """
    x, w, offsets, y = (
        operation.attributes[name] for name in ("tokens", "weights", "offsets", "y")
    )
    (groups, k, n), rows = w.shape, x.shape[0]

    def numbers(**values: int) -> dict[str, GraphTensor]:
        return {name: program.number(each, "int64") for name, each in values.items()}

    starts = program.scratch((groups + 1,), "int32")
    sizes = numbers(step=offsets._strides[0], rows=rows)
    program.kernel(starts.shape, _STARTS, starts=starts, given=offsets, **sizes)
    bounds = {"starts": starts._view((), ()), **numbers(groups=groups)}
    if by_engine and x._element.endswith("float16") and 0 not in (rows, *w.shape):
        _engine(program, x, w, starts, y)
        program.kernel((rows,), _ZEROS, "", 1, y=y._view((rows,), (n,)), **bounds, **numbers(n=n))
        return
    apart, down, across = w._strides
    operands = {"y": y, "x": x._view((rows, 1), (k, 0)), "w": w._view((n,), (across,))}
    sizes = numbers(k=k, apart=apart, down=down)
    program.kernel(
        y.shape, _SUMS, f"using Sum = {computed_in(x)};", 1, **operands, **bounds, **sizes
    )
