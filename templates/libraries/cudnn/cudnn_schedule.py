"""Decides how a graph runs: fused in one engine if that is exact, and otherwise layer by layer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from math import nan, prod
from struct import unpack

from .._support.cuda.plans.expected import MOST_ALIGNMENT, long_axes
from .._support.errors import Error
from . import _cudnn_rules as rules
from ._cudnn_attention import Attention
from ._cudnn_engines import Choice, naming_tf32
from ._cudnn_formulas import Formula
from ._cudnn_groups import Grouped, by_columns, multiply
from ._cudnn_lowering import convolution_order
from ._cudnn_padding import attend
from ._cudnn_plan import GraphPlan
from ._cudnn_program import Program, alignment
from ._cudnn_recording import Pointwise, Recipe, Recording, Reduction
from ._cudnn_steps import Slot, is_number
from ._cudnn_tensors import GraphTensor, computed_in, is_whole, widest
from ._functions import _package as cudnn

_APPROXIMATED = "SIN", "COS", "TAN", "LOG"  # by the engines: well only in a narrow range
_ROUGH = "TANH", "GELU_APPROX_TANH", "ELU", "SOFTPLUS"  # to five digits, which 16 bits hide
_OF_INT32 = {*"ADD SUB MUL MAX MIN NEG ABS BINARY_SELECT IDENTITY GEN_INDEX".split()}
_OF_INT32 |= {f"CMP_{each}" for each in ("EQ", "NEQ", "GT", "GE", "LT", "LE")}
_CLASSIC = {"float32": ("float16", "float32"), "float64": ("float64",)}  # by the type of the sums
_OF_NOTHING = {"MUL": 1.0, "MUL_NO_ZEROS": 1.0, "AVG": nan}  # any other is zero


def _common_type(operation: Recipe) -> str:
    """Of a product's operands. Engines take two types only if neither has more than 16 bits."""
    elements = {each._element for each in operation.operands()}
    return widest(elements) if elements & {"float32", "float64"} else ""


def _has_float32(operation: Recipe) -> bool:
    return operation.is_product and _common_type(operation) == "float32"


def _is_plain_divisor(tensor: GraphTensor) -> bool:
    """An engine's quotient is zero for a divisor beyond 2 ** 126."""
    data = tensor._slot
    return isinstance(data, bytes) and len(data) == 4 and abs(unpack("f", data)[0]) < 2.0**126


def _is_exact(operation: Pointwise, tf32: bool) -> bool:
    """In an engine."""
    *operands, result = operation.tensors()
    if not operation.is_native or operation.mode in _APPROXIMATED:
        return False
    if operation.mode.startswith(_ROUGH) and result._narrow == "float32" and not tf32:
        return False
    if operation.mode == "DIV" and not _is_plain_divisor(operands[1]):
        return False
    if result._is_product:
        is_plain = operation.compute == "int32" and operation.mode in _OF_INT32
        return is_plain or "float" in operation.compute
    is_rounded = is_whole(result._element) and result._slot and result._slot.element != "bool"
    return operation.compute == "float32" and not is_rounded


def _may_fuse(operation: Recipe, tf32: bool) -> bool:
    if isinstance(operation, Attention | Grouped) or any(
        0 in each.shape for each in operation.tensors()
    ):
        return False
    if isinstance(operation, Pointwise):
        return _is_exact(operation, tf32)
    if isinstance(operation, Reduction):
        is_classic = operation.x._is_input and operation.x._element in _CLASSIC["float32"]
        is_sum = operation.op.name not in Reduction.EXTREMES and operation.compute == "float32"
        return is_sum and not is_classic
    if operation.is_product and _common_type(operation) == "float64":
        return False
    return tf32 or operation.kind != "OperationMatmul" or not _has_float32(operation)


def _is_scaled_norm(operations: Sequence[Recipe]) -> bool:
    """To FP8. The engine for this takes other operations after a norm too, and ignores them."""
    if len(operations) != 2 or getattr(operations[1], "mode", "") != "MUL":
        return False
    x, by, y = operations[1].tensors()
    is_norm_first = operations[0].kind == "OperationNormForward" and operations[0].has(x)
    return is_norm_first and by._is_input and prod(by.shape) == 1 and "float8" in y._element


def _writes_two_types(operations: Sequence[Recipe]) -> bool:
    """An engine can then get the wider output wrong."""
    formula = (each for each in operations if each.is_product or isinstance(each, Pointwise))
    return len({e._element for op in formula for e in op.results() if e._slot is not None}) > 1


