"""Reads the arrays of other libraries, on the host or on a device."""
