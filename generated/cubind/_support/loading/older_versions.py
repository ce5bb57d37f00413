"""What stands for a library's functions on an older version. It loads only on one."""

from __future__ import annotations

import ctypes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, NotRequired, Protocol, TypedDict

    from ..errors import LibraryError

    Version = tuple[int, ...]

    class Form(TypedDict):
        versions: tuple[Version, ...]
        refused: NotRequired[str]  # why it cannot be called
        symbol: NotRequired[str]  # or what to call in its place
        lacking: NotRequired[dict[int, str]]  # the pointers that this has no parameter for

    class Facts(Protocol):
        VERSIONS: Sequence[Version]
        FORMS: Mapping[str, list[Form]]  # of the symbols that differ in any version


class Older:
    def __init__(
        self, facts: Facts, recorded: Version, newest: Version, too_old: Callable[..., LibraryError]
    ) -> None:
        self._facts, self._too_old = facts, too_old
        self._later = [*(each for each in facts.VERSIONS if each > recorded), newest]
        self._forms = {
            symbol: form
            for symbol, each in facts.FORMS.items()
            for form in each
            if recorded in form["versions"]
        }

    def _refusal(self, symbol: str, subject: str, reason: str) -> LibraryError:
        short = [e for e in self._facts.FORMS[symbol] if "refused" in e or e.get("lacking")]
        if "refused" in self._forms[symbol]:
            short = [each for each in short if "refused" in each]
        last = max(version for each in short for version in each["versions"])
        error = self._too_old(subject, next(each for each in self._later if each > last), reason)
        error.function = symbol
        return error

    def symbol(self, ours: str) -> str:
        if (form := self._forms.get(ours)) is None:
            return ours
        if "refused" in form:
            raise self._refusal(ours, ours, form["refused"])
        return form["symbol"]

    def _lacking(self, ours: str) -> dict[int, str]:
        return self._forms[ours].get("lacking", {}) if ours in self._forms else {}

    def check_pointer(self, ours: str) -> None:
        """For a function that C is to call, with nothing in between."""
        if self._lacking(ours):
            reason = f"it has {self.symbol(ours)} instead, with other parameters"
            raise self._refusal(ours, f"giving {ours} to C", reason)

    def adapt(self, ours: str, function: Any) -> Any:
        if not (lacking := self._lacking(ours)):
            return function

        def call(*arguments: Any) -> Any:
            for position, name in lacking.items():
                if ctypes.cast(arguments[position], ctypes.c_void_p).value:
                    reason = f"it has {self.symbol(ours)} instead, which lacks that parameter"
                    raise self._refusal(ours, f"giving {name} to {ours}", reason)
            return function(*(each for i, each in enumerate(arguments) if i not in lacking))

        return call
