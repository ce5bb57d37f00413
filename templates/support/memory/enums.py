"""The base of generated enums."""

from __future__ import annotations

import enum
import sys

from .codecs import NUMBERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, Self


class Enum(enum.IntEnum):
    if TYPE_CHECKING:
        _c_name: ClassVar[str]
        _code: ClassVar[str]

        # This is what makes a member fail the PlainInt protocol.
        def __getnewargs__(self) -> None: ...  # type: ignore[override]

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """A newer library may return a value that the header did not know."""
        codec: Any = NUMBERS[cls._code]
        if not isinstance(value, int) or not -(1 << 8 * codec.size - 1) <= value <= codec.high:
            return None
        member = int.__new__(cls, value)
        member._name_, member._value_ = f"UNKNOWN_{value}", value
        return member

    def __reduce_ex__(self, protocol: object) -> tuple[type[Self], tuple[int]]:
        return type(self), (int(self),)


def _fill(cls: Any, members: dict[str, int]) -> None:
    """Leave `cls` as `enum` would have, which spends most of its time on cases that C lacks."""
    by_value, names = cls._value2member_map_, cls._member_names_
    for name, value in members.items():
        if (member := by_value.get(value)) is None:
            member = by_value[value] = int.__new__(cls, value)
            vars(member).update(
                _value_=value, _name_=name, __objclass__=cls, _sort_order_=len(names)
            )
            names.append(name)
        type.__setattr__(cls, name, member)
        cls._member_map_[name] = member
    if hasattr(cls, "_hashable_values_"):  # the later versions have it
        cls._hashable_values_.extend(by_value)


def make_enum(
    name: str, module: str, c_name: str, code: str, members: dict[str, int]
) -> type[Enum]:
    # `enum` has no public way to add members in bulk, and its own would slow every import.
    # So this is only for versions whose private tables are tested, and for plain names.
    quick = sys.version_info < (3, 15) and all(key.isupper() and key[0] != "_" for key in members)
    made: type[Enum] = Enum(name, {} if quick else members, module=module)  # type: ignore
    if quick:
        _fill(made, members)
    made.__doc__ = f"C's `{c_name}`."
    made._c_name, made._code = c_name, code
    return made
