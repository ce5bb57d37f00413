"""Small headers beside the output that they should give. `make golden` refreshes it."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest

from cubindgen.model import results, rules
from cubindgen.model.expressions import Node
from cubindgen.parameters import kinds
from cubindgen.render import tables
from cubindgen.spec.roles import VOCABULARY

from ..support import ROOT, run, write
from ..toy import HERE as TOY
from ..toy import KINDS

GOLDEN = ROOT / "tests/golden"
MODELS = (
    kinds.Converted.__module__,
    kinds.CallbackArray.__module__,
    results.__name__,
    rules.__name__,
)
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


KIND_NAMES = sorted(path.stem for path in KINDS.glob("*.toml"))


@pytest.mark.parametrize("name", KIND_NAMES)
def test_kind(name, tmp_path, request):
    """Just the functions of the kind's own header, which `test_kinds.py` calls."""
    assert (
        run("generate", KINDS / f"{name}.toml", "--name", "it", "--strict", "-o", tmp_path)[0] == 0
    )
    found = (tmp_path / f"it/{name}/_functions/{name}.py").read_text()
    if request.config.getoption("--refresh"):
        write(KINDS / f"expected/{name}.py", found)
    assert found == (KINDS / f"expected/{name}.py").read_text(), "if that is meant: `make golden`"


def parts(value):
    yield from (type(value), *([value.name] if isinstance(value, rules.Plain) else []))
    if dataclasses.is_dataclass(value) or isinstance(value, tuple):
        for each in value if isinstance(value, tuple) else vars(value).values():
            yield from parts(each)


def test_every_kind_rule_and_word_has_a_golden_header(tmp_path, monkeypatch):
    written, describe = set(), tables.describe

    def noted(function, *others, **named):
        written.update(parts(function))
        return describe(function, *others, **named)

    monkeypatch.setattr(tables, "describe", noted)
    assert run("generate", *KINDS.glob("*.toml"), "-o", tmp_path, "--no-format")[0] == 0
    nodes = {each for each in Node.__subclasses__() if each.__module__ in MODELS}
    nodes.update(get_args(rules.HostRule), get_args(rules.DeviceRule))
    assert {*nodes, *kinds.Kind.__subclasses__()} - written == set()
    for kind in kinds.Kind.__subclasses__():
        assert "_".join(re.findall("[A-Z][a-z]+", kind.__name__)).lower() in KIND_NAMES
    roles = " ".join(path.read_text() for path in KINDS.glob("*.toml"))
    said = re.findall(r'(?<=[" ])\w+(?=[ ("])', " ".join(re.findall(r'= (".*?")', roles)))
    assert set(VOCABULARY) - set(said) == set()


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
