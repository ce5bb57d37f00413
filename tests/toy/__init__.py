"""A small C library with a spec, for what the real libraries cannot show without a GPU."""

from pathlib import Path

from ..support import compile_library, generate

HERE = Path(__file__).parent


def build(folder, version=203):
    source = (HERE / "toy.c").read_text()
    return compile_library(
        source, folder / f"libtoy{version}.so", f"-I{HERE}", f"-DLOADED_VERSION={version}"
    )


def bind(folder, version=203, spec=HERE / "toy.toml"):
    return generate(folder, spec, "--library", build(folder, version)).toy


class OnDevice:
    """Shows a NumPy array as a device array."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__
