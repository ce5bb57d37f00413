"""A small C library with a spec, for what the real libraries cannot show without a GPU."""

from pathlib import Path

from ..support import compile_library, generate

HERE = Path(__file__).parent
KINDS = HERE.parent / "golden/kinds"


def build(folder, version=203):
    source = "".join((HERE / name).read_text() for name in ("toy.c", "kinds.c"))
    flags = f"-I{HERE}", f"-I{KINDS}", f"-DLOADED_VERSION={version}", "-Wl,-Bsymbolic"
    return compile_library(source, folder / f"libtoy{version}.so", *flags)


def bind(folder, version=203, spec=HERE / "toy.toml"):
    return generate(folder, spec, "--library", build(folder, version)).toy


class OnDevice:
    """Shows a NumPy array as a device array."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__
