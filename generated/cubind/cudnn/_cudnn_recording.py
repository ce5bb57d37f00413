"""The operations that a builder has recorded."""

from __future__ import annotations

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

    @property
    def is_product(self) -> bool:
        return self.kind.startswith(("OperationConvolution", "OperationMatmul"))

    def tensors(self) -> Iterator[GraphTensor]:
        return (each for each in self.attributes.values() if hasattr(each, "_recording"))

    def operands(self) -> list[GraphTensor]:
        return [each for each in self.tensors() if each._source is not self]

    def results(self) -> list[GraphTensor]:
        return [each for each in self.tensors() if each._source is self]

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
        self.is_native &= compute in ("float32", "float64", "int32", "int64")
        how = None
        if self.is_native:
            math = cudnn.DataType.BOOLEAN if mode.startswith("LOGICAL") else data_type_of(compute)
            how = Recipe("Pointwise", mode=cudnn.PointwiseMode[mode], math_prec=math, **options)
        super().__init__("OperationPointwise", pw_descriptor=how, **ports)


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
        self.op, self.compute, self.x, self.result = op, compute, x, result
        operator = op if terms is x else cudnn.ReduceTensorOp.ADD
        how = Recipe("Reduction", operator=operator, comp_type=data_type_of(compute))
        super().__init__("OperationReduction", desc=how, xdesc=terms, ydesc=result)


@dataclass
class Recording:
    operations: list[Recipe] = field(default_factory=list)
    is_attention: bool = False  # they spell cuDNN's pattern for it

    def add(self, operation: Recipe) -> None:
        for each in operation.tensors():
            if each._slot is None and each._source is None:
                each._source = operation
        self.operations.append(operation)

    @property
    def form(self) -> Form:
        if self.is_attention:
            return Form(4, is_row_major=True)
        forms = {each.form for each in self.operations if each.form} or {Form()}
        if len(forms) > 1:
            raise ValueError("cuDNN cannot fuse layers of different kinds")
        return forms.pop()