def _is_fusable(operations: Sequence[Recipe], tf32: bool) -> bool:
    if _writes_two_types(operations):
        return False
    for norm in (each for each in operations if each.kind.startswith("OperationNorm")):
        if len(operations) > 1 and not _is_scaled_norm(operations):
            return False
        if len({*norm.operands()}) < len(norm.operands()):  # see `Separately._layer`
            return False
    if not any(each.form for each in operations):  # a kernel needs no aligned copies
        if any(alignment(e) < MOST_ALIGNMENT for op in operations for e in op.tensors()):
            return False
    return all(_may_fuse(each, tf32) for each in operations)


def _excluded(operations: Sequence[Recipe], tf32: bool) -> list[int]:
    is_exact = not tf32 and any(map(_has_float32, operations))
    return [cudnn.BackendNumericalNote.TENSOR_CORE] if is_exact else []


class Separately:
    """Each layer runs by itself, and each value that one needs is computed by a kernel.

    `is_plain` asks for the forms that most engines take, rather than the best. `by_columns` asks
    for column-major weights in a grouped product, which Hopper's engine in cuDNN 9.19 needs.
    """

    def __init__(
        self,
        program: Program,
        recording: Recording,
        tf32: bool,
        is_plain: bool,
        by_columns: bool = False,
    ) -> None:
        self._program, self._recording = program, recording
        self._tf32, self._is_plain, self._by_columns = tf32, is_plain, by_columns
        self._stored: dict[GraphTensor, GraphTensor] = {}  # the results of layers
        self._read = {each for op in recording.operations for each in op.operands()}
        for operation in recording.operations:
            if isinstance(operation, Reduction):
                self._reduction(operation)
            elif isinstance(operation, Attention):
                self._attention(operation)
            elif isinstance(operation, Grouped):
                self._grouped(operation)
            elif operation.kind == "OperationMatmul":
                self._matmul(operation)
            elif operation.is_product:
                self._convolution(operation)
            elif not isinstance(operation, Pointwise):
                self._norm(operation)
        self._outputs()

    def _formula(self, shape: tuple[int, ...]) -> Formula:
        return Formula(self._program, self._recording, self._stored, shape)

    def _operand(
        self,
        tensor: GraphTensor,
        element: str,
        suits: Callable[[GraphTensor], bool],
        order: Sequence[int] | None = None,
    ) -> GraphTensor:
        """In memory, as that type. It is copied unless its layout `suits`."""
        found = tensor if tensor._is_input else self._stored.get(tensor)
        if found is None or is_number(found._slot) or found._element != element or not suits(found):
            found = self._program.scratch(tensor.shape, element, order)
            self._formula(tensor.shape).store({tensor: found})
        return found

    def _result(
        self, tensor: GraphTensor, element: str, suits: bool, order: Sequence[int] | None = None
    ) -> GraphTensor:
        """An output if that `suits`, and otherwise scratch memory of that type."""
        if tensor._slot is None or not suits:
            self._stored[tensor] = self._program.scratch(tensor.shape, element, order)
        return self._stored.setdefault(tensor, tensor)

    def _layer(self, operation: Recipe, placed: dict[GraphTensor, GraphTensor]) -> None:
        if any(0 in each.shape for each in placed):
            for each in operation.results():
                self._program.fill(placed[each], 0)
        else:
            alone = operation.replaced(placed)
            # An engine confuses two operands that are one tensor.
            alone.attributes = {
                k: copy(e) if alone.has(e) else e for k, e in alone.attributes.items()
            }
            self._program.engine(Recording([alone]), _excluded([operation], self._tf32))

    def _product(
        self, operation: Recipe, suits: Callable[[GraphTensor], bool], order: Sequence[int] | None
    ) -> dict[GraphTensor, GraphTensor]:
        """Places the two operands and the result of a product or a convolution."""
        operands, (result,) = operation.operands(), operation.results()
        elements = [_common_type(operation) or each._element for each in operands]
        placed = {
            each: self._operand(each, element, suits, order)
            for each, element in zip(operands, elements, strict=True)
        }
        element = computed_in(*placed.values())
        element = elements[0] if self._is_plain and elements[0].endswith("float16") else element
        is_direct = result._element in (element, elements[0]) and suits(result)
        return placed | {result: self._result(result, element, is_direct, order)}

    def _matmul(self, operation: Recipe) -> None:
        placed = self._product(operation, rules.is_matrices, None)
        is_exact = _has_float32(operation) and (self._is_plain or not self._tf32)
        is_exact |= _common_type(operation) == "float64"
        if is_exact and not any(0 in each.shape for each in placed):
            self._program.product(*operation.replaced(placed).tensors())
        else:
            self._layer(operation, placed)

    def _grouped(self, operation: Grouped) -> None:
        x, w, y = (operation.attributes[name] for name in ("tokens", "weights", "y"))
        element = x._narrow
        placed = {x: self._operand(x, element, rules.is_packed)}
        # With fewer rows, the plain kernel reads less than a copy would.
        may_copy = self._by_columns and element.endswith("float16") and x.shape[0] > w.shape[0]
        order = (-3, -1, -2) if may_copy else None
        placed[w] = self._operand(w, element, rules.is_matrices, order)
        if may_copy and not rules.is_packed(placed[w], order):
            placed[w] = by_columns(self._program, placed[w])
        placed[y] = self._result(y, element, y._element == element and rules.is_packed(y))
        multiply(self._program, operation.replaced(placed), by_engine=not self._is_plain)

    def _convolution(self, operation: Recipe) -> None:
        tensors = [self._stored.get(each, each) for each in operation.tensors()]
        order = convolution_order(tensors, len(tensors[0].shape))
        self._layer(operation, self._product(operation, lambda e: rules.is_packed(e, order), order))

    def _norm(self, operation: Recipe) -> None:
        placed = {
            each: self._operand(each, each._narrow, rules.is_packed)
            for each in operation.operands()
            if each.shape or not is_number(each._slot)
        }
        for each in operation.results():
            placed[each] = self._result(each, each._narrow, rules.is_packed(each))
        self._layer(operation, placed)

    def _attention(self, operation: Attention) -> None:
        placed = {}
        for name, each in zip(operation.written, operation.results(), strict=True):
            is_needed = len(each.shape) == 3 and name.startswith("d")  # to lay out its sums
            if each._slot is not None or each in self._read or is_needed:
                is_dense = name in ("stats", "dbias") or (len(each.shape) == 3 and name != "o")
                suits = rules.is_packed if is_dense else rules.is_heads
                placed[each] = self._result(each, each._narrow, suits(each))
        attend(self._program, operation.replaced(placed), self._is_plain)

    def _reduction(self, operation: Reduction) -> None:
        op, x, (y,), compute = operation.op, operation.x, operation.results(), operation.compute
        if compute == "int64" or op.name in Reduction.EXTREMES:
            reduce = Formula.of_integers if compute == "int64" else Formula.extreme
            reduce(self._formula(x.shape), op, x, self._result(y, compute, y._element == compute))
            return
        y = self._result(y, compute, y._element in _CLASSIC[compute])
        if 0 in x.shape:
            self._program.fill(y, _OF_NOTHING.get(op.name, 0))
            return
        element = x._element if x._is_input and x._element in _CLASSIC[compute] else compute
        self._program.reduction(int(op), self._operand(x, element, _has_no_repeats), y)

    def _outputs(self) -> None:
        """They may overwrite inputs. So they come last: each shape at once, the larger first."""
        results = (each for op in self._recording.operations for each in op.results())
        left = [e for e in results if e._slot is not None and self._stored.get(e) is not e]
        rank = max((len(each.shape) for each in left), default=0)
        shapes = {each: (1,) * (rank - len(each.shape)) + each.shape for each in left}
        for shape in sorted(set(shapes.values()), reverse=True):
            self._formula(shape).store({each: each for each in left if shapes[each] == shape})


