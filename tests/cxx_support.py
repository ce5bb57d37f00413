"""Binds a C++ header that a test gives as text."""

import pytest

from .support import generate, write


def bound(folder, header, *options):
    return generate(folder, write(folder / "it.hpp", header), *options)


def module(header):
    @pytest.fixture(scope="module")
    def made(tmp_path_factory):
        return bound(tmp_path_factory.mktemp("cxx"), header)

    return made
