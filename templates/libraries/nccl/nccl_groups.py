"""Within a group NCCL only notes each call, so its arrays are kept and ordered until the end."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref
from typing import Any

from .. import Object
from .._support.call.native import SUSPENDED
from .._support.cuda.streams.addresses import stream_address
from .._support.cuda.streams.current import Arrays, choose, keeper_of
from .._support.cuda.streams.order import running_on
from . import raw
from ._functions import _error
from ._functions import _package as nccl


class _Thread(threading.local):
    def __init__(self) -> None:
        self.depth = 0
        self.calls: list[tuple[Any, ...]] = []  # for each, the arguments of `running_on`


_thread = _Thread()


class CommBase(Object):
    _has_repeatable_checks = True  # since within a group, the C module is suspended

    @property
    def is_deferring(self) -> bool:
        """Whether a call would now return before NCCL has carried it out."""
        config: Any = self._resource.remembered.get("config")
        blocking = os.environ.get("NCCL_COMM_BLOCKING", config.blocking if config else 1)
        return _thread.depth > 0 or str(blocking) == "0"

    def _check(self, *others: Any) -> None:
        """`others` are the stream and the arrays."""
        if _thread.depth:
            given, found = others[0], Arrays(others[1:])
            streams = found.streams() if given is None else []
            stream = choose(streams) if given is None else stream_address(given, "stream")
            streams += found.freed_on if given is None else ()
            used = self, others[1:]
            _thread.calls.append((stream, streams, found, used, given or keeper_of(stream)))

    def __exit__(self: Any, *exception: object) -> None:
        """After an exception it is aborted, since closing would wait for the other ranks."""
        if exception[0] is not None and not self.closed and self._resource.owned:
            nccl.comm_abort(self)
        self.close()


@contextmanager
def _ending() -> Iterator[None]:
    _thread.depth = max(_thread.depth - 1, 0)
    if _thread.depth:
        yield
        return
    calls, _thread.calls = _thread.calls, []
    SUSPENDED.pop(threading.current_thread(), None)
    with ExitStack() as orders:
        for each in calls:
            orders.enter_context(running_on(*each))
        yield


def _checked(name: str, *arguments: object) -> nccl.Status:
    status = getattr(raw, name)(*arguments)
    if status not in (nccl.Status.SUCCESS, nccl.Status.IN_PROGRESS):
        raise _error(name, status)
    return nccl.Status(status)


def group_start() -> nccl.Status:
    """`ncclResult_t ncclGroupStart()`"""
    status = _checked("ncclGroupStart")
    _thread.depth += 1
    SUSPENDED[threading.current_thread()] = None
    return status


def group_end() -> nccl.Status:
    """`ncclResult_t ncclGroupEnd()`"""
    with _ending():
        return _checked("ncclGroupEnd")


def group_simulate_end() -> nccl.SimInfo:
    """`ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t *simInfo)`"""
    with _ending():
        _checked("ncclGroupSimulateEnd", byref(info := nccl.SimInfo()))
    return info
