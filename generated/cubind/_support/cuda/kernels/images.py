"""Reads compiled code that is to be loaded: PTX for its kernels, and a binary for its length.

The driver would read past the end of a cubin or a fat binary that is cut short.
"""

import ctypes
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from struct import error as StructError
from struct import unpack_from
from typing import Any

from ...call.objects import Object
from ...memory.buffers import Buffer
from .signatures import kernels_in_ptx

_ELF, _FATBIN = b"\x7fELF", b"\x50\xed\x55\xba"
_NO_BITS = 8  # SHT_NOBITS
_FIRST_OF_PROCESSOR = 0x70000000  # SHT_LOPROC: some of these take no room in the file either


def _elf_size(data: Any) -> int:
    segments, sections = unpack_from("<QQ", data, 32)
    segment_size, segment_count, section_size, section_count = unpack_from("<4H", data, 54)
    ends = [segments + segment_size * segment_count, sections + section_size * section_count]
    for position in range(section_count if ends[1] <= len(data) else 0):
        kind, offset, size = unpack_from("<4xI16xQQ", data, sections + position * section_size)
        if kind != _NO_BITS and kind < _FIRST_OF_PROCESSOR:
            ends.append(offset + size)
    return int(max(ends))


def _check(data: Any, name: str) -> None:
    start = bytes(data[: len(_ELF)])
    try:
        if start.startswith(_FATBIN):
            needed = sum(unpack_from("<HQ", data, 6))
        else:
            needed = _elf_size(data) if start.startswith(_ELF) else 0
    except StructError:
        raise ValueError(f"{name} is cut short within its header") from None
    if needed > len(data):
        raise ValueError(f"{name} is cut short: it has {len(data)} bytes of {needed}")


@contextmanager
def _opened(image: Buffer | bytes | None) -> Iterator[Any]:
    """`image` is in memory, or is the path of a file. One that cannot be read is empty."""
    if isinstance(image, Buffer) and image.nbytes:
        yield memoryview((ctypes.c_char * image.nbytes).from_address(image.address))
    elif isinstance(image, bytes) and _has_content(image):
        with open(image, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            yield data
    else:
        yield b""


def _has_content(path: bytes) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) > 0


def check_image(image: Buffer | bytes | None, name: str) -> None:
    with _opened(image) as data:
        _check(data, name)


def remember_kernels(loaded: Object, image: Buffer | bytes | None) -> None:
    with _opened(image) as data:
        if bytes(data[: len(_ELF)]) not in (_ELF, _FATBIN):
            loaded._resource.remembered["in PTX"] = kernels_in_ptx(bytes(data))
