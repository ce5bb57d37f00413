"""Where the shipped specs and templates are, in a checkout and in an installed wheel."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent
_ROOT = _HERE if (_HERE / "templates").is_dir() else _HERE.parent

HEADERS = _ROOT / "headers"
TEMPLATES = _ROOT / "templates"
