"""The base of a handle whose library cannot be asked which stream it was given."""

from .._support.gpu.converters import Queuing
from .._support.gpu.streams import stream_address


class RemembersStream(Queuing):
    def _stream(self) -> int:
        return stream_address(self._resource.owner.remembered.get("stream"), "stream")

    def _knows_stream(self) -> bool:
        return self._resource.owner.owned or "stream" in self._resource.owner.remembered
