import dataclasses
import os
import re

import pytest

from cubindgen.spec import schema
from cubindgen.spec.roles import VOCABULARY

from .manual import PAGES, ROOT, blocks, run_page

WITH_CODE = [page for page in PAGES if {"python", "sh run"} & {kind for kind, _ in blocks(page)}]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    for header in re.findall(r'^header = "<(.+)>"', page.read_text(), re.MULTILINE):
        if not os.path.exists(f"/usr/include/{header}"):
            pytest.skip(f"needs {header}")
    assert run_page(page, tmp_path, with_gpu=False)


def test_every_key_and_role_is_described():
    text = "".join((ROOT / "docs" / name).read_text() for name in ("specs.md", "cxx.md"))
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    tables = [each for each in vars(schema).values() if dataclasses.is_dataclass(each)]
    keys = {f.name for each in tables for f in dataclasses.fields(each)}
    assert {*keys, *VOCABULARY} - mentioned == set()


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"[^\[]\]\(([^)#]+)", page.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []
