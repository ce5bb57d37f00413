"""Every kind, and every other way to make an argument, under one name."""

# ruff: noqa: F401
# mypy: implicit-reexport

from ..model.arguments import (
    Converted,
    Kind,
    Length,
    Output,
    OutputArray,
    OutputAttribute,
    OutputAttributes,
    OutputBytes,
    Part,
    Place,
)
from .array import Array, Operand, SizedArray
from .array_list import ArrayList, PointerTable
from .attribute import Attribute
from .callback import Callback, CallbackArray, UserData
from .cell import Cell
from .count import Count
from .handle import Handle
from .kernel_arguments import KernelArguments
from .letter import Letter
from .number import Enum, Number, Switch
from .option_map import OptionMap
from .record import Address, Record
from .scalar import Scalar, ScalarResult, Scale
from .sequence import Sequence
from .stream import Stream
from .text import CountedText, Path, Text
from .variadic import Variadic
