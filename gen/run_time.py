"""The parts of the run time that the generator uses too, from the templates' own copy.

They have the flags of a shim, so what the generator tries is what its users will build.
"""

import importlib.util
import sys
from typing import Any

from .resources import TEMPLATES

PRELUDE = TEMPLATES / "cuda_prelude.h"
_ROOT = f"{__package__}._support"


def module(name: str) -> Any:
    if _ROOT not in sys.modules:
        spec = importlib.util.spec_from_file_location(_ROOT, TEMPLATES / "support/__init__.py")
        assert spec and spec.loader
        sys.modules[_ROOT] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_ROOT])
    return importlib.import_module(f"{_ROOT}.{name}" if name else _ROOT)


def series() -> str:
    return module("").SERIES  # type: ignore[no-any-return]


def prelude() -> str:
    return PRELUDE.read_text("utf-8")
