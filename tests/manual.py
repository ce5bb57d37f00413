"""Runs the code of a page of the manual, in order and in one folder.

A block is `python`, `python gpu`, `sh run`, or any language with `file=NAME`. Others are not run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED_PAGES = sorted(ROOT.glob("tests/released/manual/*.md"))


def blocks(page):
    return re.findall(r"^```([^\n]+)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def without_gpu(pages):
    return [page for page in pages if {"python", "sh run"} & {kind for kind, _ in blocks(page)}]


def run_page(page, folder, with_gpu):
    """Returns how many blocks ran."""
    for header in re.findall(r'^header = "<(.+)>"', page.read_text(), re.MULTILINE):
        if not os.path.exists(f"/usr/include/{header}"):
            pytest.skip(f"needs {header}")
    paths = [os.path.abspath(each) for each in os.environ.get("PYTHONPATH", "").split(":") if each]
    tools = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": tools, "PYTHONPATH": ":".join(paths)}}
    script, ran = "", 0
    for kind, code in blocks(page):
        if "file=" in kind:
            (folder / kind.partition("file=")[2]).write_text(code)
        elif kind == "sh run":
            ran += not subprocess.run(["bash", "-ec", code], check=True, **options).returncode
        elif kind == "python" or (kind == "python gpu" and with_gpu):
            script, ran = script + code, ran + 1
    subprocess.run([sys.executable, "-c", script], check=True, **options)
    return ran
