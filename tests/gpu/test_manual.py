import importlib.util

import pytest

from ..manual import PAGES, RELEASED_PAGES, blocks, run_page
from .support import require_gpu

require_gpu("torch")
WITH_CODE = [
    page for page in PAGES + RELEASED_PAGES if any(kind == "python gpu" for kind, _ in blocks(page))
]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_the_code_runs(page, tmp_path):
    if "```sh run" in page.read_text() and not importlib.util.find_spec("cubindgen"):
        pytest.skip("needs cubindgen")
    assert run_page(page, tmp_path, with_gpu=True)
