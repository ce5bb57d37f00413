"""All that calls CUDA. Only a package that uses it gets a copy."""
