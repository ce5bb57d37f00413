"""The C front end: preprocess, split into declarations, parse, probe, and build the IR."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from ... import cache, ir, run_time
from ...errors import InputError
from ..compiler import CompileError, Compiler
from .device import seems_cxx, without_device_code
from .preprocess import MACRO_MARK, Prototype, Request, Source, preprocess

__all__ = ["MACRO_MARK", "Prototype", "Request", "read"]


def read(request: Request) -> ir.Header:
    """CUDA's installed headers are searched if one of them is missed."""
    try:
        return _read(request)
    except InputError as error:
        missed = re.search(r"([\w./+-]+): No such file", str(error))
        find = run_time.module("cuda.kernels.dialect").toolkit_folders
        folders = tuple(find([], is_needed=False)) if missed else ()
        if not (missed and any(Path(each, missed[1]).is_file() for each in folders)):
            raise
    return _read(replace(request, system_includes=folders))


def _read(request: Request) -> ir.Header:
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        compiler = Compiler(Path(work), request.headers[0])
        try:
            source = preprocess(request, compiler)
            header = cache.remember(
                lambda: _analyse(request, source, compiler),
                source.fingerprint,
                repr(request),
                compiler.identity(),
            )
        except CompileError as error:
            if not seems_cxx(request, error.stderr):
                raise
            advice = "if this is C++ or CUDA, give --cxx, or put a [cxx] table in its spec"
            raise InputError(f"{error}; {advice}") from None
    return without_device_code(header, source)


def _analyse(request: Request, source: Source, compiler: Compiler) -> ir.Header:
    # Imported here because a run that finds its IR in the cache needs no parser.
    from .convert import Converter
    from .declarations import split
    from .forwarding_macros import alias_members, sort_functions
    from .macros import expand, read_macros
    from .parse import parse
    from .probe import Probe
    from .select import select

    declarations = split(source)
    try:
        strictly = "-fsyntax-only", "-Wfatal-errors", "-Werror=implicit-int"
        compiler.run(source.text, "-x", "cpp-output", *compiler.dialect, *strictly)
    except CompileError as error:
        if not (declarations and str(error).endswith("at end of input")):
            raise
        # By then the compiler has left the header, so it names no place in it.
        raise InputError(f"{declarations[-1].location}: {error.diagnostics[0].message}") from None
    parsed, unparsed = parse(declarations)
    unparsed += [
        ir.Skipped(name, "a system header; --only binds it") for name in source.passed_over
    ]
    renamed = dict(re.findall(r"^#pragma redefine_extname (\w+) (\w+)", source.text, re.MULTILINE))
    expansions = expand(request, source, compiler)

    def convert(probe: Probe) -> ir.Header:
        converter = Converter(probe, source.bound, renamed)
        header = sort_functions(converter.convert(parsed, unparsed), source, request)
        header = alias_members(header, source, probe)
        return read_macros(header, expansions, source, request.version_macros, probe)

    # The first conversion collects the questions; the second has the compiler's answers.
    probe = Probe()
    convert(probe)
    probe.compile(source.text, compiler)
    signed, usual = ("__CHAR_UNSIGNED__" not in source.macros), "__aarch64__" not in source.macros
    header = replace(convert(probe), char_signed=None if signed == usual else signed)
    return select(header, request, source.parts)
