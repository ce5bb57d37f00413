"""The one error that the command line reports without a traceback."""

import contextlib
import difflib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class InputError(Exception):
    """Something is wrong with a header, a spec, an option or the output folder."""


@contextlib.contextmanager
def about(path: object) -> Iterator[None]:
    """Gives the system's error a path, which that of a failed write lacks."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def for_each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Goes on after a failure, so that one error tells of them all."""
    results, messages = [], []
    for item in items:
        try:
            results.append(work(item))
        except InputError as error:
            messages.append(str(error))
    if messages:
        raise InputError("\n".join(dict.fromkeys(messages)))
    return results


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers the closest of the known names, if any is close."""
    matches = difflib.get_close_matches(name, list(known), n=3)
    likeness = {each: difflib.SequenceMatcher(None, each, name).ratio() for each in matches}
    matches = [each for each in matches if likeness[each] > likeness[matches[0]] - 0.1]
    return f" (did you mean {' or '.join(matches)}?)" if matches else ""
