"""Runs the preprocessor, and sorts its output into code, macros and bound files."""

import os
import re
from dataclasses import dataclass
from pathlib import PurePath

from ... import cache
from ...errors import InputError
from ...ir import Location
from ..compiler import Compiler

MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)$')
DEFINE = re.compile(r"#(define|undef) ([^\s(]+)(\([^)]*\))? ?(.*)")
_INCLUDE = re.compile(r'#(?:include|include_next|import) ([<"])(.*?)[>"]')
_ESCAPE = re.compile(r"\\([0-7]{3}|.)")

# Folders of the C library whose headers stand each for itself, and those with its headers' parts.
_SHARED_FOLDERS = frozenset({"arpa", "gnu", "linux", "net", "netinet", "sys"})
_KERNEL_FOLDERS = frozenset({"asm", "asm-generic", "linux"})

# Before a macro's name, in the prototype that stands for it.
MACRO_MARK = "cubind_macro_"


@dataclass(frozen=True)
class Prototype:
    """Of a macro, as a spec gives it."""

    name: str
    text: str  # with MACRO_MARK before the name
    location: Location


@dataclass(frozen=True)
class Request:
    headers: tuple[str, ...]
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    version_macros: tuple[str, ...] = ()
    types: tuple[str, ...] = ()  # typedefs to keep although nothing bound needs them
    allow: tuple[str, ...] = ()  # globs of symbols, as are the next two
    deny: tuple[str, ...] = ()
    shim: tuple[str, ...] = ()
    prototypes: tuple[Prototype, ...] = ()
    system_includes: tuple[str, ...] = ()

    @property
    def search_flags(self) -> list[str]:
        flags = [f"-I{os.path.abspath(folder)}" for folder in self.includes]
        flags += [f"-isystem{folder}" for folder in self.system_includes]
        return flags + [f"-D{define}" for define in self.defines]

    @property
    def flags(self) -> list[str]:
        # -include takes any path, whereas `#include` cannot spell one with a quote in it.
        named = [part for header in self.headers for part in ("-include", header)]
        return ["-x", "c", *self.search_flags, *named]


@dataclass(frozen=True)
class Macro:
    location: Location
    body: str
    parameters: str | None  # with their brackets, if it is function-like


@dataclass(frozen=True)
class Source:
    text: str  # preprocessed, with line markers
    macros: dict[str, Macro]  # those in force at the end, from any file
    bound: dict[str, None]  # paths of the files to bind, in order
    fingerprint: str
    passed_over: tuple[str, ...]  # the names of system headers that bound files include
    parts: frozenset[str]  # the bound files that lie among the system's headers, and were not named


def marker_path(marker: re.Match[str]) -> str:
    def byte(escape: re.Match[str]) -> str:
        if len(escape[1]) == 3:
            return os.fsdecode(bytes([int(escape[1], 8)]))
        return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])

    return os.fsdecode(os.fsencode(_ESCAPE.sub(byte, marker[2])))


def _declared(prototype: Prototype) -> str:
    path = "".join(f"\\{byte:03o}" for byte in os.fsencode(prototype.location.path))
    return f'#line {prototype.location.line} "{path}"\n{prototype.text};\n'


def preprocess(request: Request, compiler: Compiler) -> Source:
    # Without -Wfatal-errors a header that includes itself twice takes 2^200 steps.
    flags = *compiler.dialect, *request.flags, "-E", "-w", "-dD", "-dI", "-Wfatal-errors"
    output = os.fsdecode(compiler.run("".join(map(_declared, request.prototypes)), *flags))
    output = output.replace(str(compiler.work), "")
    lines = output.split("\n")
    macros: dict[str, Macro] = {}
    bound: dict[str, None] = {}
    passed_over: dict[str, None] = {}
    entered: list[bool] = []  # for each open file, whether it is bound
    parts = set()
    path, number, include = "", 0, None
    for index, line in enumerate(lines):
        number += 1
        if not line.startswith("#"):
            continue
        if marker := MARKER.match(line):
            outer, marks = path, marker[3].split()
            path, number = marker_path(marker), int(marker[1]) - 1
            if "1" in marks:
                entered.append(_is_bound(path, "3" in marks, request))
                if entered[-2:] == [True, False] and include and not request.only:
                    entered[-1] = _is_part(path, outer, include)
                    parts |= {path} if entered[-1] else set()
                if entered[-2:] == [True, False] and not request.only:
                    passed_over[os.path.basename(path)] = None
            elif "2" in marks and entered:
                entered.pop()
            # After `#line` a bound file goes by another name.
            if entered and entered[-1]:
                bound[path] = None
        elif directive := DEFINE.match(line):
            macros.pop(directive[2], None)
            if directive[1] == "define":
                where = Location(path, number)
                macros[directive[2]] = Macro(where, directive[4], directive[3])
            lines[index] = ""
        elif directive := _INCLUDE.match(line):
            include, lines[index] = directive, ""
    if not bound:
        raise InputError(f"{request.headers[0]}: no included file matches {' '.join(request.only)}")
    text, fingerprint = "\n".join(lines), cache.key(output)
    return Source(text, macros, bound, fingerprint, tuple(passed_over), frozenset(parts))


def _is_part(path: str, outer: str, include: re.Match[str]) -> bool:
    """Whether a header among the system's belongs to `outer`, which includes it."""
    folder, home = os.path.dirname(include[2]).partition("/")[0], os.path.dirname(outer)
    if folder == "bits":
        return True
    if folder in _KERNEL_FOLDERS and os.path.basename(home) in ("bits", *_KERNEL_FOLDERS):
        return os.path.basename(path).startswith(os.path.basename(outer).removesuffix(".h"))
    is_beside = path.startswith(home + os.sep)
    is_own_folder = folder not in ("", *_SHARED_FOLDERS) and folder in home.split(os.sep)
    return is_beside and (include[1] == '"' or is_own_folder)


def is_named_by(glob: str, path: str) -> bool:
    """For `--only`: the glob is the end of the file's path, or of that of a folder around it."""
    is_here = glob.startswith((os.sep, os.curdir)) and os.path.isdir(glob)
    whole = PurePath(os.path.abspath(path))
    if is_here:
        return whole.is_relative_to(os.path.abspath(glob))
    places = [whole] if "*" in PurePath(glob).name else [whole, *whole.parents]
    return bool(PurePath(glob).parts) and any(each.match(glob) for each in places)


def _is_bound(path: str, system: bool, request: Request) -> bool:
    if path.startswith("<"):
        return False
    if request.only:
        # A library installed among the system's headers is found by its name, not by `*.h`.
        globs = [glob for glob in request.only if not (system and re.fullmatch(r"\*[^/]*", glob))]
        return any(is_named_by(glob, path) for glob in globs)
    return not system or any(path == name or path.endswith(f"/{name}") for name in request.headers)
