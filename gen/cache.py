"""Results kept between runs, by a hash of everything that went into them."""

import contextlib
import functools
import hashlib
import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from . import run_time

T = TypeVar("T")

_UNUSED_SECONDS = 30 * 24 * 3600


def folder() -> Path:
    if chosen := os.environ.get("CUBINDGEN_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "cubindgen")


def key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()


def load(name: str) -> bytes | None:
    """The entry, or None if it is missing or damaged."""
    found: bytes | None = run_time.module("checksummed").stored(path := folder() / name)
    if found is not None:
        with contextlib.suppress(OSError):
            path.touch()
    return found


def store(name: str, data: bytes) -> None:
    """A cache that cannot be written only makes the next run slower."""
    with contextlib.suppress(OSError):
        _remove_unused(folder())
        run_time.module("checksummed").store(folder() / name, data)


@functools.cache
def _remove_unused(path: Path) -> None:
    for entry in path.glob("[0-9a-f]" * 64):
        if entry.stat().st_mtime < time.time() - _UNUSED_SECONDS:
            entry.unlink()


@functools.cache
def _generator() -> str:
    return key(*(path.read_text("utf-8") for path in sorted(Path(__file__).parent.rglob("*.py"))))


def remember(compute: Callable[[], T], *inputs: str) -> T:
    """`compute()`, or what it gave for the same inputs and the same generator."""
    name = key(_generator(), *inputs)
    if (stored := load(name)) is not None:
        return cast(T, pickle.loads(stored))
    result = compute()
    store(name, pickle.dumps(result))
    return result
