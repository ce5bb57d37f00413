"""Pointers to functions, and Python functions as `raw` hands them to C."""

from __future__ import annotations

import ctypes
from ctypes import c_void_p

from .called_from_c import entry
from .codecs import Carried, Codec, Integer, Void
from .pointers import Pointer, Typed, locate
from .records import Nested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_Function: Any = ctypes.CFUNCTYPE(None).__base__
_FunctionType: Any = type(_Function)
_FLAGS: int = ctypes.CFUNCTYPE(None, use_errno=True)._flags_


class _Typedef(_FunctionType):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        """A function that was made with `CFUNCTYPE` alone is one too."""
        return isinstance(value, cls._cubind_plain)


def is_python(value: object) -> bool:
    return callable(value) and not isinstance(value, _Function)


def passed_as(codec: Codec) -> Any:
    """The ctypes type of a callback's parameter."""
    return codec.returned if isinstance(codec, Carried) else codec.ctype


def returned_as(codec: Codec) -> Any:
    """A ctypes callback can return no typed pointer."""
    return c_void_p if isinstance(codec, Pointer) else codec.ctype


def number_for_c(codec: Codec, value: Any) -> Any:
    """A callback's result. Unlike an argument of `raw`, it must have the sign of its type."""
    try:
        if isinstance(codec, Integer):
            return codec.checked(value, codec.low, codec.high)
        return codec.argument(value).value
    except (TypeError, OverflowError) as error:
        error.add_note("in the result of a callback")
        raise


class ReturnedPointers:
    """Turns what a callback returns into an address. What is there lives as long as this does."""

    def __init__(self, codec: Pointer) -> None:
        self.codec = codec
        self.kept: dict[object, tuple[int, object]] = {}

    def __call__(self, value: Any) -> int:
        if isinstance(value, str | bytes):  # the same text is the same address
            return (self.kept.get(value) or self.kept.setdefault(value, self.codec.convert(value)))[
                0
            ]
        address, holder = self.codec.convert(value)
        if holder is not None:
            self.kept[address] = address, holder
        return address


def _guarded(function: Callable[..., Any], result: Codec, parameters: list[Codec]) -> Any:
    carried = [(i, each) for i, each in enumerate(parameters) if isinstance(each, Carried)]
    keep_pointer = ReturnedPointers(result) if isinstance(result, Pointer) else None

    def call(*given: Any) -> Any:
        arguments = list(given)
        for position, codec in carried:
            arguments[position] = codec.unload(given[position])
        returned = function(*arguments)
        if isinstance(result, Void):
            return None
        # Here, because ctypes gives C stack garbage for a result that it cannot convert.
        return keep_pointer(returned) if keep_pointer else number_for_c(result, returned)

    return entry(call, None if isinstance(result, Void) else 0)


def _is_same(pointer: Any, other: object) -> bool:
    """By address, so that it equals a constant such as `SIG_IGN`."""
    if not isinstance(other, int | _Function | c_void_p):
        return NotImplemented  # type: ignore[no-any-return]
    address = other if isinstance(other, int) else locate(other)[0]
    return address in (locate(pointer)[0], locate(pointer)[0] - (1 << 64))


class FunctionPointer(Typed):
    _typedef: Any = None

    def __init__(self, get_parts: Callable[[], list[Codec]]) -> None:
        self.get_parts = get_parts  # the result, then the parameters

    @property
    def is_address(self) -> bool:
        """One that takes a record by value reads as a number, as programs rely on."""
        return any(isinstance(each, Nested | Carried) for each in self.get_parts())

    @property
    def ctype(self) -> Any:
        return c_void_p if self.is_address else self.typedef

    @property
    def typedef(self) -> Any:
        if self._typedef is None:
            self._typedef = self._make_typedef()
        return self._typedef

    def _make_typedef(self) -> Any:
        result, *parameters = self.get_parts()
        restype = result.ctype if result.ctype is ctypes.c_char_p else returned_as(result)
        plain = ctypes.CFUNCTYPE(restype, *map(passed_as, parameters))
        entered = ctypes.CFUNCTYPE(returned_as(result), *map(passed_as, parameters), use_errno=True)

        def new(cls: Any, *given: Any) -> Any:
            if len(given) != 1 or not is_python(given[0]):
                return _Function.__new__(cls, *given)
            return ctypes.cast(entered(_guarded(given[0], result, parameters)), cls)

        bare = ctypes.CFUNCTYPE(result.returned, use_errno=True)

        def call(pointer: Any, *given: Any) -> Any:
            """As a function of `raw`: the arguments are checked, and the result has its type."""
            if len(given) != len(parameters):
                raise TypeError(f"it takes {len(parameters)} arguments, but got {len(given)}")
            if not (address := locate(pointer)[0]):
                raise ValueError("the pointer to the function is NULL")
            (function := bare(address)).argtypes = None  # type: ignore[assignment]
            return function(
                *(codec.argument(e) for codec, e in zip(parameters, given, strict=True))
            )

        namespace: dict[str, Any] = {
            "__new__": new,
            "__call__": call,
            "__eq__": _is_same,
            "__hash__": lambda self: hash(locate(self)[0]),
            "_restype_": restype,
            "_argtypes_": plain._argtypes_,
            "_flags_": _FLAGS,
            "_cubind_plain": plain,
            "value": property(lambda function: locate(function)[0] or None),
        }
        return _Typedef(plain.__name__, (plain,), namespace)

    def load(self, owner: Any, offset: int) -> Any:
        return Pointer.load(self, owner, offset) if self.is_address else super().load(owner, offset)

    def convert(self, value: Any) -> tuple[int, object]:
        if is_python(value):
            value = getattr(value, "_cubind_pointer", lambda: self.typedef(value))()
        return locate(value)
