"""The operations that a builder has recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from ._cudnn_layouts import data_type_of
from ._functions import _package as cudnn

if TYPE_CHECKING:
    from ._cudnn_tensors import GraphTensor

Fold: TypeAlias = Sequence[int]  # our axes that make up one of cuDNN's, counted from the end

_OPTIONS = "axis elu_alpha nan_propagation relu_lower_clip relu_lower_clip_slope relu_upper_clip"
_OPTIONS += " softplus_beta swish_beta"


class Axis(int):
    """Counted from the end, since the rank that cuDNN sees is settled last."""


class Form(NamedTuple):
    """What a layer asks of the way in which cuDNN sees every tensor."""

    rank: int = 0
    folds: Sequence[Fold] = ()
    is_row_major: bool = False


class Recipe:
    """A descriptor that is yet to be made: its class in `backend`, and its attributes."""

    def __init__(self, kind: str, form: Form | None = None, /, **attributes: Any) -> None:
        self.kind, self.form, self.attributes = kind, form, attributes
        self.written: list[str] = []  # the attributes that are its results, once it is recorded

    @property
    def is_product(self) -> bool:
        return self.kind.startswith(("OperationConvolution", "OperationMatmul"))

    def tensors(self) -> Iterator[GraphTensor]:
        return (each for each in self.attributes.values() if hasattr(each, "_recording"))

    def operands(self) -> list[GraphTensor]:
        results = set(self.results())
        return [each for each in self.tensors() if each not in results]

    def results(self) -> list[GraphTensor]:
        return [self.attributes[name] for name in self.written]

    def has(self, tensor: GraphTensor) -> bool:
        return any(each is tensor for each in self.tensors())

    def replaced(self, others: Mapping[GraphTensor, GraphTensor]) -> Self:
        """The same, with those tensors in place of its own."""
        made = copy(self)
        made.attributes = {
            name: others.get(each, each) if self.has(each) else each
            for name, each in self.attributes.items()
        }
        return made


class Pointwise(Recipe):
    """It is done in the type `compute`, and gives the type `element`."""

    def __init__(
        self, mode: str, compute: str, element: str, options: dict[str, Any], ports: dict[str, Any]
    ) -> None:
        if unknown := options.keys() - _OPTIONS.split():
            raise TypeError(f"{mode} has no attribute {min(unknown)}")
        self.mode, self.compute, self.element, self.options = mode, compute, element, options
        # It has no descriptor if it is not cuDNN's to run.
        self.is_native = mode in cudnn.PointwiseMode.__members__
        self.is_native &= mode != "FLOOR_MOD"  # which earlier versions lack
        self.is_native &= compute in ("float32", "float64", "int32", "int64")
        how = None
        if self.is_native:
            math = cudnn.DataType.BOOLEAN if mode.startswith("LOGICAL") else data_type_of(compute)
            how = Recipe("Pointwise", mode=cudnn.PointwiseMode[mode], math_prec=math, **options)
        super().__init__("OperationPointwise", pw_descriptor=how, **ports)


class Store(Pointwise):
    """Of a value in an output. Later operations go on with the value, and not with the array."""

    def __init__(self, compute: str, value: GraphTensor, output: GraphTensor) -> None:
        super().__init__("IDENTITY", compute, compute, {}, {"xdesc": value, "ydesc": output})
        self.value, self.output = value, output


class Reduction(Recipe):
    """An engine gets `terms`, whose sum is the average of `x`, and otherwise are `x`."""

    EXTREMES = "MAX", "MIN", "AMAX"

    def __init__(
        self,
        op: cudnn.ReduceTensorOp,
        compute: str,
        x: GraphTensor,
        terms: GraphTensor,
        result: GraphTensor,
    ) -> None:
        self.op, self.compute, self.x = op, compute, x
        operator = op if terms is x else cudnn.ReduceTensorOp.ADD
        how = Recipe("Reduction", operator=operator, comp_type=data_type_of(compute))
        super().__init__("OperationReduction", desc=how, xdesc=terms, ydesc=result)


@dataclass
class Recording:
    operations: list[Recipe] = field(default_factory=list)
    is_attention: bool = False  # they spell cuDNN's pattern for it

    def add(self, operation: Recipe) -> None:
        for name, each in operation.attributes.items():
            if operation.has(each) and not (each._is_input or each._is_computed):
                each._is_computed = True
                operation.written.append(name)
        self.operations.append(operation)

    def uses(self) -> Counter[GraphTensor]:
        """The operation that computes a tensor counts too."""
        return Counter(each for op in self.operations for each in op.tensors())

    def simplified(self) -> Recording:
        """Without unused operations. A value that is only stored is computed into its output."""
        uses, kept, outputs = self.uses(), [], {}
        for each in self.operations:
            if isinstance(each, Store):
                value, output = each.value, each.output
                if value._is_computed and uses[value] == 2 and value._may_be(output._element):
                    outputs[value] = output
                    continue
            if any(uses[e] > 1 or not e._is_virtual for e in each.results()):
                kept.append(each)
        return Recording([each.replaced(outputs) for each in kept])

    @property
    def form(self) -> Form:
        if self.is_attention:
            return Form(4, is_row_major=True)
        forms = {each.form for each in self.operations if each.form} or {Form()}
        if len(forms) > 1:
            raise ValueError("cuDNN cannot fuse layers of different kinds")
        return forms.pop()
