"""Writes the model's names, types and expressions as Python."""
