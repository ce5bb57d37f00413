"""Launches the kernels that a header declares, through the installed cubind's driver and NVRTC.

A kernel's row has its `symbol`, the C++ name of a template's `instance`, and its `parameters`. Each
of those has a `type` as in `c/tables.py` and the `pointers` in it, or is itself a pointer, with the
options of `operands.device`.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping, Sequence
from operator import index
from typing import Any, ClassVar, Self

from ..c.arrays import array_class
from ..c.blocks import block_of, kept_by
from ..c.buffers import Buffer
from ..c.records import Nested
from ..call.records import named
from ..errors import LibraryError, wrong_type
from ..hints import HostBuffer, PathLike
from ..lazy import import_module
from .dialect import for_any_architecture, standard_headers, toolkit_folders
from .operands import device
from .order import on_stream
from .streams import stream_address

_NOT_FOUND = 500  # CUDA_ERROR_NOT_FOUND


def _cubind(library: str) -> Any:
    try:
        return import_module(f"cubind.{library}")
    except ModuleNotFoundError:
        raise LibraryError("launching a kernel needs cubind itself; install it") from None


def _dims(value: Any, name: str) -> tuple[int, ...]:
    is_several = isinstance(value, Sequence) or bool(getattr(value, "shape", None))
    given = tuple(value) if is_several else (value,)
    if hasattr(value, "_cubind_fields") and hasattr(value, "z"):
        given = value.x, value.y, value.z
    if not all(hasattr(each, "__index__") for each in given):
        raise wrong_type(name, "an integer or a sequence of them", value)
    if not 0 < len(given) <= 3:
        raise ValueError(f"{name} must have one to three dimensions, not {len(given)}")
    return (*map(index, given), 1, 1)[:3]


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


class Launchers:
    _package: ClassVar[str]
    _rows: ClassVar[Mapping[str, Any]]

    def __init__(self, image: HostBuffer | str) -> None:
        self._driver = _cubind("driver")
        self._driver.init()
        self._library = self._driver.Library(image)
        self._tables = import_module(f"{self._package}._types")._tables
        self._kernels: dict[str, Any] = {}
        self._shared_limits: dict[tuple[str, int], int] = {}  # by kernel and device

    @classmethod
    def from_file(cls, path: PathLike) -> Self:
        with open(os.fspath(path), "rb") as file:
            return cls(file.read() + b"\0")

    @classmethod
    def from_source(cls, source: str, options: Sequence[str] = ()) -> Self:
        """Compile with NVRTC, for the current device unless `options` name an architecture.

        The source may include the header. Each instance that has a launcher is compiled.
        """
        if isinstance(options, str):
            raise wrong_type("options", "a sequence of them", options)
        driver, flags = _cubind("driver"), ["-default-device", *options]
        if not any(each.startswith(("-arch", "--gpu-architecture")) for each in flags):
            driver.init()
            place = driver.ctx_get_device() if driver.ctx_get_current() else 0
            flags.append("-arch=sm_{}{}".format(*driver.device_compute_capability(place)))
        folders = import_module(cls._package).include_dirs()
        flags += [f"-I{each}" for each in (*folders, *toolkit_folders(folders))]
        headers, text = standard_headers(), source.removeprefix("\ufeff")
        with _cubind("nvrtc").Program(text, "kernels.cu", [*headers.values()], [*headers]) as made:
            for each in {row["instance"] for row in cls._rows.values() if "instance" in row}:
                made.add_name_expression(each)
            made.compile(flags)
            return cls(made.get_cubin() or made.get_ptx())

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

    def _allow_shared(self, name: str, nbytes: int) -> None:
        """A kernel must ask for more than 48 KB, its static part included."""
        driver = self._driver
        place = driver.ctx_get_device()
        if nbytes > self._shared_limits.get((name, place), 0):
            limit = driver.FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver.kernel_set_attribute(limit, nbytes, self._kernel(name), place)
            self._shared_limits[name, place] = nbytes

    def _launch(
        self,
        name: str,
        values: list[Any],
        grid: Any,
        block: Any,
        cluster: Any,
        shared: int,
        stream: Any,
    ) -> None:
        rows, driver = self._rows[name]["parameters"].items(), self._driver
        arguments = [self._converted(v, *row) for v, row in zip(values, rows, strict=True)]
        sizes, kernel = (*_dims(grid, "grid"), *_dims(block, "block")), self._kernel(name)
        if shared:
            self._allow_shared(name, index(shared))
        # This package's run time may not be cubind's, and it knows the arrays in its own records.
        with on_stream(stream, "stream", values, arguments) as chosen:
            if stream is None:
                stream = ctypes.cast(chosen, ctypes.c_void_p).value or 0
            else:
                stream = stream_address(stream, "stream")
            if cluster is None:
                driver.launch_kernel(kernel, *sizes, shared, stream, arguments)
                return
            attribute = driver.LaunchAttribute(driver.LaunchAttributeID.CLUSTER_DIMENSION)
            attribute.value.clusterDim = _dims(cluster, "cluster")
            config = driver.LaunchConfig(*sizes, shared, stream, [attribute])
            driver.launch_kernel_ex(config, kernel, arguments)
