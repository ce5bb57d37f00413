"""Turns an operator's options into values that a plan can be cached by."""

# `torch.compile` traces this file.

from __future__ import annotations

import sys
from math import copysign
from typing import Any

# PyTorch 2.11 cannot trace `type(value).__name__`.
_KINDS = ("bool", bool), ("int", int), ("float", float), ("str", str)


def _is_plain(value: Any) -> bool:
    """NumPy's types have the attributes of their instances."""
    return value is None or type(value) in (int, float, bool) or isinstance(value, type)


def number(value: Any) -> Any:
    """An option may come as an array of one element, which is read now."""
    if _is_plain(value) or not hasattr(value, "item"):
        return value
    # Asking a NumPy scalar for an attribute that it lacks would break the traced graph.
    is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
    if is_tensor and value.requires_grad:
        raise NotImplementedError("an option has no gradient")
    return value.item()


def _constant(name: str, value: Any) -> Any:
    """A formula's keyword, with nothing in it that can change."""
    if isinstance(value, tuple):
        items = [_constant(name, each) for each in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    is_array = not _is_plain(value) and len(getattr(value, "shape", ())) > 0
    if is_array or isinstance(value, (list, dict, set)):  # noqa: UP038
        raise TypeError(f"{name} can change; give a tuple for a list, and an array by position")
    return number(value)


def _kind(value: Any) -> Any:
    """Tells apart values that are equal but make different formulas, as 2 and 2.0 do."""
    if isinstance(value, tuple):
        return tuple(_kind(each) for each in value)
    if isinstance(value, float) and value == 0:
        return "+0" if copysign(1, value) > 0 else "-0"
    return "".join([name for name, cls in _KINDS if isinstance(value, cls)])


def keyword(name: str, value: Any) -> tuple[str, Any, Any]:
    value = _constant(name, value)
    return name, _kind(value), value
