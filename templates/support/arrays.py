"""The name under which pickles know how to rebuild an array of records. It must stay."""

from .c.arrays import _array_of

__all__ = ["_array_of"]
