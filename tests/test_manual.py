import dataclasses
import re

import pytest

from cubindgen.spec import schema
from cubindgen.spec.roles import VOCABULARY

from .manual import PAGES, ROOT, run_page, without_gpu


@pytest.mark.parametrize("page", without_gpu(PAGES), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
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
