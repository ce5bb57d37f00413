"""Headers to IR: what is read, and that its numbers are the compiler's."""
