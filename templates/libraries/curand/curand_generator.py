"""Keeps a captured generator from giving the same numbers at each replay."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from .._support.cuda.streams.captures import capture_of
from .._support.memory.buffers import Buffer
from ._functions import _package as curand
from ._unasked_stream import RemembersStream

# Part of these generators' position is on the host, and so is fixed in a captured graph.
_REPEATING = "PSEUDO_MTGP32", "PSEUDO_MT19937", "PSEUDO_PHILOX", "QUASI"


class GeneratorBase(RemembersStream):
    _has_repeatable_checks = True

    def _check(self, *others: Any) -> None:
        """`others` says whether the call leaves its state on the device seeded."""
        self._resource.owner.remembered["is seeded"] = others[0] == "seeded"
        self._resource.change()

    def _is_on_device(self) -> bool:
        return self._resource.owner.remembered.get("buffers on device") is not False

    def _stage(self, found: Buffer, nbytes: Any, *others: Any) -> Any:
        known = self._resource.owner.remembered
        is_seeding = known.get("buffers on device") and not known.get("is seeded")
        return partial(self._seeding, found) if is_seeding else None

    def _seeding(self, found: Buffer, stream: int) -> Any:
        if stream and capture_of(stream):
            raise ValueError(
                "the generator would be seeded anew at each replay; "
                "call generate_seeds() before the capture"
            )
        self._check("seeded")
        return nullcontext(found)

    def _capturing(self, stream: int) -> AbstractContextManager[object]:
        known: Any = self._resource.owner.remembered
        if "rng_type" in known and (name := curand.RngType(known["rng_type"]).name).startswith(
            _REPEATING
        ):
            raise ValueError(
                f"a captured {name} generator could give the same numbers at each replay; "
                "use PSEUDO_XORWOW or PSEUDO_MRG32K3A"
            )
        return super()._capturing(stream)
