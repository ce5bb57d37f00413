"""Writes a package all at once, or compares it with what is on disk."""

import ctypes
import difflib
import errno
import fcntl
import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from ..errors import InputError, about

MANIFEST = ".cubindgen"
_HEADING = "# The files that cubindgen wrote here. It changes no others.\n"
_FORMATTER = re.compile(r"^# Formatted by black (.*)\.\n", re.MULTILINE)
# A compiled shim is left out of the list and of comparisons, since its bytes are the compiler's.
_BUILT = re.compile(r"(\w+/)?_shim-[0-9a-f]{16}\.so")
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_MOST_DIFF_LINES = 200
# The end of a report depends on the machine, so it is no difference.
_ABOUT_THE_LIBRARY = b"\n## Declared, but not in the library\n"


def _with_manifest(files: dict[str, str], black: str = "") -> dict[str, bytes]:
    heading = f"{_HEADING}# Formatted by black {black}.\n" if black else _HEADING
    listed = (path for path in sorted(files) if not _BUILT.fullmatch(path))
    everything = files | {MANIFEST: heading + "".join(f"{path}\n" for path in listed)}
    return {path: text.encode(errors="surrogateescape") for path, text in everything.items()}


def _present(folder: Path) -> set[str]:
    found = set()
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        names += [name for name in folders if Path(root, name).is_symlink()]
        found |= {Path(root, name).relative_to(folder).as_posix() for name in names}
    return found


def _ours(package: Path) -> set[str]:
    if not (package / MANIFEST).is_file():
        return set()
    return {MANIFEST, *(package / MANIFEST).read_text("utf-8").splitlines()}


def formatter_of(package: Path) -> str:
    """The version of black that a package on disk was written with, if it says."""
    found = _FORMATTER.search("".join(f"{line}\n" for line in _ours(package)))
    return found[1] if found else ""


def write(files: dict[str, str], package: Path, black: str) -> bool:
    """Replace the package in one step. Returns whether anything changed."""
    package = package.resolve()
    if package.exists() and not package.is_dir():
        raise InputError(f"{package}: a file is in the way of the package")
    package.parent.mkdir(parents=True, exist_ok=True)
    lock = os.open(package.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return _replace(_with_manifest(files, black), package)
    finally:
        os.close(lock)


def _replace(wanted: dict[str, bytes], package: Path) -> bool:
    staged = package.with_name(f".{package.name}.cubindgen-new")
    aside = package.with_name(f".{package.name}.cubindgen-old")
    if aside.exists() and not package.exists():  # a run was killed between two renames
        aside.rename(package)
    for leftover in (staged, aside):
        shutil.rmtree(leftover, ignore_errors=True)
    present, ours = _present(package), _ours(package)
    ours |= set(filter(_BUILT.fullmatch, present)) if ours else set()
    foreign = present - ours
    needed = {parent.as_posix() for path in wanted for parent in (Path(path), *Path(path).parents)}
    if clashes := sorted(foreign & needed):
        raise InputError(f"{package / clashes[0]}: cubindgen did not write this file; move it away")
    same = {path for path in present & ours if wanted.get(path) == (package / path).read_bytes()}
    if same == wanted.keys() == present & ours:
        return False
    if package.exists() and not os.access(package, os.W_OK):
        raise InputError(f"{package}: {os.strerror(errno.EACCES)}")
    try:
        for path in (*wanted, *foreign):
            with about(package / path):
                (staged / path).parent.mkdir(parents=True, exist_ok=True)
                if path in same or path in foreign:
                    os.link(package / path, staged / path, follow_symlinks=False)
                else:
                    (staged / path).write_bytes(wanted[path])
        _swap(staged, package, aside)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    shutil.rmtree(aside, ignore_errors=True)
    return True


def _swap(staged: Path, package: Path, aside: Path) -> None:
    if package.exists():
        shutil.copymode(package, staged)
        paths = _AT_FDCWD, bytes(staged), _AT_FDCWD, bytes(package)
        if ctypes.CDLL(None).renameat2(*paths, _RENAME_EXCHANGE) == 0:
            return
        package.rename(aside)  # some file systems, such as NFS, cannot exchange
    staged.rename(package)


def _comparable(path: str, *contents: bytes) -> list[bytes]:
    if Path(path).name == MANIFEST:
        return [_FORMATTER.sub("", os.fsdecode(each)).encode() for each in contents]
    is_report = Path(path).name == "REPORT.md"
    return [each.partition(_ABOUT_THE_LIBRARY)[0] if is_report else each for each in contents]


def differences(
    files: dict[str, str], package: Path, scope: Path, libraries: Collection[Path]
) -> Iterator[str]:
    """One readable entry for each changed, missing or stray file under `scope`.

    The shared `libraries` are not stray, and nor are others beside them, which they may need.
    """
    inside = package.relative_to(scope)
    wanted = {(inside / path).as_posix(): data for path, data in _with_manifest(files).items()}
    folders = {each.parent for each in libraries}
    for path in sorted(_present(scope) | wanted.keys()):
        shown = scope / path
        if path not in wanted:
            is_library = shown in libraries or (
                shown.parent in folders and _SHARED_LIBRARY.search(path)
            )
            if not is_library and not _BUILT.fullmatch(shown.name):
                yield f"stray: {shown}"
        elif not shown.is_file():
            yield f"missing: {shown}"
        elif len(set(both := _comparable(path, shown.read_bytes(), wanted[path]))) > 1:
            old, new = (data.decode(errors="replace").split("\n") for data in both)
            names = f"{shown} (on disk)", f"{shown} (generated now)"
            lines = list(difflib.unified_diff(old, new, *names, lineterm=""))
            rest = len(lines) - _MOST_DIFF_LINES
            more = [f"... and {rest} more lines"] if rest > 0 else []
            yield "\n".join([f"changed: {shown}", *lines[:_MOST_DIFF_LINES], *more])
