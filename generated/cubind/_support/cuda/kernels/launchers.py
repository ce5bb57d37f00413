"""Launches the kernels that a header declares, through the installed cubind's driver and NVRTC.

A kernel's row has its `symbol`, the C++ name of a template's `instance`, and its `parameters`. Each
of those has a `type` as in `c/tables.py` and the `pointers` in it, or is itself a pointer, with the
options of `operands.device`.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from ...call.assignments import NoNewAttributes
from ...call.together import note_writes
from ...errors import LibraryError
from ...hints import HostBuffer, PathLike
from ...interop.autograd import check_gradients
from ...lazy import import_module
from ...memory.arrays import array_class
from ...memory.blocks import block_of, kept_by
from ...memory.buffers import Buffer, Use
from ...memory.records import Nested
from ...parameters.record import named
from ..devices import on_device
from ..operands import device
from ..streams.addresses import address_in
from ..streams.addresses import stream as stream_argument
from ..streams.order import on_stream
from .compiling import compile_source, library
from .dialect import for_any_architecture
from .packing import arrays_in_records

_NOT_FOUND = 500  # CUDA_ERROR_NOT_FOUND


def _pointer(value: Any, name: str, row: Mapping[str, Any]) -> ctypes.c_void_p:
    if value is None:
        return ctypes.c_void_p()
    as_storage = row.get("as_storage", False)
    found = device(value, name, row["element"], written=row["written"], as_storage=as_storage)
    if not found.is_contiguous:
        raise ValueError(f"{name} is not contiguous; if the kernel expects that, give its address")
    vars(pointer := ctypes.c_void_p(found.address))["found"] = found
    return pointer


def _check_arrays_in(record: Any, pointers: Sequence[Mapping[str, Any]]) -> None:
    kept = kept_by(record)
    for each in pointers:
        held = kept.get(ctypes.addressof(record) + each["offset"])
        if isinstance(held, Buffer):
            held = getattr(held.holder, "obj", held.holder)
        # A tuple has the arrays that C++ may have taken a pointer from.
        if held is not None and not isinstance(held, tuple | ctypes.c_void_p):
            device(held, each["name"], each["element"], as_storage=True)


def _uses(rows: Iterable[tuple[str, Any]], arguments: Sequence[Any]) -> Iterator[Use]:
    for (name, row), each in zip(rows, arguments, strict=True):
        if "type" not in row and hasattr(each, "found"):
            yield name, each.found, row["written"]


class Launchers(NoNewAttributes):
    _package: ClassVar[str]
    _defines: ClassVar[Sequence[str]]  # the macros that the package was generated with
    _standard: ClassVar[str] = ""  # of C++, if that is not the default
    _rows: ClassVar[Mapping[str, Any]]

    def __init__(self, image: HostBuffer | str) -> None:
        self._driver = library("driver", "cubind")
        self._driver.init()
        self._library = self._driver.Library(image)
        self._tables = import_module(f"{self._package}._types")._tables
        self._kernels: dict[str, Any] = {}

    @classmethod
    def from_file(cls, path: PathLike) -> Self:
        with open(os.fspath(path), "rb") as file:
            return cls(file.read() + b"\0")

    @classmethod
    def from_source(cls, source: str, options: Sequence[str] = ()) -> Self:
        """Compile with NVRTC, for the current device unless `options` name an architecture.

        The source may include the header. Each instance that has a launcher is compiled.
        The macros and the C++ standard are those that the package was generated with.
        """
        instances = sorted({row["instance"] for row in cls._rows.values() if "instance" in row})
        driver, nvrtc = (library(each, "cubind") for each in ("driver", "nvrtc"))
        found = import_module(cls._package).include_dirs(), cls._defines, cls._standard
        return cls(compile_source(driver, nvrtc, source, options, instances, *found).image)

    def close(self) -> None:
        """Unload the kernels."""
        self._library.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _kernel(self, name: str) -> Any:
        if name not in self._kernels:
            self._kernels[name] = self._find(name, self._rows[name]["symbol"])
        return self._kernels[name]

    def _find(self, name: str, symbol: str) -> Any:
        driver = self._driver
        try:
            return self._library.get_kernel(symbol)
        except driver.Error as error:
            if error.status != _NOT_FOUND:
                raise
        if (wanted := for_any_architecture(symbol)) != symbol:
            for kernel in driver.library_enumerate_kernels(self._library):
                if for_any_architecture(driver.kernel_get_name(kernel)) == wanted:
                    return kernel
        raise LibraryError(
            f"the image has no kernel {name} with the header's parameters: no {symbol}",
            function=name,
        )

    def _converted(self, value: Any, name: str, row: Mapping[str, Any]) -> Any:
        """A ctypes object that has the argument's bytes, and keeps what they point at."""
        if "type" not in row:
            return _pointer(value, name, row)
        codec = self._tables.codec(row["type"])
        if not isinstance(codec, Nested):
            return named(array_class(codec, 1), value, name)
        # cubind's own class for the same C type will do, as for a tensor map.
        is_same = getattr(value, "_cubind_c_name", None) == codec.ctype._cubind_c_name
        if not (is_same and value.__module__.startswith("cubind.") and value.SIZEOF == codec.size):
            value = named(codec.argument, value, name)
        block_of(value)
        _check_arrays_in(value, row.get("pointers", ()))
        return value

    def _launch(self, name: str, values: list[Any], stream: Any, **launch: Any) -> None:
        rows, kernel = self._rows[name]["parameters"].items(), self._kernel(name)
        arguments = [self._converted(v, *row) for v, row in zip(values, rows, strict=True)]
        uses = [*_uses(rows, arguments), *arrays_in_records(arguments)]
        check_gradients(uses, runs_code=True)
        given = stream_argument(stream, "stream")
        # This package's run time may not be cubind's, and it knows the arrays in its own records.
        with (
            on_device(None, address_in(given), uses, needs_context=True),
            on_stream(stream, given, (values, arguments)) as chosen,
        ):
            note_writes(uses)
            kernel(*arguments, **launch, stream=address_in(chosen))
