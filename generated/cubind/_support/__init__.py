"""Run-time support for generated bindings. Private: use what the packages export.

These modules avoid importing `typing`, which takes longer to load than all of them together.
"""
