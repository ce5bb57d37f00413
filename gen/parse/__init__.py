"""Headers to IR. Only this package knows pycparser, libclang and the compiler."""
