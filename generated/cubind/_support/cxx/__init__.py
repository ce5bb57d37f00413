"""C++ members over a compiled shim. Only a package that has any gets this folder."""
