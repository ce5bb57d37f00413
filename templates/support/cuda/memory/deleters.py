"""Objects that are kept for C code until it calls a function to say that it is done with them.

That function is libc's `time`, which stamps the eight bytes that it is given. A Python callback
would not do: the call may come on any thread, with an exception in flight, or after Python ends.
"""

import ctypes
from collections import deque
from collections.abc import Callable
from ctypes import c_size_t, c_uint64, c_void_p

from ...memory.resources import UNPINNERS

_libc = ctypes.CDLL(None)
_libc.calloc.restype = c_void_p

STAMP = ctypes.cast(_libc.time, c_void_p)
_FEW = 4


class Deleter:
    """C is to call `STAMP` with `address`, which is that of `nbytes` that it may use until then."""

    def __init__(self, nbytes: int = 8) -> None:
        self.address: int = _libc.calloc(c_size_t(1), c_size_t(nbytes))
        if not self.address:
            raise MemoryError
        self.kept: list[object] = []
        self.is_abandoned: Callable[[], bool] = lambda: False  # C will never call

    def begin(self) -> None:
        self._unstamped = c_uint64.from_address(self.address).value
        _PENDING.append(self)

    def is_over(self) -> bool:
        return c_uint64.from_address(self.address).value != self._unstamped or self.is_abandoned()


_PENDING: deque[Deleter] = deque()


def collect(every: bool) -> None:
    """Let go of what C is done with. Unless `every`, look only at the next few."""
    if not _PENDING:
        return
    for _ in range(len(_PENDING) if every else min(len(_PENDING), _FEW)):
        try:
            deleter = _PENDING.popleft()
        except IndexError:  # another thread is at it too
            return
        if deleter.is_over():
            _libc.free(c_void_p(deleter.address))
            deleter.kept.clear()
        else:
            _PENDING.append(deleter)


UNPINNERS.append(lambda: collect(every=True))
