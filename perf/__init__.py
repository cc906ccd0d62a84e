"""Benchmarks of scanbench beside its peers. Run `python -m perf --help`."""
