"""The kinds of parameters. `kinds.py` lists them, and `choose.py` picks one for each role."""
