"""The kinds of parameters, from a role to a real call."""
