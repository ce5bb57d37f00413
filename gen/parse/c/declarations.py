"""Splits preprocessed C into top-level declarations in the ISO C that pycparser reads.

Attributes, bodies and every expression are dropped: their effects are measured by the probe.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

from ...errors import InputError
from ...ir import Attribute, Location
from .preprocess import MACRO_MARK, MARKER, Source, marker_path

MAX_NESTING = 64

# pycparser has a keyword of this name, and C has not.
RESERVED_BY_PARSER = {"offsetof": "__cubind_offsetof"}

TOKEN = re.compile(
    r"""(?:u8|[LuU])?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"|\.\.\.|<<|>>|[<>=!]=|&&|\|\||->|\+\+|--|\.?\d(?:[eEpP][+-]|[\w.])*|[\w$\\]+|\S"
)
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
TYPEOF = frozenset({"typeof", "__typeof", "__typeof__"})

_IN_BRACKETS = re.compile(r"_*(static|const|volatile|restrict)_*")  # of an array parameter
_ATTRIBUTE = frozenset({"__attribute", "__attribute__"})
_ASM = frozenset({"asm", "__asm", "__asm__"})
_DROPPED_CALLS = frozenset({"_Alignas", "_Static_assert", "__declspec"})
_RESPELLED = {
    **dict.fromkeys(("__const", "__const__"), "const"),
    **dict.fromkeys(("__signed", "__signed__"), "signed"),
    **dict.fromkeys(("__inline", "__inline__"), "inline"),
    **dict.fromkeys(("__complex", "__complex__"), "_Complex"),
    **dict.fromkeys(("volatile", "__volatile", "__volatile__", "_Atomic", "_Noreturn"), ""),
    **dict.fromkeys(("restrict", "__restrict", "__restrict__", "__extension__"), ""),
    **dict.fromkeys(("__thread", "_Thread_local", "_Nonnull", "_Nullable"), ""),
    **RESERVED_BY_PARSER,
}
_SPECIAL = {*_ATTRIBUTE, *_ASM, *_DROPPED_CALLS, *_RESPELLED, *TYPEOF, *"()[{};=:,*"}
_TYPE_WORDS = frozenset({"typedef", "{"})


@dataclass
class Declaration:
    location: Location
    bound: bool
    tokens: list[str] = field(default_factory=list)
    # These are keyed by the index of the declarator, for `int f() __asm__("g"), h();`.
    labels: dict[int, str] = field(default_factory=dict)
    attributes: dict[int, list[Attribute]] = field(default_factory=dict)
    initializers: dict[int, list[str]] = field(default_factory=dict)
    body: list[str] | None = None
    typeofs: dict[str, list[str]] = field(default_factory=dict)  # placeholder -> operand
    lengths: dict[str, list[str]] = field(default_factory=dict)  # of arrays, by their placeholders

    def has(self, *names: str) -> bool:
        return any(each.name in names for found in self.attributes.values() for each in found)


def unwrapped(tokens: list[str]) -> list[str]:
    """Without the brackets that are around all of it."""
    while tokens[:1] == ["("] and len(separated(tokens[1:-1])) and tokens[-1] == ")":
        tokens = tokens[1:-1]
    return tokens


def separated(tokens: list[str]) -> list[list[str]]:
    """The pieces between its outermost commas, or none if its brackets do not match."""
    pieces: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in OPENERS) - (token in CLOSERS)
        if depth < 0:
            return []
        if token == "," and not depth:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return [] if depth else pieces


def _attributes(tokens: list[str]) -> Iterator[Attribute]:
    for piece in filter(None, separated(tokens[1:-1])):
        name, *call = piece[3:] if piece[1:3] == [":", ":"] and piece[3:] else piece
        arguments = ("".join(each) for each in separated(call[1:-1]) if each)
        yield Attribute(name.strip("_"), tuple(arguments))


def split(source: Source) -> list[Declaration]:
    """The declarations of the bound files, and those from other files that define a type."""
    splitter = _Splitter(source)
    found = []
    while splitter.position < len(splitter.tokens):
        declaration = splitter.declaration()
        declaration.bound |= any(token.startswith(MACRO_MARK) for token in declaration.tokens)
        wanted = declaration.bound or not _TYPE_WORDS.isdisjoint(declaration.tokens)
        if wanted and len(declaration.tokens) > 1:
            found.append(declaration)
    return found


