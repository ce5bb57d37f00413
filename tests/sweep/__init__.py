"""Calls each function again with one argument wrong, and counts crashes and sticky GPU faults.

`python -m tests.sweep` needs a GPU. The functions and their parameters come from each api.json,
and the right arguments from the calls that tests/gpu and tests/libraries make.
"""
