"""Sampling from groups of points, and spreading results back from the sample."""

from itertools import pairwise

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.knn import k_nearest
from bench.geometry.rows import count_each
from bench.geometry.transfers import upload_like
from bench.methods.blocks.draws import sample


def sample_clouds(clouds: Clouds, count: int, among: int | None = None) -> Tensor:
    """(B, count) random rows of each cloud that has any, or of its first `among` rows."""
    firsts, sizes = zip(*_filled(clouds), strict=True)
    drawn = [sample(min(size, among or size), count, clouds.points.device) for size in sizes]
    return torch.stack(drawn) + upload_like(drawn[0], firsts)[:, None]


def sample_each(groups: Tensor, chosen: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """(K, count) random members of each `chosen` group, and which of them are not repeats."""
    order = _shuffled_by_group(groups)
    ranked = groups[order]
    starts = torch.searchsorted(ranked, chosen)[:, None]
    sizes = torch.searchsorted(ranked, chosen, right=True)[:, None] - starts
    slots = torch.arange(count, device=groups.device)
    return order[starts + slots % sizes], slots < sizes


def sample_across(clouds: Clouds, groups: Tensor, count: int) -> Tensor:
    """Like `sample_clouds`, but up to half are shared out evenly so that no group is missed.

    The groups must be numbered cloud after cloud.
    """
    order = _shuffled_by_group(groups)
    ranked, batch_index = groups[order], clouds.batch_index
    ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(ranked, ranked)
    in_cloud = batch_index.new_zeros(clouds.count).index_add_(0, batch_index, (ranks == 0).long())
    share = (count // 2 // in_cloud[batch_index]).clamp(min=1)
    priority = torch.rand(len(order), device=order.device) + (ranks >= share)
    ranking = priority.double().add_(batch_index, alpha=4).argsort()
    return order[ranking[sample_clouds(clouds, count, among=count)]]


def centroids(points: Tensor, groups: Tensor) -> Tensor:
    """The (N, 3) centroids of the groups of N points. Row k is group k's, or NaN if empty."""
    sums = torch.zeros_like(points, dtype=torch.float64).index_add_(0, groups, points.double())
    return (sums / count_each(groups, len(points))[:, None]).float()


def without_repeats(clouds: Clouds, values: Tensor) -> list[Tensor]:
    """Splits (B, count, …) `values` of samples by cloud, and leaves out the repeated samples."""
    return [own[:size] for own, (_, size) in zip(values, _filled(clouds), strict=True)]


def nearest_samples(clouds: Clouds, samples: Tensor, k: int) -> Tensor:
    """(N, k) the samples of its cloud that are nearest to each point, nearest first.

    They are given as rows of the samples `without_repeats`, joined.
    """
    sampled = without_repeats(clouds, clouds.points[samples])
    k, first, found = min(k, max(map(len, sampled))), 0, []
    for own, asked in zip(sampled, filter(len, clouds.split(clouds.points)), strict=True):
        [near], _ = k_nearest(own[None], asked[None], min(k, len(own)))
        # A cloud with fewer samples than that lets them vote again.
        found.append((near if len(own) >= k else near.repeat(1, k)[:, :k]) + first)
        first += len(own)
    return torch.cat(found)


def majority(votes: Tensor) -> Tensor:
    """Each row's commonest value (Equation 2). The earlier one wins a tie."""
    support = sum((votes == column[:, None]).short() for column in votes.T)
    return votes.gather(1, torch.as_tensor(support).argmax(1, keepdim=True))[:, 0]


def _filled(clouds: Clouds) -> list[tuple[int, int]]:
    """The first row and the size of each cloud that has a point."""
    return [(first, end - first) for first, end in pairwise(clouds.offsets) if end > first]


def _shuffled_by_group(groups: Tensor) -> Tensor:
    shuffled = torch.randperm(len(groups), device=groups.device)
    return shuffled[groups[shuffled].argsort(stable=True)]
