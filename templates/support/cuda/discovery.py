"""Finds NVIDIA's libraries, and tells what driver and GPUs the machine has."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterable
from ctypes import byref
from typing import Any

from ..loading.library import Library
from .driver import CAPABILITY, DRIVER, already_loaded

# These are a major version behind the CUDA that they come with.
_BEHIND = ("libcufft", "libcusolver")


def in_wheels(site: str, pattern: str) -> list[str]:
    """The libraries with such a name that NVIDIA's wheels have put in that folder."""
    import glob

    return sorted(glob.glob(os.path.join(glob.escape(site), "nvidia/*/lib", pattern)))


def _versions(sites: Iterable[str], file: str) -> list[str]:
    """Every major version of it in NVIDIA's wheels."""
    return [path for site in sites for path in in_wheels(site, f"{file.partition('.')[0]}.so.*")]


def _driver_major() -> int:
    if driver_hint():
        return 0
    ctypes.CDLL(DRIVER).cuDriverGetVersion(byref(version := ctypes.c_int()))
    return version.value // 1000


def _is_for_this_driver_alone(found: str, file: str) -> bool:
    """Whether `found` is for the driver's major version, and `file` for a later one."""
    majors = [name.partition(".so.")[2].partition(".")[0] for name in (found, file)]
    if not all(map(str.isdecimal, majors)) or int(majors[0]) >= int(majors[1]):
        return False
    return int(majors[0]) + file.startswith(_BEHIND) == _driver_major()


def _for_an_older_driver(copies: list[str], file: str) -> str:
    """Some have one name in CUDA 12 and 13, but only 13's wheels share the folder `cu13`."""
    own = [each for each in copies if "/nvidia/cu13/lib/" not in each]
    older = [each for each in own if _is_for_this_driver_alone(each, file)]
    if own and own != copies and _driver_major() == 12:
        older += [each for each in own if each.endswith(file)]
    return next(iter(older), "")


def find_library(file: str, name: str) -> ctypes.CDLL | None:
    """The copy that PyTorch and CuPy would take. `name` is cuda-pathfinder's for the library."""
    if loaded := already_loaded(file):
        return loaded
    bundle = getattr(sys, "_MEIPASS", "")  # of a program that PyInstaller has built
    bundled = _versions(filter(None, [bundle]), file)
    copies = bundled or _versions(dict.fromkeys(filter(None, sys.path)), file)
    exact = [each for each in copies if each.endswith(file)]
    if older := _for_an_older_driver(copies, file):
        return already_loaded(os.path.basename(older)) or ctypes.CDLL(older)
    if bundled:
        return ctypes.CDLL((exact + bundled)[0])
    if copies and not exact:
        # Before cuda-pathfinder loads the wheel's, and with it what that version depends on.
        with contextlib.suppress(OSError):
            return ctypes.CDLL(file)
    from cuda import pathfinder  # slow to import

    try:
        found = pathfinder.load_nvidia_dynamic_lib(name).abs_path
    except pathfinder.DynamicLibNotFoundError:
        # It does not know every library. Nor may the loader, which then says why.
        return next(map(ctypes.CDLL, exact), None)
    if found and _is_for_this_driver_alone(found, file):
        return ctypes.CDLL(found)
    try:
        return ctypes.CDLL(file)
    except OSError:
        return ctypes.CDLL(found) if found else None  # of another major version


def describe_machine(libraries: list[Any]) -> list[str]:
    """The driver and the GPUs, if any of the libraries is NVIDIA's."""
    shared = (each for each in libraries if isinstance(each, Library))
    return [*describe_gpus()] if any(e.find or e.file == DRIVER for e in shared) else []


def driver_hint() -> str:
    """A remark for an error that a machine without a driver would give."""
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return f"no NVIDIA driver is installed ({DRIVER} was not found)"
    return ""


def describe_gpus() -> list[str]:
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
        for part, attribute in zip(parts, CAPABILITY, strict=True):
            driver.cuDeviceGetAttribute(byref(part), attribute, device)
        facts = f"compute capability {major.value}.{minor.value}, {size.value >> 20} MiB"
        lines.append(f"GPU {ordinal}: {name.value.decode()}, {facts}")
    return lines or ["no GPU"]
