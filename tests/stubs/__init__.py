"""Every Pythonic function, called against libraries that only note what they are given.

`python -m tests.stubs LIBRARY` prints a line for each call: the smallest arrays that it accepts,
what reaches C, and what it returns. tests/parameters/test_stubs.py compares those with `expected/`.
"""
