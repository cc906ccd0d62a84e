"""Sampling from groups of points, and spreading results back from the sample."""

import torch
from torch import Tensor

from bench.geometry.knn import k_nearest


def sample(size: int, count: int, device: torch.device) -> Tensor:
    """`count` random indices below `size`. They repeat only once all are taken."""
    return torch.randperm(size, device=device)[torch.arange(count, device=device) % size]


def sample_each(groups: Tensor, chosen: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """(K, count) random members of each `chosen` group, and which of them are not repeats."""
    order = _shuffled_by_group(groups)
    ranked = groups[order]
    starts = torch.searchsorted(ranked, chosen)[:, None]
    sizes = torch.searchsorted(ranked, chosen, right=True)[:, None] - starts
    slots = torch.arange(count, device=groups.device)
    return order[starts + slots % sizes], slots < sizes


def sample_across(groups: Tensor, count: int) -> Tensor:
    """`count` points, of which up to half are shared out evenly so that no group is missed."""
    order = _shuffled_by_group(groups)
    ranked = groups[order]
    ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(ranked, ranked)
    share = (count // 2 // (ranks == 0).sum()).clamp(min=1)
    priority = torch.rand(len(order), device=order.device) + (ranks >= share)
    taken = order[priority.argsort()[:count]]
    return taken[sample(len(taken), count, order.device)]


def centroids(points: Tensor, groups: Tensor) -> Tensor:
    """Of groups 0, 1 and so on."""
    sizes = groups.bincount()[:, None]
    sums = points.new_zeros((len(sizes), points.shape[1]), dtype=torch.float64)
    return (sums.index_add_(0, groups, points.double()) / sizes).float()


def nearest_samples(samples: Tensor, points: Tensor, k: int) -> Tensor:
    """(N, k) the samples that are nearest to each point, nearest first."""
    return k_nearest(samples[None], points[None], min(k, len(samples)))[0][0]


def majority(votes: Tensor) -> Tensor:
    """Each row's commonest value (Equation 2). The earlier one wins a tie."""
    support = sum((votes == column[:, None]).short() for column in votes.T)
    return votes.gather(1, torch.as_tensor(support).argmax(1, keepdim=True))[:, 0]


def _shuffled_by_group(groups: Tensor) -> Tensor:
    shuffled = torch.randperm(len(groups), device=groups.device)
    return shuffled[groups[shuffled].argsort(stable=True)]
