"""Finds, checks and loads a shared library or a shim, and gives its symbols to `raw`."""
