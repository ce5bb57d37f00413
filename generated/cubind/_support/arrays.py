"""Where the pickles of 0.1 and 0.2 look for the way to rebuild an array of records."""

from typing import Any


def _array_of(cls: Any, records: list[Any]) -> Any:
    return cls._cubind_unpickle_array(records)
