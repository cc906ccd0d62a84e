"""Losses that methods share."""

import torch
from torch import Tensor, nn

from bench.geometry.rows import count_each


def no_loss(module: nn.Module) -> Tensor:
    """A loss of zero, for a batch with nothing to learn. Every parameter still gets a gradient."""
    return torch.stack([parameter.sum() for parameter in module.parameters()]).sum() * 0


def object_weights(instance_ids: Tensor, objects: int) -> Tensor:
    """Weighs samples by their instance ids, higher where an object has few of them.

    Along the last axis, the weights of samples on an object have a mean of 1. An id of −1 gets 0.
    """
    real = instance_ids >= 0
    weights = count_each(instance_ids.flatten() + 1, objects + 1)[instance_ids + 1] ** -0.5
    mean = (weights * real).sum(-1, keepdim=True) / real.sum(-1, keepdim=True)
    return (weights / mean).where(real, 0)
