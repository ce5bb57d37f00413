"""Python code that C runs: callbacks and finalizers. Neither can raise to its caller."""

from __future__ import annotations

import ctypes
import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

# Threads of a library's own that are running a callback, where it may forbid calls into itself.
_LIBRARY_THREADS: set[int] = set()
_hooked = False
# By their code, the `__del__` methods that are run again after a Ctrl-C.
FINALIZERS: dict[object, Callable[[Any], None]] = {}


def on_library_thread() -> bool:
    return bool(_LIBRARY_THREADS) and get_ident() in _LIBRARY_THREADS


def raise_later(interrupt: BaseException, frame: FrameType | None) -> bool:
    """Raise a Ctrl-C in `frame` as soon as that goes on. False if there is no such frame.

    Sending the signal again would not do: it would land in the next finalizer or callback.
    A trace function is the one way that Python has to raise in a chosen frame.
    """
    if frame is None:
        return False

    debugger, its_trace, profiler = sys.gettrace(), frame.f_trace, sys.getprofile()

    def restore(*event: object) -> None:
        sys.setprofile(profiler)
        sys.settrace(debugger)
        frame.f_trace, frame.f_trace_opcodes = its_trace, False

    def trace(*event: object) -> Any:
        if debugger is not None:  # raising ends all tracing, so the next call starts it again
            sys.setprofile(restore)
        raise interrupt

    frame.f_trace, frame.f_trace_opcodes = trace, True
    sys.settrace(lambda *event: None)
    return True


def catch_interrupts_on_entry() -> None:
    """A Ctrl-C may strike before the first line of a callback or a finalizer, out of any `try`."""
    global _hooked
    if _hooked:
        return
    _hooked, earlier = True, sys.unraisablehook

    def hook(report: Any) -> None:
        frame = report.exc_traceback and report.exc_traceback.tb_frame
        if frame and isinstance(report.exc_value, KeyboardInterrupt):
            if finalizer := FINALIZERS.get(frame.f_code):
                finalizer(frame.f_locals["self"])
            is_ours = finalizer or frame.f_globals is globals()
            if is_ours and raise_later(report.exc_value, sys._getframe().f_back):
                return
        earlier(report)

    sys.unraisablehook = hook


def _report(error: BaseException) -> None:
    """Send an exception to `sys.unraisablehook`, which only C can do properly."""

    def callback() -> None:
        raise error

    ctypes.CFUNCTYPE(None)(callback)()


def entry(function: Callable[..., Any], failed: object) -> Callable[..., Any]:
    """`function` as C is to call it. C gets `failed` if it raises."""
    catch_interrupts_on_entry()

    def enter(*arguments: Any) -> Any:
        try:
            if sys._getframe().f_back is not None:
                return function(*arguments)
            _LIBRARY_THREADS.add(get_ident())
            try:
                return function(*arguments)
            finally:
                _LIBRARY_THREADS.discard(get_ident())
        except BaseException as error:
            is_interrupt = isinstance(error, KeyboardInterrupt)
            if not (is_interrupt and raise_later(error, sys._getframe().f_back)):
                _report(error)
            return failed

    return enter
