"""The model to text, and text to files. Only this room and the templates know Python's syntax."""
