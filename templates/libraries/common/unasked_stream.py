"""The base of a handle whose library cannot be asked which stream it was given."""

from .._support.gpu import Queuing


class RemembersStream(Queuing):
    """Such a handle is a plan or a generator, and so has state on the device."""

    def _stream(self) -> int:
        return self._queue.placed or self._queue.named or 0

    def _knows_stream(self) -> bool:
        return self._resource.owner.owned or "stream" in self._resource.owner.remembered

    def _has_state(self) -> bool:
        return True
