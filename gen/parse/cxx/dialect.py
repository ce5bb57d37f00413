"""Tells CUDA C++ from plain C++, and has the flags for each."""

import os
import re
from dataclasses import dataclass

from ... import run_time
from ...errors import InputError
from .. import cuda
from ..c import Request
from ..c.device import text_of
from ..c.preprocess import MARKER, is_named_by, marker_path
from ..compiler import CompileError, Compiler

_MARKERS = re.compile(MARKER.pattern, re.MULTILINE)
_AS_CUDA = ("-x", "cuda", "--cuda-host-only", "-nocudainc", "-nocudalib")
# Later versions of clang spell some templates' symbols in a way that nvcc does not.
_AS_NVCC_MANGLES = "-fclang-abi-compat=17"
DEFAULT_STANDARD = "c++17"
STANDARD = re.compile(r"(c|gnu)\+\+(1[147]|2[036abc])")


@dataclass(frozen=True)
class Dialect:
    flags: tuple[str, ...]  # for clang
    is_cuda: bool
    bound: tuple[str, ...]  # the files whose declarations are bound without being asked for
    above: tuple[str, ...]  # those that are included by a path with `..` in it
    standard: str  # empty for the default
    stubs: tuple[tuple[str, str], ...]  # the path and text of files that exist only for clang


def _has_toolkit(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "cuda_runtime.h"))


def _files(output: bytes, request: Request) -> dict[str, bool]:
    """Those that are named or are not the system's or CUDA's, and whether each is named."""
    toolkits = tuple(
        os.path.join(os.path.abspath(each), "") for each in filter(_has_toolkit, request.includes)
    )
    found = {}
    for marker in _MARKERS.finditer(os.fsdecode(output)):
        if "1" in (marks := marker[3].split()):
            path = os.path.abspath(marker_path(marker))
            is_named = any(path == n or path.endswith(f"/{n}") for n in request.headers)
            if is_named or not ("3" in marks or path.startswith(toolkits)):
                found[path] = is_named
    return found


def _above(output: bytes, files: dict[str, bool]) -> tuple[str, ...]:
    paths = map(marker_path, _MARKERS.finditer(os.fsdecode(output)))
    return tuple(sorted({os.path.abspath(each) for each in paths if "/../" in each} & {*files}))


def _bound(files: dict[str, bool], request: Request) -> tuple[str, ...]:
    if request.only:
        matches = (p for p in files if any(is_named_by(glob, p) for glob in request.only))
        if not (found := tuple(matches)):
            only = " ".join(request.only)
            raise InputError(f"{request.headers[0]}: no included file matches {only}")
        return found
    homes = [os.path.join(os.path.dirname(path), "") for path in files if files[path]]
    given = [os.path.join(os.path.abspath(each), "") for each in request.includes]
    inner = tuple(each for each in given if not any(home.startswith(each) for home in homes))
    return tuple(
        p for p in files if files[p] or (p.startswith((*homes,)) and not p.startswith(inner))
    )


def _uses_cuda(paths: list[str]) -> bool:
    return any(cuda.is_used_in(text_of(each)) for each in paths)


def _for_clang(headers: tuple[str, ...]) -> tuple[list[str], tuple[tuple[str, str], ...]]:
    """The flags that include them, and the stubs that those need.

    clang pastes the path after `-include` into a line of source. A path that would break the
    line is reached through a stub in its folder, which is given as a flag of its own.
    """
    flags, stubs = list[str](), list[tuple[str, str]]()
    for number, header in enumerate(headers):
        if re.search(r'["\r\n]', header):
            folder, name = os.path.split(header)
            if re.search(r'[\r\n]|".*>|>.*"', name):
                raise InputError(f"{header!r}: C++ cannot include a file of that name")
            header, spelled = f"cubindgen-{number}.h", f"<{name}>" if '"' in name else f'"{name}"'
            stubs.append((os.path.join(folder, header), f"#include {spelled}\n"))
            flags += "-idirafter", folder
        flags += "-include", header
    return flags, tuple(stubs)


def _standard(compiler: Compiler, asked: str) -> str:
    named = re.findall(r"(?<!\S)--?std[= ](\S+)", " ".join(compiler.command))
    standard = asked or (named[-1] if named else DEFAULT_STANDARD)
    if not STANDARD.fullmatch(standard):
        where = "`cxx.standard`" if asked else "$CXX"
        advice = "such as c++20 or gnu++17, from c++11 on"
        raise InputError(f"{compiler.subject}: {where} must name a standard {advice}: {standard!r}")
    return standard


def _dialect(
    request: Request, compiler: Compiler, standard: str, toolkit: list[str] | None = None
) -> tuple[Dialect, bytes]:
    is_cuda = toolkit is not None
    common = [f"-std={standard}", "-w", *request.search_flags]
    common += [part for each in toolkit or () for part in ("-isystem", each)]
    headers = (*([str(run_time.PRELUDE)] if is_cuda else []), *request.headers)
    named = [part for header in headers for part in ("-include", header)]
    # Without -Wfatal-errors a header that includes itself twice takes 2^200 steps.
    output = compiler.run("", "-x", "c++", "-E", "-dD", "-Wfatal-errors", *common, *named)
    files = _files(output, request)
    files.pop(os.path.abspath(run_time.PRELUDE), None)
    included, stubs = _for_clang(headers)
    flags = *((*_AS_CUDA, _AS_NVCC_MANGLES) if is_cuda else ("-x", "c++")), *common, *included
    chosen = "" if standard == DEFAULT_STANDARD else standard
    bound, above = _bound(files, request), _above(output, files)
    return Dialect(flags, is_cuda, bound, above, chosen, stubs), output


def choose(
    request: Request, compiler: Compiler, asked: str, as_cuda: bool = False
) -> tuple[Dialect, bytes]:
    """With the preprocessed text. A header is CUDA's if it or one of its parts has CUDA's words."""
    standard = _standard(compiler, asked)
    plain: tuple[Dialect, bytes] | CompileError
    try:
        plain = _dialect(request, compiler, standard)
        is_named_so = as_cuda or request.headers[0].endswith(cuda.SUFFIXES)
        if not is_named_so and not _uses_cuda(list(_files(plain[1], request))):
            return plain
    except CompileError as error:
        plain = error  # perhaps for want of CUDA's own headers
    try:
        given = [os.path.abspath(each) for each in request.includes]
        folders = run_time.module("cuda.kernels.dialect").toolkit_folders(given)
    except run_time.module("errors").LibraryError as missing:
        if not isinstance(plain, CompileError):
            return plain
        raise (
            InputError(f"{plain}; {missing}") if _uses_cuda([*request.headers]) else plain
        ) from None
    return _dialect(request, compiler, standard, folders)
