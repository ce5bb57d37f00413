"""What generated bindings need at run time. It is copied into each package as `_support`.

Its rooms import only those before them:

    c      C's types in memory: records, arrays, enums, pointers, and the calls of `raw`
    call   the Pythonic layer's converters: numbers, text, sequences, callbacks, handles
    gpu    other libraries' arrays, streams, kernels and contexts
    cxx    C++ members, in packages that have any

No room's `__init__.py` imports its own files. Python locks a file before its package, so a thread
that began with the file would deadlock with one that began with the package. For the same reason a
generated package begins with this file, not with `lazy`.
"""

from . import call as call
from . import gpu as gpu
from .lazy import publish as publish
from .lazy import stand_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import hints as hints
    from .hints import ForeignArrays

    foreign_arrays: ForeignArrays
else:
    # A file of functions names these three, but needs none until a function is called.
    call, gpu = (stand_in(f"{room.__name__}.converters") for room in (call, gpu))
    hints = stand_in(f"{__name__}.hints")
    # How `c` reads an array from a library that it knows nothing of.
    foreign_arrays = stand_in(f"{__name__}.gpu.arrays")

PACKAGE = __name__.rpartition(".")[0]
# The packages whose code calls into this one, each with a dot at its end.
SERVED = [f"{PACKAGE}."]
# The releases of one series give generated code the same run time.
SERIES = "0.3"


def serve(package: str, series: object) -> None:
    """The first thing that a package made with `--use-cubind` does."""
    if series != SERIES:
        raise ImportError(
            f"{package} was generated for another version of {PACKAGE}; "
            f"generate it again with this one, which is {SERIES}"
        )
    SERVED.append(f"{package}.")
