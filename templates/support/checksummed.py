"""Files that are replaced in one step, and that carry a checksum against damage."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .hints import PathLike

_MOST_BYTES = 256 << 20


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("CUBIND_CACHE_DIR") or os.path.join(base, "cubind")


def checksum(data: bytes) -> bytes:
    import hashlib

    return hashlib.sha256(data).digest()


def replace(path: PathLike, data: bytes) -> None:
    """Of racing writers, whichever comes last stays, whole."""
    import tempfile

    target = os.path.realpath(os.fsdecode(path))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as beside:
        with open(staged := os.path.join(beside, "staged"), "wb") as file:
            file.write(data)
        os.replace(staged, target)


def store(path: str, data: bytes) -> None:
    """In the cache, with the checksum at its end."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    replace(path, data + checksum(data))


def stored(path: str) -> bytes | None:
    """None unless the file is there, and whole."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return None
    return data[:-32] if data[-32:] == checksum(data[:-32]) else None


def _digest(content: object) -> str:
    import json

    return checksum(json.dumps(content, sort_keys=True).encode()).hex()


def write_json(path: PathLike, format_: str, content: object) -> None:
    import json

    whole = {"format": format_, "sha256": _digest(content), "content": content}
    replace(path, json.dumps(whole).encode() + b"\n")


def read_json(path: PathLike, format_: str, older: Mapping[str, Any] | None = None) -> Any:
    """`older` has earlier formats, each with a function that brings its content up to date."""
    import json

    with open(os.fspath(path), "rb") as file:
        if os.fstat(file.fileno()).st_size > _MOST_BYTES:
            raise ValueError(f"{file.name} is larger than {_MOST_BYTES >> 20} MiB")
        try:
            whole = json.loads(file.read(_MOST_BYTES))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{file.name} is damaged, or is no {format_}: {error}") from None
    if not isinstance(whole, dict) or whole.get("format") not in (format_, *(older or ())):
        raise ValueError(f"{file.name} is no {format_}")
    if whole.get("sha256") != _digest(whole.get("content")):
        raise ValueError(f"{file.name} is damaged: its checksum does not match")
    migrate = (older or {}).get(whole["format"])
    return migrate(whole["content"]) if migrate else whole["content"]
