"""Python functions as C callbacks."""

from __future__ import annotations

import ctypes
import itertools
from _weakref import ref
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ..call.tables import Apply, Parameter, Term
from ..errors import wrong_type
from ..memory import blocks
from ..memory.arrays import array_class
from ..memory.buffers import as_pointer
from ..memory.callbacks import ReturnedPointers, number_for_c, passed_as, returned_as
from ..memory.called_from_c import entry
from ..memory.codecs import Carried, Char, Codec, Void, write
from ..memory.counted import CountedTail
from ..memory.pointers import Pointer, PointerTo
from ..memory.records import Nested
from ..memory.type_tables import split_signature
from .pointer_codecs import Changed
from .sequence import empty, items_at
from .text import bytes_at, checked_count, text_at

Codecs: TypeAlias = Callable[[str], Codec]
# What a callback has been given a copy of: the address, the copy, and its bytes at first.
Copies: TypeAlias = list[tuple[int, Any, bytes]]

# C code that has user data calls one permanent entry point per signature, which finds the
# callback by number. So a callback can be dropped while it runs, and a late call is harmless.
_ENTRIES: dict[tuple[Codecs, str, object], Any] = {}
_NUMBERED: dict[int, ref[CallbackObject]] = {}
_PINNED: set[CallbackObject] = set()
_next_number = itertools.count(1).__next__


class CopiedArray(NamedTuple):
    """A pointer that a callback gets as a sequence. With no `element`, it is bytes or text."""

    position: int
    length: Callable[..., int]  # of all the callback's arguments
    element: Codec | None = None
    text_width: int = 0
    read: bool = True
    written: bool = False
    optional: bool = False

    def copy(self, arguments: list[Any], copies: Copies) -> Any:
        if not (address := arguments[self.position]) and self.optional:
            return None
        length = checked_count(self.length(*arguments)) if address else 0
        if self.text_width:
            return text_at(address, length, width=self.text_width)
        if not self.written:
            return (
                items_at(address, self.element, length)
                if self.element
                else bytes_at(address, length)
            )
        element = self.element
        copy = array_class(element, length)() if element else memoryview(bytearray(length))
        if self.read:
            whole = _bytes_of(copy)
            whole[:] = bytes_at(address, whole.nbytes)
        copies.append((address, copy, bytes(copy) if self.read else b""))
        return copy


def _bytes_of(copy: Any) -> memoryview:
    if isinstance(copy, memoryview):
        return copy
    return memoryview((ctypes.c_ubyte * ctypes.sizeof(copy)).from_buffer(copy)).cast("B")


def _write_back(address: int, copy: Any, before: bytes) -> None:
    """Only what has changed, since C may have changed the rest, or may keep it read-only."""
    after = bytes(copy)
    if not before:
        ctypes.memmove(address, after, len(after))
    elif after != before:
        changed = (old != new for old, new in zip(before, after, strict=True))
        start = 0
        for differs, run in itertools.groupby(changed):
            end = start + sum(1 for _ in run)
            if differs:
                ctypes.memmove(address + start, after[start:end], end - start)
            start = end
    if hasattr(copy, "_cubind_block"):
        kept = blocks.kept_by(copy).items()
        blocks.keep_for_c({address + at - ctypes.addressof(copy): each for at, each in kept})


def _has_tail(record: Any) -> bool:
    last = list(record._cubind_fields.values())[-1:]
    return any(getattr(f.codec, "length", 1) is None or isinstance(f, CountedTail) for f in last)


def _to_python(codec: Codec, value: Any, copies: Copies) -> Any:
    """What a pointer points at is valid during the callback only, so it is copied."""
    if isinstance(codec, PointerTo):
        if not value:
            return None
        target = codec.get_target()
        if isinstance(target, Nested) and _has_tail(target.ctype):  # whose size only C knows
            return blocks.view_at(target.ctype, value, None)
        copy = items_at(value, target, 1)[0]
        if isinstance(codec, Changed):
            copies.append((value, copy, bytes(copy)))
        return copy
    if isinstance(codec, Nested | Carried):
        return codec.unload(value) if isinstance(codec, Carried) else value
    cell = empty(codec, 1)
    write(cell, 0, bytes(_c_type(codec)(value)))
    return cell[0]


def _c_type(codec: Codec) -> Any:
    return ctypes.c_void_p if isinstance(codec, Pointer) else passed_as(codec)


def _entry(
    codec_of: Codecs,
    code: str,
    find: Callable[[tuple[Any, ...]], CallbackObject | None],
    failed: Any,
) -> Any:
    result, *parameters = map(codec_of, split_signature(code))
    failed = None if isinstance(result, Void) else failed

    def enter(*raw: Any) -> Any:
        callback = find(raw)
        return callback.run(result, parameters, raw) if callback else failed

    restype = result.exported if isinstance(result, Char) else returned_as(result)
    cls = ctypes.CFUNCTYPE(restype, *map(_c_type, parameters), use_errno=True)
    return cls(entry(enter, failed))


