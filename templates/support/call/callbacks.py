"""Python functions as C callbacks."""

from __future__ import annotations

import ctypes
import itertools
from _weakref import ref
from collections.abc import Callable
from typing import Any, TypeAlias

from ..c.buffers import as_pointer
from ..c.codecs import Codec, Void, write
from ..c.entries import entry
from ..c.pointers import Pointer, PointerTo
from ..c.tables import split_signature
from ..errors import wrong_type
from .sequences import empty, items_at

Codecs: TypeAlias = Callable[[str], Codec]

# C code that has user data calls one permanent entry point per signature, which finds the
# callback by number. So a callback can be dropped while it runs, and a late call is harmless.
_ENTRIES: dict[tuple[Codecs, str], Any] = {}
_NUMBERED: dict[int, ref[Callback]] = {}
_PINNED: set[Callback] = set()
_next_number = itertools.count(1).__next__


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


def _entry(codec_of: Codecs, code: str, find: Callable[[list[Any]], Callback | None]) -> Any:
    result, *parameters = map(codec_of, split_signature(code))
    failed = None if isinstance(result, Void) else 0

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
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            _report(error)
        return failed

    return ctypes.CFUNCTYPE(_c_type(result), *map(_c_type, parameters))(entry(enter, failed))


class Callback:
    """ctypes passes it as a pointer to a C function, and `token` is its user data.

    `data`, if given, is any one object. The function gets it for its first `void *`.
    """

    def __init__(
        self, codec_of: Codecs, code: str, function: Any, name: str, *data: object
    ) -> None:
        self.function, self.data, self.once = function, data, False
        self.number = number = _next_number()
        self._as_parameter_ = self.token = None
        if function is None:
            return
        if not callable(function):
            raise wrong_type(name, "callable", function)
        this = _NUMBERED[number] = ref(self, lambda _, known=_NUMBERED: known.pop(number, None))  # type: ignore[misc]
        if not data:
            self._as_parameter_ = _entry(codec_of, code, lambda arguments: this())
            return
        position = split_signature(code).index("ptr", 1) - 1

        def find(arguments: list[Any]) -> Callback | None:
            reference = _NUMBERED.get(arguments[position])
            if callback := reference() if reference else None:
                arguments[position] = callback.data[0]
            return callback

        key = codec_of, code
        self._as_parameter_ = _ENTRIES.get(key) or _ENTRIES.setdefault(
            key, _entry(codec_of, code, find)
        )
        self.token = as_pointer(number)

    def pin(self, once: bool = False) -> Callback:
        """Keep it for ever, or until it has run."""
        self.once = once and bool(self.data)
        if self._as_parameter_ is not None:
            _PINNED.add(self)
        return self

    def unpin(self) -> None:
        _PINNED.discard(self)
