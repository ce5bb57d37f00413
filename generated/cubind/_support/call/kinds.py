"""The kinds of parameters that Python gives, other than those that know of devices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from ctypes import byref
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack

from ..c import enums, records
from ..c.buffers import Use, any_buffer, as_pointer
from ..c.codecs import Codec
from ..c.counted import CountedField
from . import attributes, buffers, callbacks, numbers, objects, sequences, strings
from .cells import LETTERS
from .elements import element_term, size_term
from .options import flag
from .records import address, carried, mutable, record, reference
from .tables import Apply, Later, Native, Parameter, Table, Term, When, storage_recipe

IF_EMPTY = "False"  # as `optional`: None will do only for a buffer of which no bytes are needed


class Options(TypedDict, total=False):
    """Those of every kind. `Parameter` explains them."""

    value: str
    becomes: str
    optional: bool | str
    measured: bool


class Number(Parameter):
    """Of the type that `code` names."""

    def __init__(self, code: str, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.code, self.replaces = code, code[0] != "f"

    def convert(self) -> Term:
        if self.code in numbers.CONVERTERS:
            return self.applied(numbers.CONVERTERS[self.code])
        return self.applied(numbers.small, repr(self.code))

    def argument(self) -> Term:
        # Without argtypes ctypes passes an int as 32 bits. A pointer is the quickest 64 to make.
        return Apply(as_pointer, self.name) if self.code in ("i64", "u64") else self.converted

    def measuring(self) -> Term:
        return Apply(as_pointer, 0) if self.measured else self.argument()

    def native(self) -> Native | None:
        if self.becomes or self.measured:
            return None
        if not self.is_given:  # Python works it out once
            return Native("known") if self.replaces else None
        return Native("number", LETTERS[self.code]) if self.code in LETTERS else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return None if self.is_given else scope[self.name]


class Enum(Number):
    def __init__(self, cls: type[enums.Enum], **options: Unpack[Options]) -> None:
        super().__init__(cls._code, **options)
        self.cls = cls

    def convert(self) -> Term:
        return self.applied(numbers.enum, self.cls)


class Carried(Parameter):
    """A complex number, or a vector."""

    def __init__(self, codec: Codec, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.codec = codec

    def convert(self) -> Term:
        return self.applied(carried, self.codec)


class Count(Parameter):
    """That of a copy or a fill, in units of `unit` bytes. The `buffers` bound it."""

    def __init__(self, kind: Parameter, *bounds: str, unit: str = "1", touches: bool = True):
        super().__init__()
        self.kind, self.bounds, self.unit, self.touches = kind, bounds, unit, touches
        self.replaces = kind.replaces

    def named(self, name: str) -> None:
        self.name = self.kind.name = name
        sides = {each: f"_{each}" for each in self.bounds}
        self.becomes = self.applied(buffers.extent, self.unit, self.touches, sides)

    def convert(self) -> Term:
        return self.kind.convert()

    def argument(self) -> Term:
        return self.kind.argument()

    def native(self) -> Native | None:
        inner = self.kind.native()
        return Native("count", inner.letter) if inner and inner.step == "number" else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return eval(self.unit, scope["__names"], scope)


class Switch(Parameter):
    """A truth that C does not get."""

    is_passed, replaces = False, True

    def convert(self) -> Term:
        return self.applied(flag)

    def native(self) -> Native | None:
        return Native("switch")


class Passed(Parameter):
    """A `value` that needs no conversion."""

    replaces = True

    def convert(self) -> Term:
        return None

    def native(self) -> Native | None:
        return Native("known") if self.value == "None" else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return 0


class Word(Parameter):
    """An address or a number that the run time itself gives, and has checked."""

    replaces = True

    def convert(self) -> Term:
        return None

    def argument(self) -> Term:
        return Apply(as_pointer, self.name)

    def native(self) -> Native | None:
        return Native("number", "Q")


def words(*names: str) -> Table:
    return Table(**{name: Word() for name in names})


class Handle(Parameter):
    is_resource = is_holder = True

    def __init__(
        self,
        cls: type[objects.Object],
        also: type[objects.Object] | None = None,
        *,
        changes: bool = False,
        written: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """If it `changes`, what it describes may be another thing afterwards."""
        super().__init__(**options)
        self.written = written
        self.classes, self.changes = [cls, also] if also else [cls], changes

    def convert(self) -> Term:
        return self.applied(objects.changing if self.changes else objects.handle, *self.classes)

    def uses(self) -> Term:
        return Apply(self.arrays_in, self.name)

    def arrays_in(self, value: Any) -> Iterable[Use]:
        return () if value is None else value._uses(self.name, self.written)

    def native(self) -> Native | None:
        return Native("handle", flags=("changes",) * self.changes) if self.is_plain else None


class _Simple(Parameter):
    _convert: Callable[..., Any]

    def convert(self) -> Term:
        return self.applied(type(self)._convert)


class Text(Parameter):
    def __init__(self, width: int = 1, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.width = width

    def convert(self) -> Term:
        if self.width > 1:
            return self.applied(strings.wide_text, self.width)
        return self.applied(strings.text)

    def native(self) -> Native | None:
        return Native("text") if self.width == 1 and self.is_plain else None


class CountedText(_Simple):
    """It goes with its length in bytes, so it may have NULs."""

    _convert = strings.counted_text


class Path(_Simple):
    _convert = strings.path


class Address(_Simple):
    _convert = address

    def native(self) -> Native | None:
        return Native("number", "Q") if self.is_plain else None


class Record(Parameter):
    replaces = True

    def __init__(
        self,
        cls: type[records.Record],
        *,
        by_value: bool = False,
        changes: bool = False,
        pad: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        """`pad` is for the fields that are left out."""
        super().__init__(**options)
        self.cls, self.by_value, self.changes, self.pad = cls, by_value, changes, pad
        self.counted = [
            each for each in cls._cubind_fields.values() if isinstance(each, CountedField)
        ]

    def convert(self) -> Term:
        return self.applied(mutable if self.changes else record, self.cls, pad=self.pad)

    def check(self) -> Term:
        return [Apply(each.check, self.name) for each in self.counted] or None

    def argument(self) -> Term:
        if self.by_value:
            return self.name
        return Apply(reference if self.optional else byref, self.name)

    def native(self) -> Native | None:
        flags = ("shaped",) * bool(self.counted)
        return Native("record", flags=flags) if self.is_plain and not self.by_value else None

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return NotImplemented if conversion and conversion.args[0] is not scope[self.name] else None


class Cell(Parameter):
    """One value behind a pointer. If it is `returned`, that is as C has left it."""

    def __init__(self, codec: Codec, *, returned: bool = False, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.codec, self.is_returned = codec, returned

    def convert(self) -> Term:
        return self.applied(sequences.cell, self.codec)

    def measuring(self) -> Term:
        return Apply(sequences.empty, self.codec, 1) if self.measured else self.argument()

    def result(self) -> Term:
        return When(self.converted, f"{self.converted}[0]") if self.is_returned else None

    def native(self) -> Native | None:
        return None if self.measured else Native("storage")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return storage_recipe(conversion, scope[self.converted])


class Sequence(Parameter):
    replaces = True

    def __init__(
        self,
        element: Codec,
        *,
        length: str | None = None,
        at_least: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self.element, self.length, self.at_least = element, length, at_least

    def convert(self) -> Term:
        bounds = {"length": self.length, "at_least": self.at_least}
        return self.applied(sequences.sequence, self.element, **bounds)

    def native(self) -> Native | None:
        return Native("sequence", self.element.letter) if self.element.letter else None


class OptionMap(Parameter):
    """A mapping, for parallel arrays of keys and values."""

    def __init__(self, key: Codec) -> None:
        super().__init__()
        self.key = key

    def convert(self) -> Term:
        return self.applied(sequences.Options, self.key)


class Attribute(Parameter):
    """Its type is in `types`, under `key`."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        types: Mapping[object, str],
        key: str,
        *,
        many: bool = False,
    ) -> None:
        super().__init__()
        self.write = partial(attributes.write_attribute, codec_of, types)
        self.key, self.many = key, many

    def convert(self) -> Term:
        return self.applied(self.write, self.key, self.many)

    def native(self) -> Native | None:
        return None if self.many else Native("storage")

    def recipe(self, conversion: Any, scope: Mapping[str, Any]) -> object:
        return storage_recipe(conversion, scope[self.converted])


