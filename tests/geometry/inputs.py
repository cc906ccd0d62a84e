"""Inputs for the operators that several test modules share."""

import numpy as np
import torch


def bumpy_surface(rng, count, side):
    """Points of a wavy floor and a wall."""
    a, b = rng.uniform(0, side, (2, count))
    bump = 0.1 * np.sin(5 * a) * np.cos(3 * b) + rng.normal(0, 0.004, count)
    on_wall = rng.random(count) < 0.4
    return np.asarray(np.where(on_wall[:, None], np.c_[bump, a, b], np.c_[a, b, bump]), np.float32)


def layer(rows, outputs, kernel_volume, channels_in, channels_out, empty, device):
    torch.manual_seed(0)
    table = torch.randint(max(rows, 1), (outputs, kernel_volume))
    table[torch.rand(outputs, kernel_volume) < empty] = -1
    features, weight = (
        torch.randn(rows, channels_in),
        torch.randn(kernel_volume, channels_in, channels_out),
    )
    return [t.to(device) for t in (features, table, weight, torch.randn(outputs, channels_out))]


def with_gradients(operator, features, table, weight, upstream):
    features, weight = features.clone().requires_grad_(), weight.clone().requires_grad_()
    out = operator(features, table, weight)
    return out, *torch.autograd.grad(out, (features, weight), upstream)
