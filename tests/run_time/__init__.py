"""The code in templates/support, and the C module."""
