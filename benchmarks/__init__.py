"""cubind beside its peers. Run `make bench`, or `python -m benchmarks [GROUP ...]`."""
