"""The kinds of parameters, in files that are named as in the generator's `parameters`."""
