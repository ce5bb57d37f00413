"""C++ and CUDA headers, from the parser to the shim."""
