"""A context whose end has to wait."""

from .._support.cuda.driver import current_context
from .._support.parameters.api import Object
from ._functions import _package as driver


class ContextBase(Object):
    def close(self) -> None:
        """Destroy the context, as soon as nothing views its memory. It stops being current now."""
        was_open = self._resource.owned and not self.closed
        super().close()
        if was_open and not self._resource.gone and current_context() == self._resource.address:
            driver.ctx_pop_current()
