"""What stands for a library's functions on an older major version. It loads only on one."""

import ctypes
from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from ..errors import LibraryError


class Form(TypedDict):
    versions: tuple[tuple[int, ...], ...]
    refused: NotRequired[str]  # why it cannot be called
    symbol: NotRequired[str]  # or what to call in its place
    lacking: NotRequired[dict[int, str]]  # the pointers that this has no parameter for


class Older:
    def __init__(
        self, forms: Mapping[str, list[Form]], recorded: tuple[int, ...], situation: str
    ) -> None:
        """`forms` has the symbols that differ in any version. `situation` names both versions."""
        self._situation = situation
        self._forms = {
            symbol: form
            for symbol, each in forms.items()
            for form in each
            if recorded in form["versions"]
        }

    def _refusal(self, symbol: str, subject: str, reason: str) -> LibraryError:
        return LibraryError(f"{subject}: {self._situation}; {reason}", function=symbol)

    def symbol(self, ours: str) -> str:
        if (form := self._forms.get(ours)) is None:
            return ours
        if "refused" in form:
            raise self._refusal(ours, f"{ours} cannot be used", form["refused"])
        return form["symbol"]

    def _lacking(self, ours: str) -> dict[int, str]:
        return self._forms[ours].get("lacking", {}) if ours in self._forms else {}

    def check_pointer(self, ours: str) -> None:
        """For a function that C is to call, with nothing in between."""
        if self._lacking(ours):
            reason = f"it has {self.symbol(ours)} instead, with other parameters"
            raise self._refusal(ours, f"{ours} cannot be given to C", reason)

    def adapt(self, ours: str, function: Any) -> Any:
        if not (lacking := self._lacking(ours)):
            return function

        def call(*arguments: Any) -> Any:
            for position, name in lacking.items():
                if ctypes.cast(arguments[position], ctypes.c_void_p).value:
                    reason = f"it has {self.symbol(ours)} instead, which lacks that parameter"
                    raise self._refusal(ours, f"{ours} cannot be given {name}", reason)
            return function(*(each for i, each in enumerate(arguments) if i not in lacking))

        return call
