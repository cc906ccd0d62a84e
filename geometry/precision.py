"""Keeps float32 arithmetic float32."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.backends import cuda, cudnn, mkldnn


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns off TF32, which cuDNN uses by default, and cuBLAS's partial sums in bfloat16.

    Autocast still applies. The caller's own choices return afterwards.
    """
    parts: list[Any] = [cudnn.conv, cudnn.rnn, cuda.matmul, mkldnn.matmul]  # type: ignore[attr-defined]
    before = [part.fp32_precision for part in parts]
    short_sums = cuda.matmul.allow_bf16_reduced_precision_reduction

    def choose(precisions: list[str], short_sums: bool) -> None:
        # torch refuses to read its older switches unless they agree with the newer ones.
        convolutions, _, products, on_cpu = precisions
        cudnn.allow_tf32 = convolutions == "tf32"
        level = "medium" if on_cpu == "bf16" else "high" if products == "tf32" else "highest"
        torch.set_float32_matmul_precision(level)
        for part, precision in zip(parts, precisions, strict=True):
            part.fp32_precision = precision
        cuda.matmul.allow_bf16_reduced_precision_reduction = short_sums

    choose(["ieee"] * len(parts), False)
    try:
        yield
    finally:
        choose(before, short_sums)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether `device` is a GPU, and the current GPU computes in bfloat16 without emulation."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
