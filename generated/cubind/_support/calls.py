"""Everything that generated code uses, under one name. The conversions load at first use."""

# ruff: noqa: F401, F403
# mypy: implicit-reexport

from .errors import Error
from .lazy import Methods, defer, publish, stand_in
from .library import Library, Symbols, describe_failure, driver_hint, split_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import deprecated

    from .conversions import *
else:
    defer(globals(), f"{__package__}.conversions")

    def deprecated(message):
        """PEP 702's marker without its warning: most of cuDNN's classic API is deprecated."""

        def mark(function):
            function.__deprecated__ = message
            return function

        return mark
