"""Python functions as C callbacks."""

from __future__ import annotations

import ctypes
from _weakref import ref

from .codecs import Void, write
from .errors import wrong_type
from .pointers import Pointer, PointerTo
from .resources import as_pointer
from .sequences import empty, items_at
from .tables import split_signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .codecs import Codec
    from .tables import Tables

# C code that has user data calls one permanent entry point per signature, which finds the
# callback by number. So a callback can be dropped while it runs, and a late call is harmless.
_ENTRIES: dict[tuple[str, str], Any] = {}
_NUMBERED: dict[int, ref[Callback]] = {}
_PINNED: set[Callback] = set()
_next_number = iter(range(1, 1 << 62)).__next__


def _report(error: BaseException) -> None:
    """Send an exception to `sys.unraisablehook`, which only C can do properly."""

    def callback() -> None:
        raise error

    ctypes.CFUNCTYPE(None)(callback)()


def _to_python(codec: Codec, value: Any) -> Any:
    if isinstance(codec, PointerTo):  # valid during the callback only, so copied
        return items_at(value, codec.get_target(), 1)[0] if value else None
    cell = empty(codec, 1)
    write(cell, 0, bytes(_c_type(codec)(value)))
    return cell[0]


def _c_type(codec: Codec) -> Any:
    return ctypes.c_void_p if isinstance(codec, Pointer) else codec.ctype


def _entry(tables: Tables, code: str, find: Callable[[list[Any]], Callback | None]) -> Any:
    result, *parameters = map(tables.codec, split_signature(code))

    def enter(*raw: Any) -> Any:
        try:
            arguments = [_to_python(*pair) for pair in zip(parameters, raw, strict=True)]
            if callback := find(arguments):
                if callback.once:
                    _PINNED.discard(callback)
                returned = callback.function(*arguments)
                if not isinstance(result, Void):
                    converted = result.argument(returned)
                    return getattr(converted, "value", converted)
        except BaseException as error:
            _report(error)
        return None if isinstance(result, Void) else 0

    return ctypes.CFUNCTYPE(_c_type(result), *map(_c_type, parameters))(enter)


class Callback:
    """`data`, if given, is any one object. The function gets it for its first `void *`."""

    def __init__(self, tables: Tables, code: str, function: Any, name: str, *data: object) -> None:
        self.function, self.data, self.once = function, data, False
        self.number = number = _next_number()
        self.pointer = self.token = None
        if function is None:
            return
        if not callable(function):
            raise wrong_type(name, "callable", function)
        this = _NUMBERED[number] = ref(self, lambda _, known=_NUMBERED: known.pop(number, None))  # type: ignore[misc]
        if not data:
            self.pointer = _entry(tables, code, lambda arguments: this())
            return
        position = split_signature(code).index("ptr", 1) - 1

        def find(arguments: list[Any]) -> Callback | None:
            reference = _NUMBERED.get(arguments[position])
            if callback := reference() if reference else None:
                arguments[position] = callback.data[0]
            return callback

        key = tables.package, code
        self.pointer = _ENTRIES.get(key) or _ENTRIES.setdefault(key, _entry(tables, code, find))
        self.token = as_pointer(number)

    def pin(self, once: bool = False) -> Callback:
        """Keep it for ever, or until it has run."""
        self.once = once and bool(self.data)
        if self.pointer is not None:
            _PINNED.add(self)
        return self

    def unpin(self) -> None:
        _PINNED.discard(self)
