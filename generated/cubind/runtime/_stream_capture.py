"""A stream's capture as a `with` block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .. import Error, Object
from .._support import call
from .._support.call.cells import u64_cell
from .._support.cuda.context import settle
from .._support.cuda.streams.captures import capture_of
from .._support.memory.resources import Pin
from ._functions import _package as api

_INVALIDATED, _UNJOINED = 901, 904  # in the driver and in the runtime


def _end(stream: int, graph: api.Graph, is_new: bool) -> None:
    during = graph._resource
    try:
        made = api.stream_end_capture(stream)
    except Error as error:
        # The driver has then destroyed the graph, even a node's body, whose graph would crash it.
        if is_new or error.status in (_INVALIDATED, _UNJOINED):
            during.owner.forget()
        settle()
        raise
    if is_new:  # what was added to it by hand meanwhile stays a part of it
        call.share(made, "during its capture", during)
        during.place_within(made._resource)
        graph._adopt(made)


class StreamBase(Object):
    @contextmanager
    def capture(
        self: Any,
        graph: api.Graph | None = None,
        mode: api.StreamCaptureMode = api.StreamCaptureMode.GLOBAL,
    ) -> Iterator[api.Graph]:
        """Capture the block's work into a new graph, or into `graph`, such as a node's body.

        Within the block, this is the current stream. An exception ends the capture, and closes a
        new graph.
        """
        if is_new := graph is None:
            self.begin_capture(mode)
            capture_of(self._resource.address, address := u64_cell())
            graph = api.Graph.borrow(address[0])
        else:
            self.begin_capture_to_graph(graph, mode=mode)
        stream, pin = self._resource.address, Pin(self._resource)  # the block may close it
        try:
            yield graph
        except BaseException:
            with suppress(Error):
                _end(stream, graph, is_new)
            if is_new:
                graph.close()
            raise
        else:
            _end(stream, graph, is_new)
        finally:
            del pin
