"""The C or C++ file through which a package calls what ctypes cannot."""
