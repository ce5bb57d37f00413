"""All that the generated stubs refer to, under one name."""

from .hints import Address as Address
from .hints import Any as Any
from .hints import ClassVar as ClassVar
from .hints import Convertible as Convertible
from .hints import Fields as Fields
from .hints import HostBuffer as HostBuffer
from .hints import Iterable as Iterable
from .hints import Iterator as Iterator
from .hints import PlainInt as PlainInt
from .hints import Self as Self
from .hints import Sequence as Sequence
from .hints import Writer as Writer
from .interop.arrays import DeviceArray as DeviceArray
from .memory.arrays import Array as Array
from .memory.arrays import CharArray as CharArray
from .memory.arrays import WideCharArray as WideCharArray
from .memory.enums import Enum as Enum
from .memory.fields import FieldOf as FieldOf
from .memory.records import Record as Record
from .memory.type_tables import Tables as Tables
