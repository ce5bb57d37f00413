"""The C++ front end: libclang gives the shapes and the numbers, and vets each call."""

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

# What a type or a call is spelled with. Anything else could end the declaration around it.
_SPELLING = re.compile(r"(?!.*(//|/\*|<%|%>|%:))[\w:<>,*&()\[\]+\-/%=!^|~. ]{1,1000}", re.ASCII)


def read(request: Request, wanted: Cxx) -> ir.Header:
    try:
        version = importlib.metadata.version("libclang-ng")
    except importlib.metadata.PackageNotFoundError:
        raise InputError("C++ needs libclang: install cubind with its `cutlass` extra") from None
    for text in (
        *wanted.types.values(),
        *(c for calls in wanted.functions.values() for c in calls),
    ):
        if not _SPELLING.fullmatch(text):
            raise InputError(f"{request.headers[0]}: {text!r} is not a C++ type or call")
    named = [part for header in request.headers for part in ("-include", header)]
    flags = ["-x", "c++", "-std=c++17", "-w", *request.search_flags, *named]
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        compiler = Compiler(Path(work), request.headers[0], "CXX", "c++")
        text = os.fsdecode(compiler.run("", *flags, "-E", "-Wfatal-errors")).replace(work, "")
        identity = compiler.identity()

    def analyse() -> ir.Header:
        from .reader import read_classes

        return read_classes(request, wanted, flags)

    return cache.remember(analyse, text, version, identity, repr((request, wanted)))
