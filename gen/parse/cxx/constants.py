"""The values of a C++ header's macros and constants, as clang evaluates them."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from clang import cindex

from ... import ir
from ..c.declarations import TOKEN
from ..c.macros import CIRCUMSTANTIAL, MAX_TOKENS, is_balanced
from ..c.preprocess import DEFINE, MARKER, Macro, marker_path
from .parser import Unit

_INTEGER, _REAL, _TEXT = 1, 2, 4  # CXEvalResultKind


def _ask(name: str, result: Any, argument: Any) -> Any:
    function = cindex.conf.lib[f"clang_{name}"]
    function.restype = result
    return function(argument)


def value_of(variable: Any) -> int | float | str | bytes | None:
    if not (found := ctypes.c_void_p(_ask("Cursor_Evaluate", ctypes.c_void_p, variable))):
        return None
    kind, value = _ask("EvalResult_getKind", ctypes.c_int, found), None
    if kind == _INTEGER and variable.type.get_size() <= 8:
        is_unsigned = _ask("EvalResult_isUnsignedInt", ctypes.c_int, found)
        value = _ask("EvalResult_getAsLongLong", ctypes.c_longlong, found)
        value = value % (1 << 64) if is_unsigned else value
    elif kind == _REAL:
        value = _ask("EvalResult_getAsDouble", ctypes.c_double, found)
    elif kind == _TEXT and variable.type.get_canonical().spelling.startswith("const char *"):
        value = _ask("EvalResult_getAsStr", ctypes.c_char_p, found).decode(errors="surrogateescape")
    _ask("EvalResult_dispose", None, found)
    return value


def defined(preprocessed: str) -> dict[str, Macro]:
    """The macros that are in force at the end of the output of `-E -dD`."""
    macros, path, number = dict[str, Macro](), "", 0
    for line in preprocessed.split("\n"):
        number += 1
        if marker := MARKER.match(line):
            path, number = marker_path(marker), int(marker[1]) - 1
        elif directive := DEFINE.match(line):
            macros.pop(directive[2], None)
            if directive[1] == "define" and directive[4].strip():
                macros[directive[2]] = Macro(ir.Location(path, number), directive[4], directive[3])
    return macros


def _is_contained(macro: Macro) -> bool:
    """Whether it could neither swallow nor end the line that asks about it."""
    tokens = TOKEN.findall(macro.body)
    return len(tokens) <= MAX_TOKENS and is_balanced(tokens) and {*"{};"}.isdisjoint(tokens)


def evaluate(
    macros: Mapping[str, Macro], parse: Callable[[list[str]], Unit]
) -> Iterator[ir.Constant | ir.Skipped]:
    plain = {name: each for name, each in macros.items() if each.parameters is None}
    # One that is not contained is undefined, for the sake of those that use it.
    hidden = [*CIRCUMSTANTIAL, *(name for name, each in plain.items() if not _is_contained(each))]
    lines = [f"#undef {name}" for name in hidden]
    lines += [f"constexpr auto cubind_m{i} = {name};" for i, name in enumerate(plain)]
    unit = parse(lines) if plain else None
    declared = unit.declared() if unit else {}
    for index, (name, macro) in enumerate(plain.items()):
        is_valid = unit and len(hidden) + index not in unit.refused
        variable = declared.get(f"cubind_m{index}") if is_valid else None
        if variable is not None and (value := value_of(variable)) is not None:
            yield ir.Constant(name, macro.location, value)
        else:
            yield ir.Skipped(name, "a macro that is not a number or text")
    yield from (ir.Skipped(name, "a function-like macro") for name in macros if name not in plain)
