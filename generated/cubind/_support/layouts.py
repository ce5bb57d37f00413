"""What a descriptor has said of its buffers, in the form that generated functions test in line."""

from __future__ import annotations

from struct import Struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .hints import TorchTensor

_FLOAT, _DOUBLE = Struct("<f").pack, Struct("<d").pack


class Layout:
    """A float between `low` and `high` can go through `pack` to be an alpha or a beta.

    `tensor` and `dtype` are those of the last PyTorch tensor that had the right elements.
    """

    __slots__ = ("element", "nbytes", "low", "high", "pack", "tensor", "dtype")

    def __init__(self, element: str | None, nbytes: int, limit: float = 1e38) -> None:
        self.element, self.nbytes, self.low, self.high = element, nbytes, -limit, limit
        self.pack = _DOUBLE if element == "float64" else _FLOAT
        self.tensor: type[TorchTensor] = None  # type: ignore[assignment]
        self.dtype: object = None


# Of a descriptor that has to be asked. No number and no tensor passes its tests.
UNKNOWN = Layout(None, 0, limit=0.0)
# Of workspaces, which may have any elements.
WORKSPACE = Layout(None, 0)
