"""The lines of a draft, each of which can be switched on by itself."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    text: str
    is_on: bool = True
    is_role: bool = False


BLANK = Line("")


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _keys(keys: str | tuple[str, ...]) -> str:
    every = (keys,) if isinstance(keys, str) else keys
    return ".".join(key if re.fullmatch(r"\w+", key, re.ASCII) else _value(key) for key in every)


def note(text: str) -> Line:
    return Line("".join(each if each.isprintable() else " " for each in text), is_on=False)


def table(*keys: str, is_on: bool = True) -> list[Line]:
    return [BLANK, Line(f"[{_keys(keys)}]", is_on)]


def entry(keys: str | tuple[str, ...], value: object, is_on: bool = True) -> Line:
    """One with two keys is a role."""
    return Line(f"{_keys(keys)} = {_value(value)}", is_on, is_role=isinstance(keys, tuple))


def text_of(lines: Iterable[Line]) -> str:
    return "".join(f"{each.text}\n" if each.is_on else f"# {each.text}\n" for each in lines)
