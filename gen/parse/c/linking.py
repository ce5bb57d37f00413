"""What the linker can tell of a library, and the compiler of a shim. Neither is ever run."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ...errors import InputError, about
from ..compiler import CompileError, Compiler
from .preprocess import Request

_UNDEFINED = re.compile(r"required symbol [`'](.+)' not defined")
_REFUSED = "implicit-function-declaration", "int-conversion", "incompatible-pointer-types"


def missing_symbols(library: str, symbols: Iterable[str]) -> set[str]:
    """Those that neither it nor a library that it needs has. None if it is not to be found."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    found = (
        [library] if os.sep in library else [*(f"-L{each}" for each in folders), f"-l:{library}"]
    )
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        wanted = Path(work, "symbols")
        names = (each for each in symbols if re.fullmatch(r"[\w.$]+", each))
        with about(wanted):
            wanted.write_text("".join(f"--require-defined={name}\n" for name in names), "utf-8")
        flags = "-shared", "-nostdlib", f"-Wl,--no-as-needed,--copy-dt-needed-entries,@{wanted}"
        try:
            Compiler(Path(work), library).run("", *flags, *found, "-x", "c")
        except CompileError as error:
            if not re.search("cannot find|not recognized|incompatible|wrong format", error.stderr):
                return set(_UNDEFINED.findall(error.stderr))
    return set()


def check_shim(request: Request, text: str, subject: str) -> None:
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        compiler = Compiler(Path(work), subject)
        strictly = "-fsyntax-only", "-Wfatal-errors", *(f"-Werror={each}" for each in _REFUSED)
        try:
            compiler.run(text, *compiler.dialect, *request.flags, *strictly)
        except CompileError as error:
            inside = re.search(r"In function 'cubind_shim_(\w+)'", error.stderr)
            cause = error.diagnostics[0].message if error.diagnostics else error
            name = inside[1] if inside else "the shim"
            raise InputError(
                f"{subject}: {name} cannot be compiled with these types: {cause}"
            ) from None
