"""Groups a library's functions into classes."""
