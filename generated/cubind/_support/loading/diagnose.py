"""What `python -m PACKAGE` prints: the libraries that would be loaded, and the GPUs."""

from collections.abc import Callable
from typing import Any

from ..errors import Error
from ..lazy import import_module
from ..speedups import DESCRIPTION
from .library import Library, dotted


def _describe(library: Library) -> str:
    try:
        path = library.path
        found = f"loaded {dotted(library.version)} from " if library.version else "loaded from "
        found += path
        if library.version[:1] < library.header_version[:1] and library.version:
            found += "; the functions whose ABI differs there are refused"
    except Error as error:
        found = f"not loaded: {error}"
    header = f"header {dotted(library.header_version)}, " if library.header_version else ""
    return f"{library.package}: {header}{found}"


def main(
    package: str, modules: list[str], more: Callable[[list[Any]], list[str]] = lambda _: []
) -> None:
    """`more` gives further lines, from the libraries."""
    libraries = []
    for name in [f"{package}.{module}" for module in modules] or [package]:
        libraries.append(library := import_module(name)._library)
        print(_describe(library) if isinstance(library, Library) else library.describe())
    print(*more(libraries), f"calls: {DESCRIPTION}", sep="\n")
