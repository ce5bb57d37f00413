"""A range of a thread's time, as a `with` block or a decorator."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import Self

from .._support import call
from .._support.call.assignments import NoNewAttributes
from ._functions import _package as nvtx


class Range(ContextDecorator, NoNewAttributes):
    """It may be entered any number of times, and on any thread."""

    def __init__(
        self,
        message: str | nvtx.RegisteredString,
        *,
        color: int | None = None,
        category: int = 0,
        payload: float | None = None,
        domain: nvtx.Domain | None = None,
    ) -> None:
        """`color` is 0xAARRGGBB. `payload` is a number for the tool to show."""
        self._domain, self._event = domain, nvtx.EventAttributes(category=category)
        if isinstance(message, nvtx.RegisteredString):
            self._event.messageType = nvtx.MessageType.REGISTERED
            self._event.message.registered = message
        else:
            self._event.messageType = nvtx.MessageType.ASCII
            self._event.message.ascii = call.text(message, "message")
        if color is not None:
            self._event.colorType, self._event.color = nvtx.ColorType.ARGB, color
        if hasattr(payload, "__index__"):
            self._event.payloadType = nvtx.PayloadType.INT64
            self._event.payload.llValue = payload  # type: ignore[assignment]
        elif payload is not None:
            self._event.payloadType = nvtx.PayloadType.DOUBLE
            self._event.payload.dValue = payload

    def __enter__(self) -> Self:
        if self._domain is None:
            nvtx.range_push_ex(self._event)
        else:
            nvtx.domain_range_push_ex(self._domain, self._event)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._domain is None:
            nvtx.range_pop()
        else:
            nvtx.domain_range_pop(self._domain)
