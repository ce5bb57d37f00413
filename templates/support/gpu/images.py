"""Refuses a cubin or a fat binary that is cut short. The driver would read past its end."""

import ctypes
import mmap
import os
from struct import error as StructError
from struct import unpack_from
from typing import Any

from ..c.buffers import Buffer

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


def check_image(image: Buffer | bytes | None, name: str) -> None:
    """`image` is in memory, or is the path of a file."""
    if isinstance(image, Buffer) and image.nbytes:
        _check(memoryview((ctypes.c_char * image.nbytes).from_address(image.address)), name)
    elif isinstance(image, bytes) and os.path.isfile(image) and os.access(image, os.R_OK):
        with open(image, "rb") as file:
            if os.path.getsize(image):
                with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                    _check(data, name)
