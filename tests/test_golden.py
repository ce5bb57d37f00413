"""Small headers beside the output that they should give. `make golden` refreshes it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .support import run, write
from .toy import HERE as TOY

GOLDEN = Path(__file__).with_name("golden")
CASES = {
    "records": [GOLDEN / "records/it.h"],
    "names": [GOLDEN / "names/it.h"],
    "values": [GOLDEN / "values/it.hpp", "--type", "Vec2=it::Vec<float, 2>"],
    "toy": [TOY / "toy.toml", "--name", "it"],
}


def rendered(package):
    """The files that depend on the header; the rest are plain copies."""
    paths = [path.relative_to(package) for path in package.rglob("[!.]*") if path.is_file()]
    copies = {"_support", "include", "py.typed", "__main__.py", "__pycache__"}
    return {path: (package / path).read_text() for path in paths if copies.isdisjoint(path.parts)}


@pytest.mark.parametrize("name", CASES)
def test_output(name, tmp_path, request):
    assert run("generate", *CASES[name], "-o", tmp_path)[0] == 0
    found, expected = rendered(tmp_path / "it"), GOLDEN / name / "expected"
    if request.config.getoption("--refresh"):
        shutil.rmtree(expected, ignore_errors=True)
        for path, text in found.items():
            write(expected / path, text)
    assert found.keys() == rendered(expected).keys()
    for path, text in rendered(expected).items():
        assert found[path] == text, f"{name}: {path} differs; if that is meant, run `make golden`"


def test_output_depends_on_no_path_seed_or_cache(tmp_path):
    for seed in "12":
        source = shutil.copytree(TOY, tmp_path / f"place {seed}")
        changed = {"PYTHONHASHSEED": seed, "CUBINDGEN_CACHE_DIR": str(source / "cache")}
        command = [
            sys.executable,
            "-m",
            "cubindgen",
            "generate",
            "toy.toml",
            "--name",
            "it",
            "-o",
            ".",
        ]
        subprocess.run(
            command, cwd=source, env=os.environ | changed, check=True, capture_output=True
        )
        assert rendered(source / "it") == rendered(GOLDEN / "toy/expected")


def test_check_finds_changed_missing_and_stray_files(tmp_path, monkeypatch):
    shutil.copytree(TOY, tmp_path / "headers")
    monkeypatch.chdir(tmp_path)
    assert run("check")[0] == 1 and run("generate")[0] == 0
    write(tmp_path / "generated/cubind/__pycache__/x.pyc", "")
    assert run("check")[0] == 0
    module = tmp_path / "generated/cubind/toy/__init__.py"
    write(module, module.read_text().replace("MOST_DIMS = 4", "MOST_DIMS = 5"))
    write(tmp_path / "generated/stray.py", "")
    module.with_name("raw.py").unlink()
    status, printed = run("check")
    assert status == 1 and "-MOST_DIMS = 5\n+MOST_DIMS = 4" in printed
    assert (
        "missing: generated/cubind/toy/raw.py" in printed and "stray: generated/stray.py" in printed
    )
