"""Tells CUDA C++ from plain C++, and has the flags for each."""

import os
import re
from dataclasses import dataclass

from ... import cuda, run_time
from ...errors import InputError
from ..c import Request
from ..c.device import text_of
from ..c.preprocess import MARKER, is_named_by, marker_path
from ..compiler import CompileError, Compiler

_MARKERS = re.compile(MARKER.pattern, re.MULTILINE)
_AS_CUDA = ("-x", "cuda", "--cuda-host-only", "-nocudainc", "-nocudalib")
# Later versions of clang spell some templates' symbols in a way that nvcc does not.
_AS_NVCC_MANGLES = "-fclang-abi-compat=17"


@dataclass(frozen=True)
class Dialect:
    flags: tuple[str, ...]  # for clang
    is_cuda: bool
    bound: tuple[str, ...]  # the files whose declarations are bound without being asked for
    above: tuple[str, ...]  # those that are included by a path with `..` in it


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


def choose(request: Request, compiler: Compiler) -> tuple[Dialect, bytes]:
    """With the preprocessed text. A header is CUDA's if it or one of its parts has CUDA's words."""
    named = [part for header in request.headers for part in ("-include", header)]
    common = ["-std=c++17", "-w", *request.search_flags]
    # Without -Wfatal-errors a header that includes itself twice takes 2^200 steps.
    reading = "-x", "c++", "-E", "-dD", "-Wfatal-errors"
    plain: tuple[Dialect, bytes] | CompileError
    try:
        files = _files(output := compiler.run("", *reading, *common, *named), request)
        as_cxx = "-x", "c++", *common, *named
        plain = Dialect(as_cxx, False, _bound(files, request), _above(output, files)), output
        is_named_so = request.headers[0].endswith(cuda.SUFFIXES)
        if not is_named_so and not _uses_cuda(list(files)):
            return plain
    except CompileError as error:
        plain = error  # perhaps for want of CUDA's own headers
    try:
        given = [os.path.abspath(each) for each in request.includes]
        folders = run_time.module("gpu.dialect").toolkit_folders(given)
    except run_time.module("errors").LibraryError as missing:
        if not isinstance(plain, CompileError):
            return plain
        raise (
            InputError(f"{plain}; {missing}") if _uses_cuda([*request.headers]) else plain
        ) from None
    common += [part for each in folders for part in ("-isystem", each)]
    named[:0] = "-include", str(run_time.PRELUDE)
    files = _files(output := compiler.run("", *reading, *common, *named), request)
    files.pop(os.path.abspath(run_time.PRELUDE), None)
    flags = *_AS_CUDA, _AS_NVCC_MANGLES, *common, *named
    return Dialect(flags, True, _bound(files, request), _above(output, files)), output
