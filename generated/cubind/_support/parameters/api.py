"""What generated code knows as `call`: the parts of tables, and converters for base classes."""

# ruff: noqa: F401
# mypy: implicit-reexport

from math import prod

from ..call.access_patterns import batched, grouped, strided
from ..call.base_kinds import IF_EMPTY, Passed, words
from ..call.conditions import exceeds, is_set, is_zero, misaligned
from ..call.engine import Target
from ..call.failures import failure
from ..call.native import executor
from ..call.objects import (
    Object,
    answer,
    destroy,
    handle,
    keep,
    remember,
    setting,
    setting_of,
    share,
)
from ..call.results import Borrowed, Owned, Returns, as_address, release
from ..call.rules import (
    AlwaysChecked,
    Announces,
    Carries,
    Consume,
    Explains,
    GiveHandles,
    HandOver,
    Keep,
    Register,
    Remember,
    Requires,
    SameArrangement,
    SameOrder,
    Share,
    Tells,
    Unregister,
)
from ..call.tables import Fails, Table
from ..call.together import Together
from ..loading.library import split_version
from ..memory.buffers import as_pointer
from ..memory.elements import itemsize
from .array import HostArray, SizedHostArray, host
from .attribute import Attribute, KindAttribute, OutputAttribute
from .callback import Callback, CallbackArray, UserData
from .cell import Cell
from .count import Count
from .fields import FieldSizes
from .handle import Handle
from .letter import Letter
from .number import Carried, Enum, Number, Switch, enum
from .option_map import OptionMap
from .output import (
    Counter,
    Output,
    OutputArray,
    OutputBytes,
    OutputNumber,
    OutputRecord,
    OutputValue,
)
from .pointees import Copied, CopiedText, Freed
from .pointer_codecs import codec_of
from .record import Address, Record
from .sequence import Sequence, sequence
from .text import CountedText, Path, Text, characters, decode, text
from .variadic import Variadic