class CallbackArray(NamedTuple):
    """As `callbacks.CallbackArray`, but `length` is the text of a lambda."""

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
        self.make = partial(callbacks.Callback, codec_of, code, hidden=hidden, constants=constants)
        self.arrays = [Apply(callbacks.CallbackArray, *each) for each in arrays]
        self.data, self.pinned, self.once, self.failed = data, pinned, once, failed

    def convert(self) -> Term:
        data = [self.data] if self.data else []
        made = self.applied(self.make, *data, arrays=self.arrays, failed=self.failed)
        return Apply(callbacks.Callback.pin, made, once=self.once) if self.pinned else made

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


class Variadic(Parameter):
    """An argument for `...`. Its type is in `types`, under `key`."""

    def __init__(
        self,
        codec_of: Callable[[str], Codec],
        types: Mapping[object, str],
        key: str,
        functions: Mapping[tuple[int, ...], Callback] = {},
    ) -> None:
        """`functions` has the keys that take one."""
        super().__init__()
        self.promote = partial(attributes.variadic, codec_of, types)
        self.key, self.functions = key, functions

    def named(self, name: str) -> None:
        for each in (self, *self.functions.values()):
            each.name = name

    def convert(self) -> Term:
        made = {keys: Later(each.convert()) for keys, each in self.functions.items()}
        return Apply(self.promote, self.key, self.name, repr(self.name), made)