class _Splitter:
    def __init__(self, source: Source) -> None:
        self.bound = source.bound
        self.tokens: list[str] = []
        self.starts: list[int] = []
        self.places: list[tuple[str, int]] = []
        self.position = 0
        self.placeholders = 0
        self.axes = 0  # of the array that is being read
        path, number = "", 0
        for line in source.text.split("\n"):
            number += 1
            if line.lstrip().startswith("#"):
                if marker := MARKER.match(line):
                    path, number = marker_path(marker), int(marker[1]) - 1
            elif line:
                self.starts.append(len(self.tokens))
                self.places.append((path, number))
                self.tokens += TOKEN.findall(line)

    def location(self) -> Location:
        return Location(*self.places[bisect.bisect_right(self.starts, self.position) - 1])

    def check(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise InputError(f"{self.location()}: nested deeper than the limit of {MAX_NESTING}")

    def peek(self) -> str:
        return self.tokens[self.position] if self.position < len(self.tokens) else ""

    def until(self, stops: str) -> list[str]:
        """Consume up to one of `stops`, or a closing bracket, outside any inner brackets."""
        start, depth = self.position, 0
        while token := self.peek():
            if not depth and (token in CLOSERS or token in stops):
                break
            depth += (token in OPENERS) - (token in CLOSERS)
            self.check(depth)
            self.position += 1
        return self.tokens[start : self.position]

    def rest_of_group(self) -> list[str]:
        inside = self.until("")
        self.position += 1
        return inside

    def group(self) -> list[str]:
        while self.peek() not in ("(", ""):  # `asm volatile (`
            self.position += 1
        self.position += 1
        return self.rest_of_group()

    def declaration(self) -> Declaration:
        location = self.location()
        found = Declaration(location, location.path in self.bound)
        out, tokens = found.tokens, self.tokens
        depth = stars = declarator = 0
        of_members: list[bool] = []  # for each open brace
        while self.position < len(tokens):
            token = tokens[self.position]
            self.position += 1
            if token not in _SPECIAL:
                out.append(token)
                stars = 0
            elif token == "{" and not depth and (not out or out[-1] in ")]"):
                found.body = self.rest_of_group()
                out.append(";")
                break
            elif token in "({":
                depth += 1
                self.check(depth)
                of_members += ["enum" not in out[-2:]] if token == "{" else []
                out.append(token)
            elif token in ")}":
                depth -= 1
                if token == "}" and of_members and of_members.pop() and out[-1] not in ";{":
                    out.append(";")  # which gcc lets the last member do without
                out.append(token)
            elif token == "*":
                stars += 1
                self.check(stars)
                out.append(token)
            elif token == ",":
                declarator += not depth
                out.append(token)
            elif token == ";":
                if out and out[-1] not in ";{":
                    out.append(token)
                if depth <= 0:
                    break
            else:
                self.rewrite(token, found, declarator)
        return found

    def rewrite(self, token: str, found: Declaration, declarator: int) -> None:
        out = found.tokens
        if token in _ATTRIBUTE or (token == "[" and self.peek() == "["):
            words = self.rest_of_group() if token == "[" else self.group()
            found.attributes.setdefault(declarator, []).extend(_attributes(words))
        elif token == "[":
            self.axes = self.axes + 1 if out[-1:] == ["]"] else 1
            self.check(self.axes)
            inside = list(dropwhile(_IN_BRACKETS.fullmatch, self.rest_of_group()))
            if inside and not re.fullmatch(r"0|[1-9]\d*", " ".join(inside)):
                found.lengths[name := f"__length_{len(found.lengths)}"] = inside
                inside = [name]
            out += ["[", *inside, "]"]
        elif token == "=":
            found.initializers[declarator] = self.until(",;")
        elif token == ":":
            self.until(",;")
            out += [":", "1"]
        elif token in _ASM:
            found.labels[declarator] = "".join(part.strip('"') for part in self.group())
        elif token in _DROPPED_CALLS:
            self.group()
        elif token in TYPEOF or (token == "_Atomic" and self.peek() == "("):
            self.placeholders += 1
            name = f"__typeof_{self.placeholders}"
            found.typeofs[name] = [_RESPELLED.get(word, word) for word in self.group()]
            out.append(name)
        elif word := _RESPELLED[token]:
            out.append(word)
