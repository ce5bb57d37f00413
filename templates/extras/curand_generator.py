"""Keeps a captured generator from giving the same numbers at each replay."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from typing import Any

from .._support.c.buffers import Buffer
from .._support.gpu.captures import capture_of
from ._functions import _package as curand
from ._unasked_stream import RemembersStream

# Part of these generators' position is on the host, and so is fixed in a captured graph.
_REPEATING = "PSEUDO_MTGP32", "PSEUDO_MT19937", "PSEUDO_PHILOX", "QUASI"


class GeneratorBase(RemembersStream):
    def _check(self, *others: Any) -> None:
        """`others` says whether the call leaves its state on the device seeded."""
        self._resource.owner.remembered["is seeded"] = others[0] == "seeded"

    def _stage(self, found: Buffer, nbytes: Any, *others: Any) -> Any:
        is_on_device = self._resource.owner.remembered.get("buffers on device")
        return partial(self._generating, found) if is_on_device else None

    def _generating(self, found: Buffer, stream: int) -> Any:
        made: Any = self._resource.owner.remembered
        if stream and capture_of(stream):
            if (name := curand.RngType(made["rng_type"]).name).startswith(_REPEATING):
                raise ValueError(
                    f"a captured {name} generator could give the same numbers at each replay; "
                    "use PSEUDO_XORWOW or PSEUDO_MRG32K3A"
                )
            if not made.get("is seeded"):
                raise ValueError(
                    "the generator would be seeded anew at each replay; "
                    "call generate_seeds() before the capture"
                )
        made["is seeded"] = True
        return nullcontext(found)
