"""Programs written against the first release keep working, and what they stored still opens.

tests/released has what was recorded of that release. Those files are never refreshed.
"""

import ast
import importlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import cubind
from cubind import cudnn, cutlass, driver, runtime

from . import toy
from .released import surface
from .support import generate, run

RELEASED = Path(__file__).with_name("released")


def parameters(signature):
    """The positional parameters and the keyword-only ones, each with its default's text."""
    text = signature.replace("<", "'<").replace(">", ">'")  # an enum's member
    found = ast.parse(f"def f{text}: ...").body[0].args
    ordered = [*found.posonlyargs, *found.args]
    defaults = [None] * (len(ordered) - len(found.defaults)) + found.defaults
    pairs = zip(ordered + found.kwonlyargs, defaults + found.kw_defaults, strict=True)
    rows = [(each.arg, default and ast.unparse(default)) for each, default in pairs]
    return rows[: len(ordered)], dict(rows[len(ordered) :])


def still_takes(was, now):
    (before, named_before), (after, named_after) = parameters(was), parameters(now)
    kept = dict(after) | named_after
    added = kept.keys() - dict(before).keys() - named_before.keys()
    return (
        [name for name, _ in before] == [name for name, _ in after][: len(before)]
        and all(n in kept and d in (None, kept[n]) for n, d in (*before, *named_before.items()))
        and all(kept[name] is not None for name in added)
    )


def test_every_name_is_there_and_takes_its_arguments():
    present, broken = dict(surface.public()), []
    lines = (RELEASED / "surface.txt").read_text().splitlines()
    for name, bracket, rest in (line.partition("(") for line in lines):
        if name not in present:
            broken.append(f"{name} is gone")
        elif bracket and (now := surface.signature(present[name])) != bracket + rest:
            # The one default that CHANGELOG.md changes.
            was = bracket + rest.replace(".NOT_PROPAGATE_NAN: 0>", ".PROPAGATE_NAN: 1>")
            if not still_takes(was, now):
                broken.append(f"{name}({rest} is now {now}")
    assert len(lines) > 16_000 and broken == []


@pytest.mark.parametrize(
    "now, fits",
    [
        ("(a, b=1, c=2, *, d=3)", True),
        ("(a, b=2)", False),
        ("(b, a=1)", False),
        ("(a, b=1, *, c)", False),
    ],
)
def test_what_counts_as_a_break(now, fits):
    assert still_takes("(a, b=1)", now) == fits


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / "cubind"
    return shutil.copytree(RELEASED / "api", folder, ignore=lambda *_: ["toy"])


def test_diff_from_the_released_records_breaks_only_the_nan_default(records):
    status, printed = run("diff", records, Path(cubind.__file__).parent)
    breaks = [each for each in printed.splitlines() if each.startswith("BREAKS")]
    assert status == 1 and len(breaks) == 9
    for was, now in (each.split(" => ") for each in breaks):
        assert ".NOT_PROPAGATE_NAN" in was and ".PROPAGATE_NAN" in now


def test_explain_reads_the_released_records(records):
    status, printed = run("explain", "cudnnSetReduceTensorDescriptor", "--package", records)
    assert status == 0 and "= NanPropagation.NOT_PROPAGATE_NAN" in printed


def test_the_released_specs_give_the_released_names(tmp_path, records):
    specs = sorted((RELEASED / "specs").glob("*.toml"))
    package = generate(tmp_path, *specs)
    status, printed = run("diff", RELEASED / "api", Path(package.__file__).parent)
    assert status == 0, printed
    assert package.cudnn.TensorDescriptor.from_array(np.ones(2, "float32")).dims[0] == 2


def test_a_released_base_class_still_works(tmp_path):
    made = toy.bind(tmp_path, spec=RELEASED / "specs/toy.toml")
    package = importlib.import_module(made.__package__.partition(".")[0])
    assert issubclass(made.Shape, package.Object)
    with pytest.raises(ValueError, match="15 bytes, but 16"):
        made.scale(2, made.Shape(made.Type.FLOAT, [4]), made.alloc(15))


def test_the_released_pickles_load():
    stored = json.loads((RELEASED / "pickles.json").read_text())
    found = {name: pickle.loads(text.encode("latin-1")) for name, text in stored.items()}
    error, missing = found.pop("error"), found.pop("library error")
    assert (type(error), error.status, error.function) == (cudnn.Error, 2000, "cudnnCreate")
    assert (type(missing), str(missing)) == (cubind.LibraryError, "it is missing")
    expected = {
        "enum": cudnn.DataType.HALF,
        "unknown member": cudnn.DataType(77),
        "record": driver.Memcpy2D(Height=3, srcMemoryType=driver.MemoryType.HOST),
        "aligned record": driver.TensorMap(opaque=[1, 2, 3]),
        "array": [runtime.Dim3(), runtime.Dim3(0, 7, 0)],
        "C++ value": cutlass.MatrixCoord(3, 4),
        "class": driver.Event,
        "raw function": driver.raw.cuInit,
    }
    assert found == expected
    for name in ("record", "array"):  # which the first release can read as well
        assert pickle.dumps(found[name], 0).decode("latin-1") == stored[name]
