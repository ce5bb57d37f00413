"""What a spec demands of a call beyond the type of each argument."""

from collections.abc import Iterator
from typing import Any


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _items(what: str, value: Any) -> Iterator[tuple[str, int]]:
    if hasattr(value, "__len__"):
        return ((f"{what}[{i}]", int(each)) for i, each in enumerate(value))
    return iter([(what, int(value))])


def exceeds(what: str, value: Any, most: int, remedy: str = "") -> str:
    """For the message of a failure. `value` may be a sequence."""
    for name, number in _items(what, value):
        if number > most:
            return f"{name} is {number:,}, but the limit is {most:,}{remedy and f'; {remedy}'}"
    return ""


def misaligned(what: str, value: Any, unit: int) -> str:
    """As `exceeds`."""
    for name, number in _items(what, value):
        if unit and number % unit:
            return f"{name} is {number:,}, but must be a multiple of {unit:,}"
    return ""


def check_carried(holder: Any, *others: object) -> None:
    if holder is not None:
        holder._check(*others)


def absent(name: str, is_unused: object) -> None:
    """For an argument that may be None only where the call has no use for it."""
    if not is_unused:
        raise TypeError(f"{name} must not be None, since this call uses it")


def is_zero(value: Any) -> bool:
    """False for an array, whose value the host cannot know."""
    is_on_host = hasattr(value, "__array_interface__") and value.shape == ()
    return (is_on_host or not hasattr(value, "__len__")) and bool(value == 0)


def is_set(descriptor: Any) -> bool:
    """False for a descriptor that has only been created."""
    return descriptor is None or descriptor._resource.changed or descriptor._resource.escaped
