"""Splits C names into words, and joins words into Python names."""

import keyword
import re
from collections.abc import Collection, Container, Iterable, Sequence

_DIMENSION = r"\d[dD](?![a-z])"
_DIGIT = rf"(?!{_DIMENSION})\d"

# An enumerator that may only mark the end of the others, and room that is set aside for later.
SENTINEL = re.compile(r"(?:_MAX|_END|_COUNTS?|_NUM_[A-Z]+|[a-z](?:Max|Count))$")

# What generated code itself needs from builtins and imports.
RESERVED = frozenset(
    "abs bool bytes classmethod cls complex dict float globals int len list max min object "
    "property raw self staticmethod str sum tuple Address Any Callable DeviceArray DeviceMemory "
    "Error Fields HostBuffer HostMemory ManagedMemory Mapping PathLike PlainInt Self Sequence "
    "StandsForEnum StreamLike TYPE_CHECKING Workspace".split()
)


def ends_word(name: str, at: int) -> bool:
    """Whether a word of `name` ends before that position, as in my_x, myX, CUstream, CUGPUInfo."""
    before, after = name[at - 1], name[at : at + 1]
    if not (before.isalpha() and after.isalpha()):
        return True
    if before.islower():
        return after.isupper()
    if after.isupper():  # among words in mixed case, a run of capitals may be two
        return not name[at:].partition("_")[0].isupper()
    return at > 1 and name[at - 2].isupper()


class Splitter:
    def __init__(
        self, prefixes: Iterable[str], words: Iterable[str], greedy: Container[str] = ()
    ) -> None:
        """A prefix is dropped only at the end of a word, unless it is among the `greedy`."""
        self.prefixes, self.greedy = sorted(filter(None, prefixes), key=len, reverse=True), greedy
        known = "|".join(map(re.escape, sorted(filter(None, words), key=len, reverse=True)))
        known = known or "(?!)"
        self._word = re.compile(
            rf"{known}|{_DIMENSION}|[A-Z]?[a-z](?:[a-z]|{_DIGIT})*"
            rf"|[A-Z](?:(?!{known})[A-Z](?![a-z])|{_DIGIT})*|\d+[a-z]*"
        )

    def split(self, name: str) -> list[str]:
        return self._word.findall(name)

    def unprefixed(self, name: str) -> str:
        for prefix in self.prefixes:
            rest = name.removeprefix(prefix).lstrip("_")
            if name.startswith(prefix) and rest[:1].isalpha():
                if prefix in self.greedy or ends_word(name, len(prefix)):
                    return rest
        return name

    def lower(self, name: str) -> list[str]:
        return [word.lower() for word in self.split(self.unprefixed(name))]

    def upper(self, name: str) -> list[str]:
        """A name in capitals keeps the words that its underscores give it."""
        if name.partition("_")[0].isupper() and "_" in name or name.isupper():
            return [word.upper() for word in name.split("_") if word]
        return [word.upper() for word in self.split(name)]

    def capitalized(self, name: str) -> str:
        name = self.unprefixed(name.removesuffix("_t"))
        shouted = re.sub(r"_v\d+$", "", name).isupper()
        return "".join(
            word.capitalize() if shouted and word[:2].isalpha() else word[0].upper() + word[1:]
            for word in self.split(name)
        )


def shared_words(names: Sequence[Sequence[str]]) -> int:
    """How many leading words all the names have in common."""
    columns = zip(*names, strict=False)
    return next((i for i, words in enumerate(columns) if len(set(words)) > 1), min(map(len, names)))


def outermost(scopes: Collection[tuple[str, ...]]) -> tuple[str, ...] | None:
    """The one that all the others are inside. What it declares keeps a name that they all use."""
    first = min(scopes, key=len)
    return first if all(each[: len(first)] == first for each in scopes) else None


def escaped(name: str, taken: Container[str] = RESERVED) -> str:
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


def is_name(name: str) -> bool:
    """Whether a module can have this attribute without harm."""
    dunder = name.startswith("__") and name.endswith("__")
    return name.isascii() and name.isidentifier() and not dunder and not name.startswith("_cubind")


def elided(text: str) -> str:
    """C++ text for people: without the lists of template arguments that run to several lines."""
    kept, starts = "", list[int]()
    for part in re.split(r"(operator\W+|[<>])", text):
        starts += [len(kept)] if part == "<" else []
        kept += part
        if part == ">" and starts and len(kept) - (start := starts.pop()) > 200:
            kept = f"{kept[:start]}<...>"
    return kept
