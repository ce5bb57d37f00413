"""The name under which pickles know how to rebuild a record. It must stay."""

from .c.records import unpickle as from_buffer_copy

__all__ = ["from_buffer_copy"]
