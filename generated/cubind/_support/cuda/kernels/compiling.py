"""Compiles CUDA C++ with NVRTC for the present device, and keeps the result on disk."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ... import PACKAGE
from ...checksummed import cache_folder, checksum, store, stored
from ...errors import LibraryError, wrong_type
from ...lazy import import_module
from ..driver import capability, ensure_context
from .dialect import DEVICE_RUNTIME, calls_device_runtime, standard_headers, toolkit_folders

_FIRST_WITH_OWN_FEATURES = 9  # as in sm_90a
_INCLUDE = re.compile(rb"(?:#\s*include|__has_include\s*\()\s*(?:[<\"]([^>\"\n]+)|\w)")
_UNSEEN = re.compile(rb"\\\r?\n|/\*.*?\*/", re.DOTALL)  # by the preprocessor
_FOLDER = re.compile(r"(?:-I=?|--include-path=)(.+)", re.DOTALL)
_FORCED = re.compile(r"(?:-include|--pre-include)[= ](.+)", re.DOTALL)
_DEFINED = re.compile(r"(?:-D=?|--define-macro=)(.+)", re.DOTALL)
_UNDEFINED = re.compile(r"(?:-U=?|--undefine-macro=)(.+)", re.DOTALL)
_WITH_VALUE = (
    "-I --include-path -include --pre-include -D --define-macro -U --undefine-macro".split()
)
_UNCACHED = re.compile(r" *--?(fdevice-time-trace|(create-|use-)?pch)")  # they write or read files
_TRACE, _FIRST_WITH_TRACE = "--fdevice-time-trace", (12, 8)


class Compiled(NamedTuple):
    image: bytes
    symbols: list[str]  # of the expressions that were asked for
    headers: list[Any] | None = None  # the user's, with their checksums


def _values(pattern: re.Pattern[str], flags: Sequence[str]) -> list[str]:
    """NVRTC ignores spaces around an option and its value, and the value may be the next one."""
    trimmed = [each.strip(" ") for each in flags]
    joined = [f"{key}={value}" for key, value in pairwise(trimmed) if key in _WITH_VALUE]
    return [found[1].strip(" ") for e in trimmed + joined if (found := pattern.fullmatch(e))]


def _defining(defines: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Options for the macros that the host's side was generated with, which no other may change."""

    def meaning(define: str) -> tuple[str, str]:
        name, equals, value = define.partition("=")
        return name, value if equals else "1"

    given = dict(map(meaning, _values(_DEFINED, flags))) | dict.fromkeys(_values(_UNDEFINED, flags))
    ours = dict(map(meaning, defines))
    for name in (name for name in ours if given.get(name, ours[name]) != ours[name]):
        raise ValueError(f"the options change {name}, but the bindings are for {name}={ours[name]}")
    return [f"-D{name}={value}" for name, value in ours.items() if name not in given]


def _included(source: bytes, folders: Sequence[str]) -> Iterator[tuple[str, str] | None]:
    """Each file that an #include could mean, with its checksum. None is for one in a macro."""
    waiting, seen = [(source, os.curdir)], set()
    while waiting:
        text, beside = waiting.pop()
        for name in _INCLUDE.findall(text + b"\n" + _UNSEEN.sub(b"", text)):
            if not name:
                yield None
            for folder in (beside, *folders):
                path = os.path.join(folder, os.fsdecode(name))
                # The compiler looks beside a link, and not beside the file that it leads to.
                real, home = os.path.realpath(path), os.path.realpath(os.path.dirname(path))
                if (real, home) not in seen and os.path.isfile(path):
                    seen.add((real, home))
                    with open(path, "rb") as file:
                        waiting.append((file.read(), home))
                    yield real, checksum(waiting[-1][0]).hex()


def _headers(source: str, flags: Sequence[str], toolkit: Sequence[str]) -> list[Any] | None:
    """The user's that the source could include, with their checksums; None if it cannot be told."""
    forced = "".join(f'#include "{each}"\n' for each in _values(_FORCED, flags))
    folders = [each for each in _values(_FOLDER, flags) if each not in toolkit]
    found = list(_included((forced + source).encode(), folders))
    return None if None in found else found


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def _compile(nvrtc: Any, source: str, flags: Sequence[str], names: Sequence[str]) -> Compiled:
    headers = standard_headers()
    with nvrtc.Program(source, "kernels.cu", [*headers.values()], [*headers]) as program:
        for each in names:
            program.add_name_expression(each)
        program.compile(flags)
        image = program.get_cubin() or program.get_ptx().encode() + b"\0"
        return Compiled(image, [program.get_lowered_name(each) for each in names])


