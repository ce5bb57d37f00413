"""C's types in memory, and the life of a handle. Each file loads by itself, as it is needed."""
