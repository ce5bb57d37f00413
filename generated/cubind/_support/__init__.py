"""What generated bindings need at run time. It is copied into each package as `_support`.

Each folder imports only those before it:

    memory      C's types in memory: records, arrays, enums, pointers, and the life of a handle
    loading     shared libraries and shims, and the calls of `raw`
    interop     the arrays of other libraries
    call        tables, and the engine that runs them
    parameters  the kinds of parameters
    cuda        streams, device memory, kernels and plans, in packages that use any
    cxx         C++ members, in packages that have any

No folder's `__init__.py` imports its own files. Python locks a file before its package, so a thread
that began with the file would deadlock with one that began with the package. For the same reason a
generated package begins with this file, not with `lazy`.
"""

from . import call as call
from .lazy import lazy_module
from .lazy import publish as publish

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import hints as hints
    from .hints import ForeignArrays, PinnedArrays

    foreign_arrays: ForeignArrays
    pinned_arrays: PinnedArrays
else:
    # A file of functions names these three, but needs none until a function is called.
    call = lazy_module(f"{__name__}.parameters.api")
    gpu = lazy_module(f"{__name__}.gpu")
    hints = lazy_module(f"{__name__}.hints")
    # The two imports that go against the order above. Each is for a value that is no plain buffer.
    foreign_arrays = lazy_module(f"{__name__}.interop.arrays")
    pinned_arrays = lazy_module(f"{__name__}.cuda.pinned")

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