class CallbackObject:
    """ctypes passes it as a pointer to a C function, and `token` is its user data.

    `data`, if given, is any one object. The function gets it for its first `void *`, and does not
    get the parameters at the `hidden` positions. One of the `constants` may stand in its place.
    """

    def __init__(
        self,
        codec_of: Codecs,
        code: str,
        function: Any,
        name: str,
        *data: object,
        arrays: Sequence[CopiedArray] = (),
        hidden: Collection[int] = (),
        constants: Collection[int] = (),
        failed: float = 0,
    ) -> None:
        self.function, self.data, self.once = function, data, False
        self.arrays, self.hidden = arrays, hidden
        self.keep_pointer: ReturnedPointers | None = None
        self.number = number = _next_number()
        self._as_parameter_ = self.token = None
        if function is None or (type(function) is int and function in constants):
            self._as_parameter_ = as_pointer(function) if function else None
            return
        if not callable(function):
            raise wrong_type(name, "callable", function)
        this = _NUMBERED[number] = ref(self, lambda _, known=_NUMBERED: known.pop(number, None))  # type: ignore[misc]
        if not data:
            self._as_parameter_ = _entry(codec_of, code, lambda raw: this(), failed)
            return
        self.position = position = split_signature(code).index("ptr", 1) - 1

        def find(raw: tuple[Any, ...]) -> CallbackObject | None:
            reference = _NUMBERED.get(raw[position])
            return reference() if reference else None

        key = codec_of, code, failed
        self._as_parameter_ = _ENTRIES.get(key) or _ENTRIES.setdefault(
            key, _entry(codec_of, code, find, failed)
        )
        self.token = as_pointer(number)

    def run(self, result: Codec, parameters: list[Codec], raw: tuple[Any, ...]) -> Any:
        if self.once:
            _PINNED.discard(self)
        copies: Copies = []
        given = [_to_python(*pair, copies) for pair in zip(parameters, raw, strict=True)]
        for array in self.arrays:  # a length comes before its array
            given[array.position] = array.copy(given, copies)
        if self.data:
            given[self.position] = self.data[0]
        shown = (each for i, each in enumerate(given) if i not in self.hidden)
        try:
            returned = self.function(*shown)
        finally:
            for each in copies:
                _write_back(*each)
        if isinstance(result, Pointer):
            self.keep_pointer = self.keep_pointer or ReturnedPointers(result)
            return self._original(returned, parameters, given, raw) or self.keep_pointer(returned)
        return None if isinstance(result, Void) else number_for_c(result, returned)

    def _original(
        self, value: object, parameters: list[Codec], given: list[Any], raw: tuple[Any, ...]
    ) -> Any:
        """C's own pointer, if the value is the copy of what is there."""
        copied = {array.position for array in self.arrays if array.written}
        for position, codec in enumerate(parameters):
            is_record = isinstance(codec, PointerTo) and isinstance(codec.get_target(), Nested)
            if given[position] is value and (is_record or position in copied):
                return raw[position]
        return None

    def pin(self, once: bool = False) -> CallbackObject:
        """Keep it for ever, or until it has run."""
        self.once = once and bool(self.data)
        if callable(self.function):
            _PINNED.add(self)
        return self

    def unpin(self) -> None:
        _PINNED.discard(self)


class CallbackArray(NamedTuple):
    """As `callbacks.CopiedArray`, but `length` is the text of a lambda."""

    position: int
    length: str
    element: Codec | None = None
    text_width: int = 0
    read: bool = True
    written: bool = False
    optional: bool = False


class Callback(Parameter):
    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        code: str,
        *arrays: CallbackArray,
        data: str | None = None,
        pinned: bool = False,
        once: str | None = None,
        hidden: tuple[int, ...] = (),
        constants: tuple[int, ...] = (),
        failed: str | None = None,
    ) -> None:
        """What is `pinned` is kept for good, or until it has run if `once`."""
        super().__init__()
        self.make = partial(CallbackObject, codec_of, code, hidden=hidden, constants=constants)
        self.arrays = [Apply(CopiedArray, *each) for each in arrays]
        self.data, self.pinned, self.once, self.failed = data, pinned, once, failed

    def convert(self) -> Term:
        data = [self.data] if self.data else []
        made = self.applied(self.make, *data, arrays=self.arrays, failed=self.failed)
        return Apply(CallbackObject.pin, made, once=self.once) if self.pinned else made

    def undo(self) -> Term:
        return f"{self.converted}.unpin()" if self.pinned else None


class UserData(Parameter):
    """Any object, for `callback` to get back. C gets the callback's token in its place."""

    is_bare = True

    def __init__(self, callback: str) -> None:
        super().__init__()
        self.callback = callback

    def convert(self) -> Term:
        return f"_{self.callback}.token"