def _traced(
    nvrtc: Any, source: str, flags: Sequence[str], names: Sequence[str]
) -> tuple[Compiled, set[str]]:
    """With the headers that the compiler has read, if it is one that can tell."""
    if nvrtc.version() < _FIRST_WITH_TRACE:
        return _compile(nvrtc, source, flags, names), set()
    os.makedirs(cache_folder(), 0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        made = _compile(nvrtc, source, [*flags, f"{_TRACE}={folder}/trace"], names)
        with open(f"{folder}/trace.json", "rb") as file:
            events = json.loads(os.fsdecode(file.read()))["traceEvents"]
    return made, {e["args"]["detail"] for e in events if e.get("name") == "Processing Header File"}


def _shadows(read: set[str], flags: Sequence[str], toolkit: Sequence[str]) -> set[str]:
    """Where a new header of the user's would be found in place of one that was read."""
    folders = _values(_FOLDER, flags)
    names = {e.removeprefix(f"{f}/") for e in read for f in folders if e.startswith(f"{f}/")}
    return {os.path.join(f, name) for f in folders if f not in toolkit for name in names}


def _cached(
    nvrtc: Any,
    source: str,
    flags: Sequence[str],
    names: Sequence[str],
    toolkit: Sequence[str],
    headers: list[Any] | None,
) -> Compiled:
    """The key has the headers that could be read. An entry lists any other that was."""
    if headers is None or any(map(_UNCACHED.match, flags)):
        return _compile(nvrtc, source, flags, names)
    compiler = nvrtc.version(), _stamp(nvrtc._library.path), standard_headers()
    parts = source, flags, names, headers, [*map(_stamp, toolkit)], compiler
    path = os.path.join(cache_folder(), f"{checksum(repr(parts).encode()).hex()}.kernel")
    if data := stored(path):
        summary, _, image = data.partition(b"\n")
        symbols, stamps = json.loads(summary)
        if all(_stamp(each) == stamps[each] for each in stamps):
            return Compiled(image, symbols)
    try:
        made, read = _traced(nvrtc, source, flags, names)
    except OSError:  # a full or read-only cache only costs time
        return _compile(nvrtc, source, flags, names)
    if _headers(source, flags, toolkit) == headers:  # none has changed meanwhile
        known = dict(headers)
        others = {each for each in read if os.path.realpath(each) not in known}
        stamps = {each: _stamp(each) for each in others | _shadows(others, flags, toolkit)}
        with contextlib.suppress(OSError):
            store(path, json.dumps([made.symbols, stamps]).encode() + b"\n" + made.image)
    return made


def library(name: str, package: str = PACKAGE) -> Any:
    """The bindings of that name in that package, or else in cubind."""
    for each in (package, "cubind"):
        if find_spec(each) and find_spec(f"{each}.{name}"):
            return import_module(f"{each}.{name}")
    raise LibraryError(f"this needs cubind itself, for cubind.{name}; install it")


def compile_source(
    driver: Any,
    nvrtc: Any,
    source: str,
    options: Sequence[str],
    names: Sequence[str],
    folders: Sequence[str] = (),
    defines: Sequence[str] = (),
    standard: str = "",
) -> Compiled:
    """`driver` and `nvrtc` are the modules. `names` are C++ expressions for what must exist."""
    if not isinstance(source, str):
        raise wrong_type("source", "a str", source)
    flags, source = ["-default-device", *options], source.removeprefix("\ufeff")
    if isinstance(options, str) or not all(isinstance(each, str) for each in flags):
        raise wrong_type("options", "a sequence of strings", options)
    flags += _defining(defines, flags)
    if standard and not any(each.strip().startswith(("-std", "--std")) for each in flags):
        flags.append(f"-std={standard}")
    if not any(each.strip().startswith(("-arch", "--gpu-architecture")) for each in flags):
        driver.init()
        ensure_context()
        major, minor = capability()
        flags.append(f"-arch=sm_{major}{minor}{'a' * (major >= _FIRST_WITH_OWN_FEATURES)}")
    is_needed = "include" in source or calls_device_runtime(source.encode())
    toolkit = toolkit_folders([*_values(_FOLDER, flags), *folders], is_needed)
    flags += [f"-I{each}" for each in (*folders, *toolkit)]
    headers = _headers(source, flags, toolkit)
    texts = (Path(path).read_bytes() for path, _ in headers or ())
    if any(map(calls_device_runtime, [source.encode(), *texts])):
        flags.append(f"--pre-include={DEVICE_RUNTIME}")
        headers = _headers(source, flags, toolkit)
    return _cached(nvrtc, source, flags, names, toolkit, headers)._replace(headers=headers)
