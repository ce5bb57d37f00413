"""Frees stream-ordered memory on the stream that it was allocated on."""

import contextlib
from typing import Any

from ...errors import Error
from ...memory.buffers import as_pointer
from ...memory.resources import Claim, Resource
from ..driver import LEGACY_STREAMS, driver, must, release_with
from ..streams.addresses import stream_address
from ..streams.captures import any_capture, begun, capture_of
from ..streams.current import is_alive, keeper_of


def free_on_stream(memory: Resource, stream: Any) -> tuple[int, ...]:
    """Gives that stream, if it is known to last as long as the memory."""
    if not memory.release or not driver():
        return ()
    address, at_once = stream_address(stream, "stream"), memory.release[0]
    keeper, capture = keeper_of(address, stream), address and capture_of(address)
    memory.remembered["of capture"] = capture
    if address:
        memory.keep("stream", [keeper if keeper not in (None, True) else stream])

    def is_usable() -> bool:
        return is_alive(keeper) or address in begun()

    def must_wait() -> bool:
        return capture_of(address) not in (0, capture) if is_usable() else any_capture()

    def release(pointer: int, claim: Claim) -> None:
        if is_usable() and capture_of(address) == capture:
            release_with("cuMemFreeAsync", pointer, claim, as_pointer(address))
        elif capture:  # it is a graph's, and exists only if that has been launched
            with contextlib.suppress(Error):
                at_once(pointer, claim)
        else:
            must("cuCtxSynchronize")
            at_once(pointer, claim)

    memory.release[0], memory.must_wait = release, must_wait
    return () if keeper is None else (0 if address in LEGACY_STREAMS else address,)
