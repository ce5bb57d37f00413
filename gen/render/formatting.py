"""Runs black over generated Python: in pieces, in parallel, and only over pieces that changed."""

import importlib.metadata
import multiprocessing
import os
import re
import threading
import zlib
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from .. import cache
from ..errors import InputError

_LINE_LENGTH = 100
# black leaves two blank lines here whatever is on either side, so the sides format independently.
_BOUNDARY = re.compile(r"\n\n\n(?=def |class |@)")
_DEFINITIONS_PER_PIECE = 16


def _pieces(text: str) -> list[str]:
    """Where a piece ends depends on its last definition alone, so an edit moves few ends."""
    pieces: list[list[str]] = [[]]
    for definition in _BOUNDARY.split(text):
        pieces[-1].append(definition)
        if not zlib.crc32(definition.encode()) % _DEFINITIONS_PER_PIECE:
            pieces.append([])
    return ["\n\n\n".join(piece) for piece in pieces if piece]


def _format(job: tuple[str, bool]) -> str:
    import black
    from black.mode import TargetVersion

    mode = black.Mode(
        target_versions={TargetVersion.PY311},
        line_length=_LINE_LENGTH,
        magic_trailing_comma=False,
        is_pyi=job[1],
    )
    return black.format_str(job[0], mode=mode)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def black_version() -> str:
    return importlib.metadata.version("black")


def format_files(files: dict[str, str]) -> dict[str, str]:
    version = black_version()
    jobs = {
        path: [(text, True)] if path.endswith("i") else [(piece, False) for piece in _pieces(text)]
        for path, text in files.items()
        if path.endswith((".py", ".pyi"))
    }
    keys = {job: cache.key(version, job[0], str(job[1])) for each in jobs.values() for job in each}
    done = {job: found.decode() for job, key in keys.items() if (found := cache.load(key))}
    missing = sorted(keys.keys() - done.keys(), key=lambda job: -len(job[0]))
    if missing:
        workers = min(len(os.sched_getaffinity(0)), len(missing))
        try:
            with ProcessPoolExecutor(workers, initializer=_end_with_parent) as pool:
                for job, text in zip(missing, pool.map(_format, missing), strict=True):
                    done[job] = text
                    cache.store(keys[job], text.encode())
        except BrokenExecutor:
            raise InputError(
                "a process that ran black has died, perhaps for lack of memory; "
                "nothing was written, so try again or give --no-format"
            ) from None
    return files | {path: "\n\n".join(done[job] for job in each) for path, each in jobs.items()}
