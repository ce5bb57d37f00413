"""Compiles a library's shim as it is generated, so that its package needs no compiler."""

import os
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from .. import cache, run_time
from ..errors import InputError, about
from ..model.cxx import Sources
from ..model.library import ORIGINS, Library

_SOURCES = ("_shim.c", "_shim.cpp")


def _sources(library: Library) -> Sources | None:
    shim = library.shim or (library.calls and library.calls.shim)
    return shim.sources if shim else None


def file_name(library: Library, files: Mapping[str, str]) -> str:
    """It tells what the shim was built from, so that a stale one is never loaded."""
    texts, sources = [files[name] for name in _SOURCES if name in files], _sources(library)
    facts = (sources.digest + sources.standard, *sources.defines) if sources else ()
    return f"_shim-{cache.key(*texts, *facts)[:16]}.so" if texts else ""


def _linking(file: str, here: Path, is_root: bool) -> list[str]:
    """Against the library by its name alone. `here` is where it is on this machine."""
    folders = (
        [str(here.parent)] if os.sep in file else os.environ.get("LD_LIBRARY_PATH", "").split(":")
    )
    flags = [*(f"-L{os.path.abspath(each)}" for each in folders if each), f"-l:{here.name}"]
    if file.startswith(ORIGINS):
        inside = os.path.join("" if is_root else "..", os.path.dirname(file.partition("/")[2]))
        flags += ["-Xlinker", f"-rpath=$ORIGIN/{inside}"]
    elif os.sep in file:
        flags += ["-Xlinker", f"-rpath={os.path.abspath(here.parent)}"]
    return flags


def compile_shim(
    name: str, files: Mapping[str, str], sources: Sources | None, *flags: str
) -> bytes:
    """With the run time's own flags. Raises the run time's LibraryError."""
    keys = "headers", "defines", "folders", "site_includes", "install"
    facts = {key: getattr(sources, key) for key in keys if sources}
    facts |= {"has_device_code": True} if sources and sources.is_cuda else {}
    facts |= {"standard": sources.standard} if sources and sources.standard else {}
    cls = (
        run_time.module("cxx.shim").Shim
        if "_shim.cpp" in files
        else run_time.module("loading.shims").CShim
    )
    with tempfile.TemporaryDirectory(prefix="cubindgen-") as work:
        home = Path(work, "source")
        for each in (each for each in files if each in _SOURCES or each.startswith("include/")):
            (home / each).parent.mkdir(parents=True, exist_ok=True)
            with about(home / each):
                (home / each).write_bytes(os.fsencode(files[each]))
        builder = cls(name, str(home / "__init__.py"), **facts)
        return bytes(builder.compile(tempfile.mkdtemp(dir=work), "the package", flags))


def build(library: Library, files: Mapping[str, str], here: Path, is_root: bool) -> bytes:
    """`here` is the shared library, as this machine has it."""
    attempt = partial(compile_shim, library.name, files, _sources(library))
    failure = run_time.module("errors").LibraryError
    try:
        try:
            return attempt("-Wl,--no-undefined")
        except failure:  # what a header defines may call the library
            if not library.calls:
                raise
            return attempt(*_linking(library.calls.loader.file, here, is_root))
    except failure as error:
        raise InputError(f"--build-shim: {error}") from None
