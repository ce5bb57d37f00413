"""A package that has a C library and its bindings inside it."""

from ._ffi.acme import Error, is_even, mean

__all__ = ["Error", "is_even", "mean"]
