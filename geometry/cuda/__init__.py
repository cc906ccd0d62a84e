"""Triton kernels. None is autotuned, and none is compiled again for another input size."""
