"""Checks TOML's data against the schema, with cattrs, and words the first error."""

import dataclasses
from collections.abc import Callable
from typing import Any, get_origin

import cattrs
from cattrs.cols import list_structure_factory, mapping_structure_factory
from cattrs.gen import make_dict_structure_fn

from ..errors import suggest
from .lines import Keys

_NOUNS = {str: "a string", bool: "true or false", int: "a number", list: "a list", dict: "a table"}


class Invalid(Exception):
    def __init__(self, message: str, keys: Keys) -> None:
        super().__init__(message)
        self.keys = keys


def dotted(keys: Keys) -> str:
    return ".".join(key for key in keys if isinstance(key, str))


def _strictly(shape: type, hook: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """By itself, cattrs would take "no" for true, and a string for a list of its letters."""

    def structure(value: Any, wanted: Any) -> Any:
        if type(value) is not shape:
            raise TypeError(f"must be {_NOUNS[shape]}")
        return hook(value, wanted)

    return structure


def _collection(converter: cattrs.Converter, shape: type, factory: Callable[..., Any]) -> None:
    def is_one(cls: object) -> bool:
        return get_origin(cls) is shape

    converter.register_structure_hook_factory(
        is_one, lambda cls: _strictly(shape, factory(cls, converter))
    )


def _converter() -> cattrs.Converter:
    made = cattrs.Converter(forbid_extra_keys=True)
    for plain in (str, bool, int):
        made.register_structure_hook(plain, _strictly(plain, lambda value, _: value))
    made.register_structure_hook_factory(
        dataclasses.is_dataclass, lambda cls: _strictly(dict, make_dict_structure_fn(cls, made))
    )
    _collection(made, list, list_structure_factory)
    _collection(made, dict, mapping_structure_factory)
    return made


_CONVERTER = _converter()


def _first(error: Exception, keys: Keys) -> Invalid:
    match error:
        case cattrs.ClassValidationError() | cattrs.IterableValidationError():
            within, own = error.group_exceptions()
            if own:  # an unknown key, which may be a missing one misspelt
                return _first(own[0], keys)
            inner, note = within[0]
            if isinstance(note, cattrs.IterableValidationNote):
                return _first(inner, (*keys, note.index))
            return _first(inner, (*keys, note.name))
        case cattrs.ForbiddenExtraKeysError():
            key, known = min(error.extra_fields), [e.name for e in dataclasses.fields(error.cl)]
            return Invalid(f"unknown key {key!r}{suggest(key, known)}", (*keys, key))
        case KeyError():
            return Invalid(f"{dotted(keys[:-1])} needs the key {keys[-1]!r}", keys[:-1])
    return Invalid(f"{dotted(keys)} {error}", keys)


def structured(wanted: Any, value: object, keys: Keys = ()) -> Any:
    try:
        return _CONVERTER.structure(value, wanted)
    except (cattrs.BaseValidationError, TypeError) as error:
        raise _first(error, keys) from None
