"""A library's exported variables, as ctypes objects over its own storage."""

import ctypes
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..errors import LibraryError
from ..memory.arrays import ArrayOf, array_class
from ..memory.blocks import view_at
from ..memory.codecs import Codec, Complex
from ..memory.records import Nested
from ..memory.type_tables import Tables
from .library import Library


class _Unavailable(LibraryError, AttributeError):
    """So that `hasattr` and `inspect.getmembers` pass over it."""


class _Variable:
    def __init__(self, library: Library, tables: Tables, name: str, row: dict[str, Any]) -> None:
        self.library, self.tables, self.name = library, tables, name
        self.symbol, self.code = row.get("symbol", name), row["type"]
        self.is_const = row.get("const", False)
        # By address. They are kept, since each keeps what has been written to it.
        self._objects: dict[int, Any] = {}

    def _address(self) -> int:
        """It is looked up each time, since each thread may have one of its own."""
        try:
            return self.library.address_of(self.symbol)
        except LibraryError as error:
            raise _Unavailable(str(error)) from None

    def _refuse(self, *change: object) -> None:
        raise AttributeError(f"{self.name} is const")

    def _class(self, codec: Codec) -> Any:
        """Writing to a const number would end the process."""
        cls = codec.typedef
        if isinstance(codec, Complex):
            value = property(lambda this: codec.load(this, 0), lambda this, new: self.set(new))
        elif self.is_const and issubclass(cls, ctypes._SimpleCData):
            value = property(cls.value.__get__, self._refuse)
        else:
            return cls
        return type(cls.__name__, (cls,), {"value": value})

    def get(self) -> Any:
        codec = self.tables.codec(self.code)
        if isinstance(codec, ArrayOf):
            return view_at(array_class(codec.element, codec.length), self._address(), None)
        if isinstance(codec, Nested):
            return view_at(codec.ctype, self._address(), None)
        if (address := self._address()) not in self._objects:
            self._objects.setdefault(address, self._class(codec).from_address(address))
        return self._objects[address]

    def set(self, value: object) -> None:
        if self.is_const:
            self._refuse()
        view_at(array_class(self.tables.codec(self.code), 1), self._address(), None)[0] = value


def export(
    module: str, library: Library, tables: Tables, rows: dict[str, dict[str, Any]]
) -> dict[str, Callable[[], Any]]:
    """Let an assignment in `module` reach the library. Returns what reads each variable."""
    variables = {name: _Variable(library, tables, name, row) for name, row in rows.items()}

    class Module(ModuleType):
        def __setattr__(self, name: str, value: object) -> None:
            if name in variables:
                variables[name].set(value)
            else:
                super().__setattr__(name, value)

    sys.modules[module].__class__ = Module
    return {name: variable.get for name, variable in variables.items()}
