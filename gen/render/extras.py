"""The hand-written modules that a spec takes classes from, and those that they import."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from ..model.classes import Extra
from ..resources import TEMPLATES

_GENERATED = ("functions", "objects", "support", "types")
_SIBLING = re.compile(r"^\s*from \.(?: import )?_(\w+)", re.MULTILINE)


def extra_files(extras: Iterable[Extra], folders: Sequence[Path], support: str) -> dict[str, str]:
    """By their names in the package. `support` is the run time, if it is not the package's own."""
    folders, files = (*folders, *sorted((TEMPLATES / "libraries").iterdir())), dict[str, str]()

    def find(module: str) -> Path | None:
        return next(filter(Path.is_file, (each / f"{module}.py" for each in folders)), None)

    def copy(source: Path) -> str:
        if (name := f"_{source.name}") not in files:
            text = source.read_text("utf-8-sig")
            if support:
                text = re.sub(r"(?m)^(\s*from )\.\._support\b", rf"\1{support}", text)
            files[name] = text
            for module in _SIBLING.findall(text):
                if module not in _GENERATED and (sibling := find(module)):
                    copy(sibling)
        return files[name]

    for extra in extras:
        if (source := find(extra.module)) is None:
            missing = folders[0] / f"{extra.module}.py"
            raise InputError(f"{missing}: no such file, but the spec takes a class from it")
        if extra.module in _GENERATED:
            hidden = f"its copy would hide the generated _{extra.module}"
            raise InputError(f"{source}:1: {hidden}; rename it")
        if extra.name not in re.findall(r"(?m)^(?:class|def) (\w+)", copy(source)):
            raise InputError(
                f"{source}:1: it has no class or function {extra.name}, which the spec names"
            )
    return files
