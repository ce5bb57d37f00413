"""Asks pkg-config how to compile against a library, and which file that is."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass

from ..errors import InputError
from ..parse.compiler import MAX_SECONDS


@dataclass(frozen=True)
class Package:
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    library: str = ""


def _output(*command: str) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=MAX_SECONDS
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip().partition("\n")[0]
        raise InputError(f"{command[0]}: {cause or 'it failed'}")
    return os.fsdecode(done.stdout)


def _values(flags: list[str], letter: str) -> list[str]:
    return [flag[2:] for flag in flags if flag.startswith(f"-{letter}") and flag[2:]]


def _file(name: str, folders: list[str], libdir: str) -> str:
    """By the name that it has without its development files. A path, if only -L leads to it."""
    file = f"lib{name}.so"
    for folder in (*folders, libdir):
        if os.path.isfile(path := os.path.join(folder, file)):
            with open(path, "rb") as stream:
                is_elf = stream.read(4) == b"\x7fELF"  # and no linker script
            found = is_elf and re.search(r"\(SONAME\).*\[(.+)\]", _output("readelf", "-d", path))
            file = found[1] if found else file
            return os.path.join(os.path.abspath(folder), file) if folder in folders else file
    return file


def find(name: str) -> Package:
    if not name:
        return Package()
    command = shlex.split(os.environ.get("PKG_CONFIG") or "pkg-config")
    flags = shlex.split(_output(*command, "--cflags", "--libs", "--", name))
    libdir = _output(*command, "--variable=libdir", "--", name).strip()
    libraries = _values(flags, "l")
    library = _file(libraries[0], _values(flags, "L"), libdir) if libraries else ""
    return Package(tuple(_values(flags, "I")), tuple(_values(flags, "D")), library)
