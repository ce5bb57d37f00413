"""What the names in a header and its spec mean: Python names, types, handles, tables and roles."""
