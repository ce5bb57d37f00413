"""One small header for each kind of C. NAME.json has the values that gcc 12 gives on x86-64."""

import ctypes
import inspect
import json

import pytest

from ..support import ROOT, compile_library, generate

CASES = sorted((ROOT / "tests/cases").glob("*.h"))


def check_record(cls, wanted):
    assert (ctypes.sizeof(cls), cls.SIZEOF, cls.ALIGNOF) == (
        wanted["size"],
        wanted["size"],
        wanted["align"],
    )
    assert not any(ctypes.addressof(each) % cls.ALIGNOF for each in [cls() for _ in range(32)])
    assert {name: getattr(cls, name).offset for name in wanted.get("offsets", {})} == wanted.get(
        "offsets", {}
    )
    for name, image in wanted.get("bits", {}).items():
        ones = cls.from_buffer_copy(b"\xff" * cls.SIZEOF)
        assert bytes(cls(**{name: getattr(ones, name)})).hex() == image


@pytest.mark.parametrize("header", CASES, ids=lambda path: path.stem)
def test_case(header, tmp_path):
    wanted, listing = json.loads(header.with_suffix(".json").read_text()), header.with_suffix(
        ".symbols"
    )
    links = dict(map(str.split, listing.read_text().splitlines())) if listing.exists() else {}
    symbols = sorted(set(links.values()))
    source = "".join(f"int {symbol}() {{ return {i}; }}" for i, symbol in enumerate(symbols))
    raw = generate(tmp_path, header, "--library", compile_library(source, tmp_path / "lib.so")).raw
    assert {name: getattr(raw, name) for name in wanted.get("constants", {})} == wanted.get(
        "constants", {}
    )
    for name, facts in wanted.get("records", {}).items():
        check_record(getattr(raw, name), facts)
    assert all(callable(getattr(raw, name)) for name in wanted.get("functions", []))
    for name, symbol in links.items():
        function = getattr(raw, name)
        assert function(*[0] * len(inspect.signature(function).parameters)) == symbols.index(symbol)
