"""Keeps a triangular solve's analysis true to the matrix that it is used with."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, ClassVar

from .. import Object
from .._support import call
from .._support.cuda.memory.staging import Wanted, kept_memory
from .._support.cuda.streams.captures import capture_of
from .._support.cuda.streams.handles import stream_for
from .._support.memory.buffers import Buffer
from ._functions import _package as cusparse


def _shape(matrix: Any) -> tuple[Any, ...]:
    rows, columns, _, _, _, order = cusparse.const_dn_mat_get(matrix)
    return rows, columns, order


def _attributes(matrix: Any) -> list[int]:
    known = cusparse.SpMatAttribute
    return [matrix.get_attribute(each) for each in (known.FILL_MODE, known.DIAG_TYPE)]


def _subject(matrix: Any, *options: Any) -> dict[str, Any]:
    """All that an analysis depends on."""
    said = [call.setting(_shape, e) if isinstance(e, Object) else int(e) for e in options]
    said += call.setting(_attributes, matrix)
    return {"matrix": matrix, "options": said, **matrix._changes()}


class _Analysis(Object):
    _routine: ClassVar[str]
    _has_repeatable_checks = True

    def _stage(self, found: Buffer, nbytes: Any, *others: Any) -> Any:
        """The analysis goes to memory that no other call can spoil.

        That is new for a new buffer, since a captured solve may still read the old.
        """

        @contextmanager
        def analysing(stream: int) -> Any:
            known = self._resource.remembered
            known.pop("subject", None)
            is_same = known.get("buffer") == found.address != 0
            known["buffer"] = found.address
            yield kept_memory(self, "analysis", nbytes, stream, anew=not is_same)
            known["subject"] = _subject(*others)
            self._resource.change()

        if not self._resource.owned and type(found) is Wanted:
            raise ValueError("a borrowed descriptor cannot keep an analysis; give a buffer")
        return analysing if self._resource.owned else None

    def _options(self, *problem: Any) -> tuple[Any, ...]:
        """From a solve's arguments, what the spec gives to `_stage`."""
        raise NotImplementedError

    def _check(self, *others: Any) -> None:
        analysed: Any = self._resource.remembered.get("subject")
        if analysed is None:
            return
        if others[0] == "update":
            self._resource.change()
            return _update(analysed, others[1])
        _, handle, *problem = others
        matrix, *options = self._options(*problem)
        if _subject(matrix, *options) != analysed:
            if capture_of(stream_for(handle, problem)):
                raise ValueError("the matrix has changed; repeat the analysis before the capture")
            getattr(cusparse, f"{self._routine}_analysis")(handle, *problem, self, None)


def _update(analysed: dict[str, Any], part: int) -> None:
    """The caller gives the analysis new values: all of them if `part` is zero, or the diagonal."""
    if (count := analysed["matrix"]._changes().get("new values")) != analysed.get("new values"):
        if part:
            raise ValueError(
                "the matrix has new values; update all of them, or repeat the analysis"
            )
        analysed["new values"] = count


class SpSVBase(_Analysis):
    _routine = "spsv"

    def _options(self, *problem: Any) -> tuple[Any, ...]:
        operation, _, matrix, _, _, compute_type, _ = problem
        return matrix, operation, compute_type


class SpSMBase(_Analysis):
    _routine = "spsm"

    def _options(self, *problem: Any) -> tuple[Any, ...]:
        operation, other, _, matrix, right, _, compute_type, _ = problem
        return matrix, operation, compute_type, other, right
