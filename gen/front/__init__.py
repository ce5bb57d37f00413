"""Headers to IR. Only this room knows pycparser, libclang and the compiler."""
