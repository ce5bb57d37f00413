"""The kinds of parameters that know of devices, named as in the generator's `parameters`."""
