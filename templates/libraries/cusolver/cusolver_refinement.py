"""What the parameters of iterative refinement say of its arrays."""

from __future__ import annotations

from .. import Object
from ._functions import _package as cusolver


class IRSParamsBase(Object):
    @property
    def main_precision(self) -> cusolver.PrecType | None:
        """The type of the arrays, as it was last set through this object."""
        return self._resource.remembered.get("solver_main_precision")  # type: ignore[return-value]
