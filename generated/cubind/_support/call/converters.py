"""What generated code uses of this room: the parts of tables, and converters for the extras."""

# ruff: noqa: F401
# mypy: implicit-reexport

from math import prod

from ..c.buffers import as_pointer
from ..library import split_version
from .attributes import KindAttribute
from .buffers import host
from .conditions import is_set, is_zero
from .elements import itemsize
from .engine import Target
from .failures import failure
from .kinds import (
    IF_EMPTY,
    Address,
    Attribute,
    Callback,
    CallbackArray,
    Carried,
    Cell,
    Count,
    CountedText,
    Enum,
    Handle,
    HostArray,
    Number,
    OptionMap,
    Passed,
    Path,
    Record,
    Sequence,
    SizedHostArray,
    Switch,
    Text,
    UserData,
    Variadic,
    words,
)
from .layouts import batched, grouped, strided
from .native import executor
from .numbers import enum
from .objects import Object, answer, destroy, handle, keep, remember, setting, share
from .results import (
    Borrowed,
    Copied,
    CopiedText,
    Counter,
    Freed,
    Output,
    OutputArray,
    OutputAttribute,
    OutputBytes,
    OutputNumber,
    OutputRecord,
    OutputValue,
    Owned,
    Returns,
    as_address,
    release,
)
from .rules import (
    AlwaysChecked,
    Carries,
    Consume,
    HandOver,
    Keep,
    Register,
    Remember,
    Requires,
    SameArrangement,
    SameOrder,
    Share,
    Unregister,
)
from .sequences import sequence
from .strings import characters, decode, text
from .tables import Fails, Table
from .together import Together
from .values import codec_of
