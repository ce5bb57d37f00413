"""C's types in memory, and the calls of `raw`. Each file loads by itself, as it is needed."""
