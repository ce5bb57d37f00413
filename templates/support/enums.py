"""The base of generated enums."""

from __future__ import annotations

import enum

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


def make_enum(
    name: str, module: str, c_name: str, code: str, members: dict[str, int]
) -> type[Enum]:
    made: type[Enum] = Enum(name, members, module=module)  # type: ignore
    made.__doc__ = f"C's `{c_name}`."
    made._c_name, made._code = c_name, code
    return made
