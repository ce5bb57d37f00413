"""All that the generated stubs refer to, under one name."""

from .c.arrays import Array as Array
from .c.arrays import CharArray as CharArray
from .c.arrays import WideCharArray as WideCharArray
from .c.enums import Enum as Enum
from .c.fields import FieldOf as FieldOf
from .c.records import Record as Record
from .c.tables import Tables as Tables
from .gpu.arrays import DeviceArray as DeviceArray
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
