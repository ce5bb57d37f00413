"""What a pass has to say besides its result."""

from dataclasses import dataclass

from ..spec.lines import Keys


@dataclass(frozen=True)
class Finding:
    pass


@dataclass(frozen=True)
class Skipped(Finding):
    """A declaration that is in neither layer."""

    name: str
    reason: str


@dataclass(frozen=True)
class RawOnly(Finding):
    name: str
    reason: str


@dataclass(frozen=True)
class Caution(Finding):
    """A declaration that is bound in a way that may not be what the header means."""

    name: str
    reason: str


@dataclass(frozen=True)
class Uncovered(Finding):
    """An enumerator that a table of the spec lacks, though it has others of that enum."""

    name: str
    reason: str


@dataclass(frozen=True)
class Misfit(Finding):
    """An entry that does not fit the headers. It is an error if the spec is for these headers."""

    text: str
    keys: Keys
    about: str = ""  # the declaration


@dataclass(frozen=True)
class Fault(Finding):
    """An entry that does nothing, or would fail at the call.

    It is a warning, so that a stored spec opens. A function that it is about stays in `raw`.
    """

    text: str
    keys: Keys
    versioned: bool = False  # other headers may give it an effect
    about: str = ""  # the function


class Unbindable(Exception):
    """The reason why a declaration has no place in a layer."""

    def __init__(self, reason: str, keys: Keys = ()) -> None:
        super().__init__(reason)
        self.keys = keys  # where in the spec, if it is to blame


class Mismatch(Unbindable):
    """The spec says something that does not fit the header."""
