"""What PyInstaller must add to a program that imports cubind. It finds this by an entry point."""

import contextlib
import os
import sys
from collections.abc import Iterator


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]


def bundled_files() -> Iterator[tuple[str, str]]:
    """The libraries of the installed wheels and the compiled shims, each with its folder there."""
    import cubind
    from cubind._support.cuda.discovery import in_wheels
    from cubind._support.loading.shims import Builder

    for name in dir(cubind):
        library = getattr(getattr(cubind, name), "_library", None)
        if isinstance(library, Builder):
            # Without its headers or a compiler, it says at its first call what it lacks.
            with contextlib.suppress(cubind.LibraryError):
                yield library.compiled(), os.path.join("cubind", name)
        elif library and library.find:
            # With the parts that it loads itself, whose names start as its own does.
            pattern = f"{library.file.partition('.')[0]}*.so*"
            for site in filter(None, sys.path):
                for path in in_wheels(site, pattern):
                    yield path, os.path.relpath(os.path.dirname(path), site)
