"""The C++ front end: libclang gives the shapes and the numbers, and tries each call."""

import importlib.metadata
import os
import re
import tempfile
from pathlib import Path

from ... import cache, ir
from ...errors import InputError
from ...spec.schema import Cxx
from ..c import Request
from ..compiler import Compiler
from .dialect import choose

# What a type or a call is spelled with. Anything else could end the declaration around it.
_SPELLING = re.compile(r"(?!.*(//|/\*|<%|%>|%:))[\w:<>,*&()\[\]+\-/%=!^|~. ]{1,1000}", re.ASCII)
_UNDECLARED = re.compile(r"(unknown type name|undeclared identifier) '(cuda|CU|dim3|\w+[1-4]')")


def read(request: Request, wanted: Cxx) -> ir.Header:
    try:
        version = importlib.metadata.version("libclang-ng")
    except importlib.metadata.PackageNotFoundError:
        raise InputError("C++ needs libclang: install cubind with its `cutlass` extra") from None
    calls = (each for listed in wanted.functions.values() for each in listed)
    for text in (*wanted.types.values(), *wanted.kernels.values(), *calls):
        if not _SPELLING.fullmatch(text):
            raise InputError(f"{request.headers[0]}: {text!r} is not a C++ type or call")
    try:
        return _read(request, wanted, version, as_cuda=False)
    except InputError as error:
        # nvcc declares the runtime's types and functions before it reads a file.
        if not _UNDECLARED.search(str(error)):
            raise
    return _read(request, wanted, version, as_cuda=True)


def _read(request: Request, wanted: Cxx, version: str, as_cuda: bool) -> ir.Header:
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        compiler = Compiler(Path(work), request.headers[0], "CXX", "c++")
        dialect, output = choose(request, compiler, wanted.standard, as_cuda)
        text, identity = os.fsdecode(output).replace(work, ""), compiler.identity()

    def analyse() -> ir.Header:
        from .reader import read_header

        try:
            return read_header(request, wanted, dialect, text)
        except UnicodeError:
            raise InputError(f"{request.headers[0]}: libclang needs paths in UTF-8") from None

    return cache.remember(analyse, text, version, identity, repr((request, wanted, dialect)))
