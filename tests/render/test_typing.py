"""mypy and pyright accept right uses of the generated package, and catch wrong ones."""

import json
import os
import re
import subprocess
import sys

from ..support import ROOT

USAGE = ROOT / "tests/typing/usage.py"
WRONG = {n for n, line in enumerate(USAGE.read_text().splitlines(), 1) if line.endswith("# wrong")}


def check(*command, **options):
    return subprocess.run(
        [sys.executable, "-m", *command, USAGE], capture_output=True, text=True, **options
    )


def test_mypy(tmp_path):
    options = (
        "--strict",
        "--enable-error-code=deprecated",
        "--follow-imports=silent",
        f"--cache-dir={tmp_path}",
    )
    done = check(
        "mypy", *options, cwd=USAGE.parent, env=os.environ | {"MYPYPATH": str(ROOT / "generated")}
    )
    assert set(map(int, re.findall(r"usage.py:(\d+): error", done.stdout))) == WRONG, done.stdout


def test_pyright(tmp_path):
    settings = {
        "extraPaths": [str(ROOT / "generated")],
        "reportDeprecated": "error",
        "typeCheckingMode": "standard",
    }
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings))
    done = check("basedpyright", "--outputjson", "--pythonpath", sys.executable, "-p", tmp_path)
    found = [
        each
        for each in json.loads(done.stdout)["generalDiagnostics"]
        if each["severity"] == "error"
    ]
    assert {each["range"]["start"]["line"] + 1 for each in found} == WRONG, found
