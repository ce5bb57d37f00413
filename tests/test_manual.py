import dataclasses
import json
import re

import pytest

from cubindgen.spec import schema
from cubindgen.spec.file import from_text
from cubindgen.spec.roles import VOCABULARY, rules

from .manual import PAGES, ROOT, run_page, without_gpu


@pytest.mark.parametrize("page", without_gpu(PAGES), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    assert run_page(page, tmp_path, with_gpu=False)


def rows(*pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| `")]


def test_every_key_has_a_row():
    heads = " ".join(row[0] for row in rows("spec-keys.md", "cxx.md", "kernels.md") if len(row) > 1)
    tables = [each for each in vars(schema).values() if dataclasses.is_dataclass(each)]
    keys = {
        f.name for each in tables if each is not schema.Pattern for f in dataclasses.fields(each)
    }
    assert keys - set(re.findall(r"\w+", heads)) == set()


def words_of(role):
    text = f"format = 1\n[functions]\nf.p = {json.dumps(role)}"
    return set(next(rules(*from_text(ROOT / "it.toml", text))).role.words)


def test_every_role_has_a_row_with_a_true_example():
    shipped = {}
    for record in ROOT.glob("generated/cubind/*/api.json"):
        shipped |= json.loads(record.read_text())["functions"]
    shown = set()
    for head, _, example in rows("roles.md"):
        function, parameter, role = re.fullmatch(r'`(\w+)\.(\w+) = "(.*)"`', example).groups()
        own = words_of(role) & set(re.findall(r"[` ](\w+)", head))
        assert own, head
        shown |= own
        if roles := shipped.get(function, {}).get("roles"):
            real = {name: said for name, said, _ in roles}[parameter]
            assert words_of(role) <= words_of(real), example
    assert set(VOCABULARY) - shown == set()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text())
    for path, anchor in re.findall(r"[^\[]\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
