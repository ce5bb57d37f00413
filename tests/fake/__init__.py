"""A fake driver and a fake cuBLAS, for the code that only a GPU would otherwise reach."""
