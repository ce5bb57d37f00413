"""What `python -m PACKAGE` prints: the libraries that would be loaded, and the GPUs."""

from __future__ import annotations

import ctypes
from ctypes import byref

from .errors import Error
from .lazy import import_module
from .library import DRIVER, Library, dotted, driver_hint

_CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def _describe(library: Library) -> str:
    try:
        path = library.path
        found = f"loaded {dotted(library.version)} from {path}"
    except Error as error:
        found = f"not loaded: {error}"
    return f"{library.package}: header {dotted(library.header_version)}, {found}"


def _gpus() -> list[str]:
    if hint := driver_hint():
        return [f"no GPU: {hint}"]
    driver, count, lines = ctypes.CDLL(DRIVER), ctypes.c_int(), []
    if status := driver.cuInit(0) or driver.cuDeviceGetCount(byref(count)):
        return [f"no GPU: the driver returned status {status}"]
    for ordinal in range(count.value):
        device, name, size = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.c_size_t()
        driver.cuDeviceGet(byref(device), ordinal)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceTotalMem_v2(byref(size), device)
        major, minor = parts = ctypes.c_int(), ctypes.c_int()
        for part, attribute in zip(parts, _CAPABILITY, strict=True):
            driver.cuDeviceGetAttribute(byref(part), attribute, device)
        facts = f"compute capability {major.value}.{minor.value}, {size.value >> 20} MiB"
        lines.append(f"GPU {ordinal}: {name.value.decode()}, {facts}")
    return lines or ["no GPU"]


def main(package: str, modules: list[str]) -> None:
    uses_gpu = False
    for name in [f"{package}.{module}" for module in modules] or [package]:
        library = import_module(name)._library
        print(_describe(library) if isinstance(library, Library) else library.describe())
        uses_gpu |= isinstance(library, Library) and bool(
            library.pathfinder or library.file == DRIVER
        )
    if uses_gpu:
        print(*_gpus(), sep="\n")
