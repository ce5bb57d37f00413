"""What becomes a function or a class, and what stays in `raw`."""
