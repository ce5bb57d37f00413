"""Finds text that has a length beside it, which suggests that it does not end at a NUL."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from .. import ir
from ..spec.roles import RESULT
from .findings import Doubt
from .roles import Roles
from .source import Source

_LENGTH = re.compile(r"^n|len|size|sz|count|bytes", re.IGNORECASE)
_CUT = "is read up to its first NUL, though {} may be its length"


class Counted(NamedTuple):
    name: str  # of the callback
    text: str
    length: str


def _is_text(type_: ir.Type) -> bool:
    target = ir.resolve(ir.pointee(type_) or ir.Void())
    return isinstance(target, ir.Scalar) and target.kind == "char"


def may_be_length(parameter: ir.Parameter, type_: ir.Type | None = None) -> bool:
    number = ir.resolve(type_ := type_ or parameter.type)
    is_integer = isinstance(number, ir.Scalar) and number.kind in ("int", "uint")
    is_named = not parameter.name or _LENGTH.search(f"{parameter.name} {ir.spell(type_)}")
    return is_integer and bool(is_named)


def text_lengths(signature: ir.Signature) -> Iterator[tuple[str, str]]:
    """Each text, and the length that follows it or else comes before it."""
    named = list(zip(signature.names, signature.parameters, strict=True))
    for position, (name, parameter) in enumerate(named):
        before = [each for each in named[:position][-1:] if each[1].name]
        beside = (n for n, each in named[position + 1 :][:1] + before if may_be_length(each))
        if _is_text(parameter.type) and (length := next(beside, "")):
            yield name, length


def _callbacks(source: Source) -> Iterator[tuple[str, ir.Type]]:
    header = source.header
    yield from ((name, each.type) for name, each in header.typedefs.items() if name[0] != "_")
    for c_name, function in header.functions.items():
        pairs = zip(function.signature.names, function.signature.parameters, strict=True)
        yield from ((f"{c_name}.{name}", each.type) for name, each in pairs)


def _fields(source: Source) -> Iterator[tuple[str, ir.Type]]:
    for key, record in source.header.records.items():
        yield from ((f"{key}.{field.name}", field.type) for field in record.fields)


def _lengths_in(types: Iterable[tuple[str, ir.Type]]) -> Iterator[Counted]:
    for name, type_ in types:
        signature = type_.target if isinstance(type_, ir.Pointer) else type_
        if isinstance(signature, ir.Signature):
            yield from (Counted(name, *pair) for pair in text_lengths(signature))


def callback_lengths(source: Source) -> Iterator[Counted]:
    return _lengths_in(_callbacks(source))


def _result_length(source: Source, function: ir.Function) -> str:
    for name, parameter in zip(
        function.signature.names, function.signature.parameters, strict=True
    ):
        pointer = ir.resolve(parameter.type)
        if isinstance(pointer, ir.Pointer) and not pointer.const:
            if may_be_length(parameter, pointer.target):
                return name
    stems = function.name, re.sub(r"_?([Dd]ata|[Tt]ext|[Ss]tr(ing)?|[Pp]tr)$", "", function.name)
    endings = "_len _length _size _bytes Len Length Size Bytes".split()
    siblings = (stem + ending for stem in stems for ending in endings)
    return next((name for name in siblings if name in source.header.functions), "")


def find_doubts(source: Source, roles: Roles, pythonic: Collection[str]) -> Iterator[Doubt]:
    for name, text, length in callback_lengths(source):
        if not roles.of_callback([name], text).keys:
            yield Doubt(name, f"a callback's {text} {_CUT.format(length)}; see [callbacks]")
    for name, text, length in _lengths_in(_fields(source)):
        yield Doubt(name, f"a callback's {text} {_CUT.format(length)}")
    for c_name, function in source.header.functions.items():
        own = roles.of[c_name]
        is_const = getattr(ir.resolve(function.signature.result), "const", False)
        if _is_text(function.signature.result) and is_const and not own[RESULT].keys:
            if length := _result_length(source, function):
                yield Doubt(c_name, f"its result {_CUT.format(length)}; see `copied`")
        for text, length in text_lengths(function.signature) if c_name in pythonic else ():
            if not own[text].keys and not own[length].keys:
                advice = f"see `text length({length})`"
                yield Doubt(c_name, f"{length} is not checked against {text}; {advice}")
