import importlib
import platform
import sys

import cubind
from cubind._support.speedups import DESCRIPTION

GROUPS = (
    "calls",
    "idle",
    "gpu",
    "short_forms",
    "plans",
    "operators",
    "remedies",
    "imports",
    "generation",
)


def main() -> None:
    print(f"Python {platform.python_version()}, {platform.machine()}; medians, and ours / peer")
    print(f"calls: {DESCRIPTION}")
    for group in sys.argv[1:] or GROUPS:
        if group not in GROUPS:
            sys.exit(f"the groups are {', '.join(GROUPS)}")
        try:
            importlib.import_module(f"benchmarks.{group}").run()
        except (ModuleNotFoundError, cubind.LibraryError) as error:
            print(f"\n{group} is skipped: {error}")


main()
