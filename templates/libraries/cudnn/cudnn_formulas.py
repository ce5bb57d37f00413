"""Pointwise operations as CUDA C++, for those that cuDNN cannot run, or runs inexactly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf

from .._support.cuda.kernels.elementwise import FLOATS
from .._support.memory.elements import ITEMSIZES
from ._cudnn_program import Program
from ._cudnn_recording import Pointwise, Recording
from ._cudnn_tensors import GraphTensor, is_whole
from ._functions import _package as cudnn

# `x` and `y` are the operands, in the type `T`. For a gradient they are dy and the input.
_EXPRESSIONS = {
    **{"ADD": "x + y", "SUB": "x - y", "MUL": "x * y", "DIV": "x / y", "NEG": "-x"},
    **{"MAX": "x > y ? x : y", "MIN": "x < y ? x : y", "ABS": "x <= 0 ? T(0) - x : x"},
    **{"ADD_SQUARE": "x + y * y", "RECIPROCAL": "1 / x", "IDENTITY": "x"},
    **{"POW": "power(x, y)", "MOD": "fmod(x, y)", "ATAN2": "atan2(x, y)"},
    "FLOOR_MOD": "fmod(x, y) != 0 && (x < 0) != (y < 0) ? fmod(x, y) + y : fmod(x, y)",
    **{each.upper(): f"{each}(x)" for each in "ceil floor exp log sqrt rsqrt".split()},
    **{each.upper(): f"{each}(x)" for each in "sin cos tan erf".split()},
    **{"CMP_EQ": "x == y", "CMP_NEQ": "x != y", "CMP_GT": "x > y", "CMP_GE": "x >= y"},
    **{"CMP_LT": "x < y", "CMP_LE": "x <= y", "BINARY_SELECT": "z ? x : y"},
    **{"LOGICAL_AND": "x && y", "LOGICAL_OR": "x || y", "LOGICAL_NOT": "!x"},
    **{"BITWISE_AND": "x & y", "BITWISE_OR": "x | y", "BITWISE_NOT": "~x"},
    "RELU_FWD": "x <= low ? (slope ? low + slope * (x - low) : low) : x > high ? high : x",
    "RELU_BWD": "y <= low ? (slope ? slope * x : 0) : y > high ? 0 : x",
    "TANH_FWD": "tanh(x)",
    "TANH_BWD": "x * (1 - tanh(y) * tanh(y))",
    "SIGMOID_FWD": "sigmoid(x)",
    "SIGMOID_BWD": "x * sigmoid(y) * sigmoid(-y)",
    "ELU_FWD": "x > 0 ? x : alpha * expm1(x)",
    "ELU_BWD": "y > 0 ? x : x * alpha * exp(y)",
    "SOFTPLUS_FWD": "((beta * x > 0 ? beta * x : 0) + log1p(exp(-fabs(beta * x)))) / beta",
    "SOFTPLUS_BWD": "x * sigmoid(beta * y)",
    "SWISH_FWD": "x * sigmoid(beta * x)",
    "SWISH_BWD": "x * sigmoid(beta * y) * (1 + beta * y * sigmoid(-beta * y))",
    "GELU_FWD": "x * normcdf(x)",
    "GELU_BWD": "x * (normcdf(y) + y * exp(-y * y / 2) * T(0.3989422804014327))",
    "GELU_APPROX_TANH_FWD": "x * sigmoid(cubic(x, 1))",
    "GELU_APPROX_TANH_BWD": "x * sigmoid(cubic(y, 1)) * (1 + cubic(y, 3) * sigmoid(-cubic(y, 1)))",
}
# Where integers need another. Only unsigned ones may overflow.
_OF_INTEGERS = {
    "ADD": "uint64(x) + y",
    "ADD_SQUARE": "x + uint64(y) * y",
    "SUB": "uint64(x) - y",
    "MUL": "uint64(x) * y",
    "MOD": "y == 0 || y == -1 ? 0 : x % y",
    "FLOOR_MOD": "y == 0 || y == -1 ? 0 : x % y && (x < 0) != (y < 0) ? x % y + y : x % y",
    "NEG": "-uint64(x)",
    "ABS": "x < 0 ? -uint64(x) : x",
    "CEIL": "x",
    "FLOOR": "x",
}
# By the first word of a mode: each attribute's name in an expression, and its default.
_OPTIONS = {
    "RELU": {
        "relu_lower_clip": ("low", 0.0),
        "relu_upper_clip": ("high", inf),
        "relu_lower_clip_slope": ("slope", 0.0),
    },
    "ELU": {"elu_alpha": ("alpha", 1.0)},
    "SOFTPLUS": {"softplus_beta": ("beta", 1.0)},
    "SWISH": {"swish_beta": ("beta", 1.0)},
}
_INTEGER_REDUCTIONS = {
    "ADD": (0, "if ({x}) atomicAdd((uint64 *)&{y}, uint64({x}));"),
    "MAX": (-(1 << 63), "if ({x} > {y}) atomicMax(&{y}, int64({x}));"),
    "MIN": ((1 << 63) - 1, "if ({x} < {y}) atomicMin(&{y}, int64({x}));"),
}
_HELPERS = """
template <class T> T sigmoid(T x) { return 1 / (1 + exp(-x)); }
template <class T> T cubic(T x, int k) {
    return T(1.5957691216057308) * x * (1 + k * T(0.044715) * x * x);
}

