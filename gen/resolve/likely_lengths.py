"""Finds the integers that may be the length of a text or an array beside them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from .. import ir
from .source import Source

_LENGTH = re.compile(r"^(n|cch|l |cb)|len|size|sz|count|cnt|bytes|amount", re.IGNORECASE)
# What is a length even at a distance.
_SURE = re.compile(r"n|n_?(bytes|chars)|size|sz|cch|(\w*_)?(?i:len|length)|\w+Len(gth)?")
_RANGE = re.compile(r"(?i)\w*(begin|start|first) \w*(end|last|limit)")


class Counted(NamedTuple):
    name: str  # of the callback
    text: str
    length: str


def is_text(type_: ir.Type) -> bool:
    target = ir.resolve(ir.pointee(type_) or ir.Void())
    return isinstance(target, ir.Scalar) and target.kind == "char"


def may_be_length(parameter: ir.Parameter, type_: ir.Type | None = None) -> bool:
    number = ir.resolve(type_ := type_ or parameter.type)
    is_integer = isinstance(number, ir.Scalar) and number.kind in ("int", "uint")
    is_named = not parameter.name or _LENGTH.search(f"{parameter.name} {ir.spell(type_)}")
    return is_integer and bool(is_named)


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"arg\d+_*", name))


def is_data(type_: ir.Type) -> bool:
    """Not a `void *`, which is mostly user data."""
    pointer = ir.resolve(type_)
    if not isinstance(pointer, ir.Pointer) or is_text(type_):
        return False
    target = ir.resolve(pointer.target)
    return pointer.const if isinstance(target, ir.Void) else not isinstance(target, ir.Signature)


def text_lengths(
    signature: ir.Signature, is_wanted: Callable[[ir.Type], bool] = is_text
) -> Iterator[tuple[str, str]]:
    """Each text, and the length that follows it or else comes before it."""
    named = list(zip(signature.names, signature.parameters, strict=True))
    for position, (name, parameter) in enumerate(named):
        before = [each for each in named[:position][-1:] if each[1].name]
        beside = (n for n, each in named[position + 1 :][:1] + before if may_be_length(each))
        if is_wanted(parameter.type) and (length := next(beside, "")):
            factors = [
                n for n, each in named[position + 1 :][:2] if each.name and may_be_length(each)
            ]
            yield name, " * ".join(factors) if len(factors) == 2 else length


def suspects(signature: ir.Signature, texts: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each of a function's texts, and a parameter that may tell how far C reads it."""
    named = dict(zip(signature.names, signature.parameters, strict=True))
    numbers = [name for name, each in named.items() if may_be_length(each)]
    for text in texts:
        yield from ((text, n) for n in numbers if len(text) > 2 and n.startswith(text[:3]))
    for text, product in text_lengths(signature, lambda type_: bool(ir.pointee(type_))):
        yield from [(text, product.partition(" ")[0])] if text in texts else []
    if not any(is_data(each.type) for name, each in named.items() if name not in texts):
        yield from ((text, name) for text in texts for name in numbers if _SURE.fullmatch(name))
    yield from (pair for pair in pairwise(texts) if _RANGE.fullmatch(" ".join(pair)))


def _callbacks(source: Source) -> Iterator[tuple[str, ir.Type]]:
    header = source.header
    yield from ((name, each.type) for name, each in header.typedefs.items() if name[0] != "_")
    for c_name, function in header.functions.items():
        pairs = zip(function.signature.names, function.signature.parameters, strict=True)
        yield from ((f"{c_name}.{name}", each.type) for name, each in pairs)


def _lengths_in(
    types: Iterable[tuple[str, ir.Type]], is_wanted: Callable[[ir.Type], bool] = is_text
) -> Iterator[Counted]:
    for name, type_ in types:
        signature = type_.target if isinstance(type_, ir.Pointer) else type_
        if isinstance(signature, ir.Signature):
            yield from (Counted(name, *pair) for pair in text_lengths(signature, is_wanted))


def _array_lengths(source: Source) -> Iterator[Counted]:
    """Of callbacks' other pointers. An integer with no name is too weak a sign for those."""

    def is_array(type_: ir.Type) -> bool:
        target = ir.resolve(ir.pointee(type_) or type_)
        return is_data(type_) and (isinstance(target, ir.Void) or source.is_complete(target))

    found = _lengths_in(_callbacks(source), is_array)
    return (each for each in found if not is_unnamed(each.length))


def callback_lengths(source: Source) -> Iterator[Counted]:
    yield from _lengths_in(_callbacks(source))
    yield from _array_lengths(source)


def result_length(source: Source, function: ir.Function) -> str:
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
