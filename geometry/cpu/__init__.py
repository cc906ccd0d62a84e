"""Numba kernels that are too long to stand beside their operator."""