def _has_no_repeats(tensor: GraphTensor) -> bool:
    return all(step for _, step in long_axes(tensor.shape, tensor._strides or ()))


def _require_use(recording: Recording) -> None:
    for tensor, count in recording.uses().items():
        if count == 1 and tensor._is_virtual and tensor._if_unused == "error":
            raise ValueError(f"{tensor} is computed, but is neither used nor an output")


def ways(recording: Recording, tf32: bool) -> Iterator[Callable[[Program], object]]:
    """Each adds the graph's steps to a program. The best comes first."""
    _require_use(recording)
    recording = recording.simplified()
    operations = recording.operations
    if _is_fusable(operations, tf32):
        yield lambda program: program.engine(recording, _excluded(operations, tf32))
    yield lambda program: Separately(program, recording, tf32, is_plain=False)
    if any(isinstance(each, Grouped) for each in operations):
        yield lambda program: Separately(program, recording, tf32, is_plain=False, by_columns=True)
    if any(each.form for each in operations):
        yield lambda program: Separately(program, recording, tf32, is_plain=True)


def _is_pointwise(recording: Recording, slots: list[Slot]) -> bool:
    """With one output, and no input that is read as its transpose."""
    inputs = (each for op in recording.operations for each in op.operands() if each._is_input)
    return (
        all(isinstance(each, Pointwise) for each in recording.operations)
        and sum(each.written for each in slots) == 1
        and all(is_number(each._slot) or each._strides == each._slot.strides for each in inputs)
    )


def plan(recording: Recording, slots: list[Slot], choice: Choice, tf32: bool) -> GraphPlan:
    for way in ways(recording, tf32):
        try:
            way(program := Program(slots, choice))
            made = program.plan()
            made._is_pointwise = len(program.steps) == 1 and _is_pointwise(recording, slots)
            return made
        except (ValueError, Error) as error:
            failure = error
    if isinstance(failure, Error) and _excluded(recording.operations, tf32):
        raise naming_tf32(failure)
    raise failure
