"""A cuBLAS handle keeps the workspace that it was given, as it moves between streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._support.cuda.memory.allocations import allocated
from .._support.cuda.streams.captures import capture_of, hold_in_graph
from .._support.gpu import Queuing
from .._support.parameters.api import as_pointer
from ._functions import _symbols


class HandleBase(Queuing):
    _shares_state_with_graphs = False

    @property
    def _workspace(self) -> Any:
        """Its address and size."""
        return self._resource.owner.remembered.get("workspace", (0, 0))

    def _use(self, address: int, size: int) -> None:
        _symbols.cublasSetWorkspace_v2(
            self._resource.pointer, as_pointer(address), as_pointer(size)
        )

    def _switch_stream(self: Any, address: int) -> None:
        """Setting the stream makes cuBLAS forget the workspace that it was given."""
        self.set_stream(address)
        if "workspace" in self._resource.owner.remembered:
            self._use(*self._workspace)

    def _has_state(self) -> bool:
        return bool(self._workspace[1])

    @contextmanager
    def _capturing(self, stream: int) -> Iterator[None]:
        """Each graph has a workspace of its own, for each of its streams."""
        if not (size := self._workspace[1]):
            yield
            return
        known: Any = self._resource.remembered
        if known.get("captured in") != (key := (capture_of(stream), stream, size)):
            known["captured in"], known["its workspace"] = key, allocated(size)
            hold_in_graph(stream, [known["its workspace"]])
        try:
            self._use(known["its workspace"]._resource.address, size)
            yield
        finally:
            self._use(*self._workspace)
