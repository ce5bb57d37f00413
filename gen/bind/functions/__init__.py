"""Puts each function together: its parameters, its result, and the rules for the whole call."""