inline float power(float x, float y) { return powf(x, y); }
inline double power(double x, double y) { return pow(x, y); }
template <class T> T power(T x, T y) {
    if (y < 0) return x == 1 ? 1 : x != -1 ? 0 : y & 1 ? -1 : 1;
    uint64 result = 1;
    for (uint64 base = x, rest = y; rest; rest >>= 1, base *= base) if (rest & 1) result *= base;
    return result;
}

template <class T> int64 clamped(T x, int64 low, int64 high) {
    return x != x ? 0 : x <= low ? low : x >= high ? high : int64(x);
}

// Floats are ordered as signed integers are if positive, and in reverse as unsigned if negative.
// So all bits set is below every number, and all but the sign above: both are NaN.
template <bool largest, class Signed, class Unsigned, class T> void keep(T &kept, T x) {
    uint64 place = uint64(&kept);
    if (__activemask() == ~0u && __all_sync(~0u, place == __shfl_sync(~0u, place, 0))) {
        for (int distance = 16; distance; distance /= 2) {  // one thread speaks for its warp
            T other = __shfl_xor_sync(~0u, x, distance);
            if (other != other || (largest ? other > x : other < x)) x = other;
        }
        if (threadIdx.x % 32) return;
    }
    T seen = *(volatile T *)&kept;
    if (seen != seen || (largest ? x <= seen : x >= seen)) return;
    Signed bits = x == x ? *(Signed *)&x : Signed(~Unsigned(0) >> largest);
    if (bits >= 0) largest ? atomicMax((Signed *)&kept, bits) : atomicMin((Signed *)&kept, bits);
    else if (largest) atomicMin((Unsigned *)&kept, Unsigned(bits));
    else atomicMax((Unsigned *)&kept, Unsigned(bits));
}
"""


def _converted(value: str, source: str, target: str) -> str:
    """An integer array gets the nearest number that it can hold, as it does from an engine."""
    if not is_whole(target) or source == target:
        return f"{target}({value})"
    bits, is_signed = 8 * ITEMSIZES[target], target.startswith("int")
    high = (1 << bits - is_signed) - 1
    rounded = f"int64({value})" if is_whole(source) else f"rint({value})"
    return f"clamped({rounded}, {f'-{high}LL - 1' if is_signed else 0}, {high}LL)"


class Formula:
    """One kernel, over `shape`. `stored` has the computed tensors that are in memory already."""

    def __init__(
        self,
        program: Program,
        recording: Recording,
        stored: Mapping[GraphTensor, GraphTensor],
        shape: tuple[int, ...],
    ) -> None:
        self._program, self._recording, self._stored = program, recording, stored
        self._shape, self._lines = shape, list[str]()
        self._operands: dict[str, GraphTensor] = {}
        self._values: dict[GraphTensor, tuple[str, str]] = {}  # each one's variable and type

    def _operand(self, tensor: GraphTensor) -> str:
        if not is_whole(tensor._element) and tensor._element not in FLOATS:
            raise ValueError(f"these operations cannot be done on {tensor._element} elements")
        self._operands[name := f"a{len(self._operands)}"] = tensor
        return name

    def _define(self, tensor: GraphTensor, element: str, text: str) -> None:
        self._values[tensor] = name, _ = f"v{len(self._values)}", element
        self._lines.append(f"{element} {name} = {text};")

    def _read(self, tensor: GraphTensor) -> tuple[str, str]:
        if tensor not in self._values:
            memory = self._stored.get(tensor, tensor)
            is_plain = is_whole(memory._element) or memory._element == "float64"
            self._define(tensor, memory._element if is_plain else "float32", self._operand(memory))
        return self._values[tensor]

    def _expression(self, operation: Pointwise) -> str:
        *operands, _ = operation.tensors()
        if operation.mode == "GEN_INDEX":
            axis = operation.options["axis"]
            return "0" if operands[0].shape[axis] == 1 else f"i{len(self._shape) + axis}"
        names = dict(zip("xyz", (self._read(each)[0] for each in operands), strict=False))
        for option, (name, default) in _OPTIONS.get(operation.mode.split("_")[0], {}).items():
            value = default if operation.options.get(option) is None else operation.options[option]
            names[name] = self._operand(self._program.number(value, operation.compute))
        given = ", ".join(f"{name} = {value}" for name, value in names.items())
        text = _EXPRESSIONS[operation.mode]
        if is_whole(operation.compute):
            text = _OF_INTEGERS.get(operation.mode, text)
        return f"[&] {{ using T = {operation.compute}; T {given}; return {text}; }}()"

    def _compute(self, tensors: Sequence[GraphTensor]) -> None:
        needed, operations = set(tensors), []
        for operation in reversed(self._recording.operations):
            if isinstance(operation, Pointwise) and (result := operation.results()[0]) in needed:
                needed.update(operation.operands())
                operations.append((operation, result))
        for operation, result in reversed(operations):
            text = self._expression(operation)
            if result._is_cast:
                self._define(result, "float32", f"{result._narrow}({text})")
            else:
                self._define(result, operation.element, text)

    def _run(self) -> None:
        body = "\n".join(self._lines)
        # The kernel goes through memory in the order of the first array, so that is a whole one.
        ordered = sorted(self._operands.items(), key=lambda each: each[1].shape != self._shape)
        self._program.kernel(self._shape, body, _HELPERS, **dict(ordered))

    def store(self, targets: Mapping[GraphTensor, GraphTensor]) -> None:
        """Each tensor in its target. All is read first, so a target may be an input too."""
        self._compute([*targets])
        for target, value in [(targets[each], self._read(each)) for each in targets]:
            self._lines.append(f"{self._operand(target)} = {_converted(*value, target._element)};")
        self._run()

    def of_integers(self, op: cudnn.ReduceTensorOp, x: GraphTensor, target: GraphTensor) -> None:
        """A reduction to int64, for which cuDNN has only floating-point arithmetic."""
        start, statement = _INTEGER_REDUCTIONS[op.name]
        self._program.fill(target, start)
        self._compute([x])
        self._lines.append(statement.format(x=self._read(x)[0], y=self._operand(target)))
        self._run()

    def extreme(self, op: cudnn.ReduceTensorOp, x: GraphTensor, target: GraphTensor) -> None:
        """cuDNN's engines drop a NaN, and its classic reduction an infinity."""
        is_largest, element = op.name != "MIN", target._element
        self._program.fill(target, -inf if is_largest else inf)
        self._compute([x])
        value, bits = f"{element}({self._read(x)[0]})", 8 * ITEMSIZES[element]
        value = f"fabs({value})" if op.name == "AMAX" else value
        keep = f"keep<{int(is_largest)}, int{bits}, uint{bits}>"
        self._lines.append(f"{keep}({self._operand(target)}, {value});")
        self._run()
