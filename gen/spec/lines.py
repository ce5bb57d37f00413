"""The line of each key and list item of a TOML text, which `tomllib` does not tell."""

import re
import tomllib
from typing import TypeAlias

Keys: TypeAlias = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''#[^\n]*|"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'''
    r"""|'''.*?'{3,5}|'[^']*'|[\w-]+|\n|\S""",
    re.DOTALL,
)


def _key(token: str) -> str:
    return next(iter(tomllib.loads(f"{token} = 0"))) if token[0] in "\"'" else token


class _Walk:
    """The text is known to be valid, so this only keeps track of where it is."""

    def __init__(self, text: str) -> None:
        self.lines: dict[Keys, int] = {}
        self.tokens: list[tuple[str, int]] = []
        line = 1
        for token in _TOKEN.findall(text + "\n"):
            if token[0] != "#":
                self.tokens.append((token, line))
            line += token.count("\n")
        self.tokens.reverse()
        self.repeats: dict[Keys, int] = {}  # the last index of each [[table]]

    def next_is(self, *choices: str) -> bool:
        return bool(self.tokens) and self.tokens[-1][0] in choices

    def skip(self, *choices: str) -> int:
        before = len(self.tokens)
        while self.next_is(*choices):
            self.tokens.pop()
        return before - len(self.tokens)

    def key(self, keys: Keys) -> Keys:
        while not self.next_is("=", "]"):
            token, line = self.tokens.pop()
            if token != ".":
                keys += (self.repeats[keys],) if keys in self.repeats else ()
                keys += (_key(token),)
                self.lines.setdefault(keys, line)
        self.skip("=", "]")
        return keys

    def value(self, keys: Keys) -> None:
        token, line = self.tokens.pop()
        self.lines.setdefault(keys, line)
        if token not in ("[", "{"):
            while not self.next_is(",", "]", "}", "\n"):
                self.tokens.pop()
            return
        position = 0
        self.skip("\n")
        while not self.next_is("]", "}"):
            self.value((*keys, position) if token == "[" else self.key(keys))
            self.skip(",", "\n")
            position += 1
        self.tokens.pop()

    def document(self) -> None:
        table: Keys = ()
        self.skip("\n")
        while self.tokens:
            if not (brackets := self.skip("[")):
                self.value(self.key(table))
            else:
                table = self.key(())
                if brackets == 2:
                    self.repeats[table] = self.repeats.get(table, -1) + 1
                    table += (self.repeats[table],)
                    self.lines[table] = self.tokens[-1][1]
            self.skip("\n")


def key_lines(text: str) -> dict[Keys, int]:
    walk = _Walk(text)
    walk.document()
    return walk.lines
