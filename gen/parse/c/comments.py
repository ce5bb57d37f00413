"""Finds the comment that a header has for each declaration."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ... import ir

MAX_CHARACTERS = 20_000

_COMMENT = re.compile(
    r"""/\*.*?\*/|//[^\n]*(?:\n[ \t]*//[^\n]*)*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""",
    re.DOTALL,
)
_CODE = re.compile(r"[ \t]*\w")
_MARKS = re.compile(r"\A/\*[*!]*<?|\*+/\Z|^[ \t]*(?://[/!]*<?|\*+(?!/))", re.MULTILINE)


def _text(comment: str) -> str:
    first, _, rest = _MARKS.sub("", comment)[:MAX_CHARACTERS].expandtabs().partition("\n")
    lines = f"{first.strip()}\n{textwrap.dedent(rest)}".split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip("\n")


def _by_line(text: str) -> Iterator[tuple[int, str]]:
    """A comment is about the code on its own line, or else the line after it."""
    line, end = 1, 0
    for found in (each for each in _COMMENT.finditer(text) if each[0][0] == "/"):
        line += text.count("\n", end, found.start())
        before, end = text[text.rfind("\n", 0, found.start()) + 1 : found.start()], found.start()
        if before.rstrip().endswith(";"):
            own, *following = found[0].split("\n", 1) if found[0][1] == "/" else [found[0]]
            yield line, _text(own)
            yield from ((line + found[0].count("\n") + 1, _text(each)) for each in following)
        elif not before.strip():
            is_alone = not _CODE.match(text, found.end())
            yield line + found[0].count("\n") + is_alone, _text(found[0])


def read_comments(header: ir.Header) -> dict[str, str]:
    files: dict[str, dict[int, str]] = {}
    for path in (path for path in header.files if Path(path).is_file()):
        for line, text in _by_line(Path(path).read_text("utf-8-sig", "replace")):
            files.setdefault(path, {}).setdefault(line, text)
    places = {name: each.location for name, each in header.functions.items()}
    places |= {key: each.location for key, each in header.records.items() if "." not in key}
    places |= {each.key: each.location for each in header.enums if each.key and "." not in each.key}
    found = {name: files.get(at.path, {}).get(at.line) for name, at in places.items()}
    return {name: text for name, text in found.items() if text}
