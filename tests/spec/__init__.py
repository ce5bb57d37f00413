"""Specs: their keys and words, and their faults."""
