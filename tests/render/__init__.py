"""The generated files, and what editors and `help` see of them."""
