"""The model to text, and text to files."""
