"""Has `torch.compile` take each call into the bindings as one opaque step.

Dynamo traces all Python code but that under the folders which it has been told to skip. It may be
imported before this package or after it, and nothing here imports it, so a finder waits for that.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DYNAMO = "torch._dynamo"
_PACKAGES: set[str] = set()


def _tell(dynamo: Any) -> None:
    # PyTorch has no public way to say it of a whole package, whose functions load at first use.
    if skip := getattr(getattr(dynamo, "trace_rules", None), "add", None):
        while _PACKAGES:
            skip(_PACKAGES.pop())


class _Finder:
    """It leaves the finding to the other finders, and adds to what their loader does."""

    is_asking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != _DYNAMO or self.is_asking:
            return None
        from importlib.util import find_spec

        self.is_asking = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.is_asking = False
        if spec is not None and hasattr(spec.loader, "__dict__"):
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                if module.__name__ == _DYNAMO:
                    _tell(module)

            spec.loader.exec_module = exec_module
        return spec


_FINDER: Any = _Finder()


def make_opaque(package: str) -> None:
    _PACKAGES.update((package, __name__.rpartition(".cuda.")[0]))
    if dynamo := sys.modules.get(_DYNAMO):
        _tell(dynamo)
    elif _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
