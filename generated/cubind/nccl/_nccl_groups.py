"""Within a group NCCL only notes each call, so its arrays are kept and ordered until the end."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref
from typing import Any

from .. import Object
from .._support.gpu.captures import capture_of
from .._support.gpu.order import fenced, streams_of
from . import raw
from ._functions import _error
from ._functions import _package as nccl


class _Thread(threading.local):
    def __init__(self) -> None:
        self.depth = 0
        self.kept: list[object] = []
        self.streams: list[int] = []  # that were current for the calls that named none


_thread = _Thread()


class CommBase(Object):
    @property
    def is_deferring(self) -> bool:
        """Whether a call would now return before NCCL has carried it out."""
        config: Any = self._resource.remembered.get("config")
        blocking = os.environ.get("NCCL_COMM_BLOCKING", config.blocking if config else 1)
        return _thread.depth > 0 or str(blocking) == "0"

    def _check(self, *others: Any) -> None:
        """`others` are the stream and the arrays."""
        if _thread.depth:
            _thread.kept.append((self, others))
            if others[0] is None and (streams := streams_of(others[1:])):
                _thread.streams += streams
                if cupy := sys.modules.get("cupy"):  # which destroys a stream with its object
                    _thread.kept.append(cupy.cuda.get_current_stream())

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
    kept, streams, _thread.kept, _thread.streams = _thread.kept, _thread.streams, [], []
    # A call that was made during a capture has been given that stream.
    with fenced([each for each in dict.fromkeys(streams) if not capture_of(each)]):
        yield
    kept.clear()


def _checked(name: str, *arguments: object) -> nccl.Status:
    status = getattr(raw, name)(*arguments)
    if status not in (nccl.Status.SUCCESS, nccl.Status.IN_PROGRESS):
        raise _error(name, status)
    return nccl.Status(status)


def group_start() -> nccl.Status:
    """`ncclResult_t ncclGroupStart()`"""
    status = _checked("ncclGroupStart")
    _thread.depth += 1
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
