"""Losses that methods share."""

import torch
from torch import Tensor, nn


def no_loss(module: nn.Module) -> Tensor:
    """Zero, for a batch with nothing to learn from. Every parameter still gets its gradient."""
    return torch.stack([parameter.sum() for parameter in module.parameters()]).sum() * 0


def object_weights(owners: Tensor) -> Tensor:
    """Weights of mean 1 for samples of objects, higher where an object has few of them."""
    weights = owners.bincount()[owners] ** -0.5
    return weights / weights.mean()
