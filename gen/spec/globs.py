"""Globs with spaces between, as a spec gives them."""

import re
from collections.abc import Collection
from fnmatch import translate


class Globs:
    def __init__(self, text: str, flags: int = 0) -> None:
        self.globs = text.split()
        # Most are plain names, which need no regular expression compiled for them.
        self.names = {glob for glob in self.globs if glob.isidentifier() and not flags}
        self._wild = [glob for glob in self.globs if glob not in self.names]
        choices = "|".join(f"(?P<_{i}>{translate(glob)})" for i, glob in enumerate(self._wild))
        self._pattern = re.compile(choices, flags) if choices else None

    def find(self, *names: str) -> str:
        """The glob that matches one of the names, or nothing."""
        for name in names:
            if name in self.names:
                return name
            if self._pattern and (found := self._pattern.match(name)):
                return self._wild[int(str(found.lastgroup)[1:])]
        return ""

    def among(self, names: Collection[str]) -> list[str]:
        """The names that match."""
        wild = filter(self._pattern.match, names) if self._pattern else ()
        return [*(name for name in self.names if name in names), *wild]

    def besides(self, used: Collection[str]) -> list[str]:
        return [glob for glob in self.globs if glob not in used]
