"""Keeps PyTorch's gradients right, although it does not see what a call computes or writes."""

import sys
from collections.abc import Sequence
from typing import Any

from ..memory.buffers import EXCHANGES, Buffer, Use


def _is_on_host(found: Buffer) -> bool:
    return isinstance(found.holder, memoryview) or getattr(found.holder, "is_cpu", False)


def check_gradients(uses: Sequence[Use], runs_code: bool) -> None:
    """What is read back to the host leaves the graph, as it does through `item()`."""
    for name, found, written in uses:
        tensor: Any = found.holder
        if found.is_tracked and tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
            if written or runs_code or any(e[2] and not _is_on_host(e[1]) for e in uses):
                raise ValueError(
                    f"{name} requires a gradient, but autograd cannot follow this call; make it "
                    "in a torch.autograd.Function or under torch.no_grad(), or detach the tensor"
                )


def note_write(tensor: Any) -> None:
    """So that a backward pass which needs the old values raises."""
    if exchange := EXCHANGES.get(type(tensor)):
        exchange.note_writes((tensor,))  # type: ignore[attr-defined]
    else:
        sys.modules["torch"].autograd.graph.increment_version(tensor)
