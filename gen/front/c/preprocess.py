"""Runs the preprocessor, and sorts its output into code, macros and bound files."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ... import cache
from ...errors import InputError
from ...ir import Location
from ..compiler import Compiler

MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)$')
_DEFINE = re.compile(r"#(define|undef) ([^\s(]+)(\([^)]*\))? ?(.*)")
_ESCAPE = re.compile(r"\\([0-7]{3}|.)")


@dataclass(frozen=True)
class Request:
    headers: tuple[str, ...]
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    version_macros: tuple[str, ...] = ()
    types: tuple[str, ...] = ()  # typedefs to keep although nothing bound needs them

    @property
    def search_flags(self) -> list[str]:
        flags = [f"-I{os.path.abspath(folder)}" for folder in self.includes]
        return flags + [f"-D{define}" for define in self.defines]

    @property
    def flags(self) -> list[str]:
        # -include takes any path, whereas `#include` cannot spell one with a quote in it.
        named = [part for header in self.headers for part in ("-include", header)]
        return ["-E", "-x", "c", "-std=gnu11", "-w", *self.search_flags, *named]


@dataclass(frozen=True)
class Macro:
    location: Location
    body: str
    function_like: bool


@dataclass(frozen=True)
class Source:
    text: str  # preprocessed, with line markers
    macros: dict[str, Macro]  # those in force at the end, from any file
    bound: dict[str, None]  # paths of the files to bind, in order
    fingerprint: str
    passed_over: tuple[str, ...]  # the names of system headers that bound files include


def marker_path(marker: re.Match[str]) -> str:
    def byte(escape: re.Match[str]) -> str:
        return os.fsdecode(bytes([int(escape[1], 8)])) if len(escape[1]) == 3 else escape[1]

    return os.fsdecode(os.fsencode(_ESCAPE.sub(byte, marker[2])))


def preprocess(request: Request, compiler: Compiler) -> Source:
    # Without -Wfatal-errors a header that includes itself twice takes 2^200 steps.
    output = os.fsdecode(compiler.run("", *request.flags, "-dD", "-Wfatal-errors"))
    output = output.replace(str(compiler.work), "")
    lines = output.split("\n")
    macros: dict[str, Macro] = {}
    bound: dict[str, None] = {}
    passed_over: dict[str, None] = {}
    entered: list[bool] = []  # for each open file, whether it is bound
    path, number = "", 0
    for index, line in enumerate(lines):
        number += 1
        if not line.startswith("#"):
            continue
        if marker := MARKER.match(line):
            path, number, flags = marker_path(marker), int(marker[1]) - 1, marker[3].split()
            if "1" in flags:
                entered.append(_is_bound(path, "3" in flags, request))
                if entered[-2:] == [True, False] and not request.only:
                    passed_over[os.path.basename(path)] = None
            elif "2" in flags and entered:
                entered.pop()
            # After `#line` a bound file goes by another name.
            if entered and entered[-1]:
                bound[path] = None
        elif directive := _DEFINE.match(line):
            macros.pop(directive[2], None)
            if directive[1] == "define":
                where = Location(path, number)
                macros[directive[2]] = Macro(where, directive[4], directive[3] is not None)
            lines[index] = ""
    if not bound:
        raise InputError(f"{request.headers[0]}: no included file matches {' '.join(request.only)}")
    return Source("\n".join(lines), macros, bound, cache.key(output), tuple(passed_over))


def _is_bound(path: str, system: bool, request: Request) -> bool:
    if path.startswith("<"):
        return False
    if request.only:
        # A library installed among the system's headers is found by its name, not by `*.h`.
        globs = [glob for glob in request.only if not (system and glob.startswith("*"))]
        return any(fnmatchcase(os.path.basename(path), glob) for glob in globs)
    return not system or any(path == name or path.endswith(f"/{name}") for name in request.headers)