class Memory(Parameter):
    """The base of the kinds of buffers."""

    is_resource = True
    places: tuple[str, ...] = ("host",)

    def __init__(self, written: bool, text: bool, **options: Unpack[Options]) -> None:
        """With `text`, a str will do too."""
        super().__init__(**options)
        self.written, self.text = written, text

    def applied(self, function: Callable[..., Any], /, *inputs: Term, **named: Term) -> Apply:
        given = Apply(strings.encoded, self.name) if self.text else self.name
        return Apply(function, given, repr(self.name), *inputs, **named)

    def uses(self) -> Term:
        return [[repr(self.name), self.converted, self.written]]

    def native(self) -> Native | None:
        return Native("array", flags=self.places)


class HostArray(Memory):
    """It has elements of that type, and at least `length` of them or else `nbytes`."""

    _convert: Any = buffers.host

    def __init__(
        self,
        element: str | None = None,
        length: str | None = None,
        *,
        nbytes: str | None = None,
        written: bool = False,
        text: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(written, text, **options)
        self.element, self.nbytes = element_term(element), nbytes
        if length:
            self.nbytes = f"{size_term(element)} * ({length})"

    def convert(self) -> Term:
        sizes = [self.nbytes] if self.nbytes else []
        return self.applied(type(self)._convert, self.element, *sizes, written=self.written)

    def unused(self) -> str:
        unused = super().unused()
        return f"({unused}) or not ({self.nbytes})" if unused and self.nbytes else unused

    def native(self) -> Native | None:
        return Native("array", flags=(*self.places, *["shaped"] * bool(self.nbytes)))

    def found_again(self) -> Term:
        return When(
            f"{self.name} is not None", Apply(any_buffer, self.name, repr(self.name), False)
        )


class SizedHostArray(Memory):
    """It supplies its own size, as a workspace does."""

    _convert: Any = buffers.host_sized

    def __init__(self, element: str | None = None, *, written: bool = False, text: bool = False):
        super().__init__(written, text)
        self.element = element_term(element)

    def convert(self) -> Term:
        return self.applied(type(self)._convert, self.element, written=self.written)
