"""Where the pickles of 0.1 and 0.2 look for the way to rebuild a record."""

from .memory.records import from_buffer_copy

__all__ = ["from_buffer_copy"]
