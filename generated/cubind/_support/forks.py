"""Keeps a fork from landing in the middle of another thread's import, load or build.

The child would have that thread's locks, Python's own among them, and no thread to release them.
"""

import os
from _thread import RLock, get_ident

_PATIENCE = 10.0  # seconds, since the other thread may be waiting for the one that forks
_LOCKS: dict[object, RLock] = {}
_OF_THREADS: dict[int, RLock] = {}
_HELD: list[RLock] = []
_gate = RLock()


def lock(key: object) -> RLock:
    """The one for `key`. A forked child gets another."""
    return _LOCKS.get(key) or _LOCKS.setdefault(key, RLock())


def delayed() -> RLock:
    """While this thread holds it, a fork on any other waits."""
    if (own := _OF_THREADS.get(get_ident())) is None:
        with _gate:
            own = _OF_THREADS[get_ident()] = RLock()
    return own


def _wait() -> None:
    _gate.acquire()
    _HELD.extend(each for each in _OF_THREADS.values() if each.acquire(timeout=_PATIENCE))


def _go_on() -> None:
    while _HELD:
        _HELD.pop().release()
    _gate.release()


def _start_afresh() -> None:
    _go_on()
    _LOCKS.clear()
    _OF_THREADS.clear()


os.register_at_fork(before=_wait, after_in_parent=_go_on, after_in_child=_start_afresh)
