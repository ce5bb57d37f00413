"""Asks the compiler for numbers, by reading constants out of an object file that is never run."""

import hashlib
import os
import re
import struct

from ...errors import InputError
from ..compiler import CompileError, Compiler

_FILE = "<probe>"
_PRELUDE = "struct __probe_number { unsigned long long whole[4]; double real; };"
_HEAD = struct.Struct("<3Q")
_FLAGS = "-x", "cpp-output", "-w", "-fno-lto", "-fdata-sections", "-c"
# An address is known only to the linker: the object file holds a zero, and a relocation for it.
_RELOCATED = re.compile(rb"\.rela[\w.]*\.__probe_(\d+)\0")


class Unanswered(Exception):
    """The compiler refused the question."""


class Probe:
    """Until `compile`, collects questions and gives stand-in answers."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._images: dict[tuple[str, str], bytes] = {}
        self.compiled = False

    def number(self, expression: str) -> int:
        """An integer constant expression, as an unsigned 64-bit value."""
        if not self.compiled:
            return self._numbers.setdefault(expression, 1)
        if expression not in self._numbers:
            raise Unanswered(expression)
        return self._numbers[expression]

    def integer(self, expression: str) -> int:
        return self.number(expression) - (self.number(f"({expression}) < 0") << 64)

    def image(self, type_name: str, initializer: str) -> bytes:
        """The bytes of an object with this initializer."""
        if not self.compiled:
            return self._images.setdefault((type_name, initializer), b"\1")
        if (type_name, initializer) not in self._images:
            raise Unanswered(initializer)
        return self._images[type_name, initializer]

    def compile(self, text: str, compiler: Compiler) -> None:
        # No header can contain its own hash, so no string in it can pass for the mark.
        mark = hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
        while True:
            lines = self._lines(mark)
            source = "\n".join([text, _PRELUDE, f'# 1 "{_FILE}"', *lines, ""])
            try:
                data = compiler.run(source, *compiler.dialect, *_FLAGS)
                break
            except CompileError as error:
                if not self._drop({d.line for d in error.diagnostics if d.path == _FILE}):
                    raise
        found = _blobs(data, mark.encode())
        if set(found) != set(range(len(self._images) + 1)):
            raise InputError(f"{compiler.subject}: the compiler's target is not little-endian")
        width, *numbers = (value for (value,) in struct.iter_unpack("<Q", found[0]))
        if width != 8:
            raise InputError(f"{compiler.subject}: the compiler's target is not 64-bit")
        self._numbers = dict(zip(self._numbers, numbers, strict=True))
        unknown = set(map(int, _RELOCATED.findall(data)))
        self._images = {key: found[i] for i, key in enumerate(self._images, 1) if i not in unknown}
        self.compiled = True

    def _lines(self, mark: str) -> list[str]:
        """One question to a line, after the first, so that an error names its question."""

        def opening(index: int, type_name: str) -> str:
            tag = f"struct __probe_{index}"
            return (
                f"const {tag} {{ char mark[16]; unsigned long long index, offset, size; "
                f'__typeof__({type_name}) value; }} __probe_{index} = {{ "{mark}", {index}, '
                f"__builtin_offsetof({tag}, value), sizeof({type_name}),"
            )

        return [
            opening(0, f"unsigned long long[{len(self._numbers) + 1}]") + " { sizeof(void *),",
            *(f"{expression}," for expression in self._numbers),
            "} };",
            *(f"{opening(i, name)} {value} }};" for i, (name, value) in enumerate(self._images, 1)),
        ]

    def _drop(self, lines: set[int]) -> bool:
        before = len(self._numbers) + len(self._images)
        first_image = len(self._numbers) + 3
        self._numbers = {k: 1 for i, k in enumerate(self._numbers, 2) if i not in lines}
        self._images = {k: b"" for i, k in enumerate(self._images, first_image) if i not in lines}
        return len(self._numbers) + len(self._images) < before


def _blobs(data: bytes, mark: bytes) -> dict[int, bytes]:
    found = {}
    start = data.find(mark)
    while start >= 0:
        index, offset, size = _HEAD.unpack_from(data, start + len(mark))
        found[index] = data[start + offset : start + offset + size]
        start = data.find(mark, start + len(mark))
    return found
