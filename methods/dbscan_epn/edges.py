"""Edge points of objects, and their binary projections (paper, 3.3 and 4.3)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.neighbours import nearest_neighbours
from bench.geometry.transfers import upload_like
from bench.settings import setting

MAP_SIDE = 32
PLANES = ((0, 1), (1, 2), (0, 2))

_SEARCH_RADIUS = 1.0
_FLATTEST = 25
_PADDING = 0.2
_REACH = 0.03
# Nodes are at least 2 × _PADDING / 31 apart, so these hold all that are within _REACH.
_WINDOW = range(-2, 4)


@dataclass(frozen=True)
class EdgeConfig:
    scale: Literal["flattest", "nearest"] = setting(
        "flattest",
        "Compare a point's shift with the object's 25 smallest, or with its spacing.",
        affects="weights",
    )
    neighbours: int = setting(
        10, "A shift is to the centroid of this many neighbours.", 1, 1023, affects="weights"
    )
    multipliers: tuple[float, ...] = setting(
        (10.0,),
        "The paper's λ. An edge's shift is more than this times the scale.",
        0,
        affects="weights",
    )

    def __post_init__(self) -> None:
        if not self.multipliers:
            raise ValueError("multipliers needs a value")


def find_edges(points: Tensor, distinct: Tensor, config: EdgeConfig) -> Tensor:
    """The (K, N, multipliers) mask of which of each object's (K, N, 3) points are edges.

    `distinct` marks each object's first points, which the others repeat in turn. Repeats would
    be each other's neighbours, so they only copy their results.
    """
    batch_index, slots = distinct.nonzero().unbind(1)
    clouds = Clouds(points[batch_index, slots], batch_index, len(points))
    near = nearest_neighbours(clouds, _SEARCH_RADIUS, config.neighbours + 1).long()
    own = torch.arange(len(near), device=near.device)[:, None]
    others = (near >= 0) & (near != own)
    offsets = (clouds.points[near] - clouds.points[:, None]) * others[..., None]
    shifts = points.new_full(distinct.shape, torch.inf)
    shifts[batch_index, slots] = offsets.sum(1).norm(dim=1) / others.sum(1).clamp(min=1)
    if config.scale == "flattest":
        flattest = shifts.topk(min(_FLATTEST, shifts.shape[1]), largest=False).values
        scales = flattest.nan_to_num(posinf=torch.nan).nanmean(1, keepdim=True)
    else:
        scales = torch.zeros_like(shifts)
        scales[batch_index, slots] = torch.where(others, offsets.norm(dim=2), torch.inf).amin(1)
    edges = shifts[..., None] > scales[..., None] * upload_like(shifts, config.multipliers)
    originals = torch.arange(distinct.shape[1], device=near.device) % distinct.sum(1, keepdim=True)
    return edges.gather(1, originals[..., None].expand_as(edges))


def binary_maps(points: Tensor, edges: Tensor) -> Tensor:
    """(K, 3 × multipliers, 32, 32) the edge points projected on xy, yz and xz.

    The nodes span the object's bounds and 0.2 m more. One is set within 0.03 m of a point.
    """
    low = points.amin(1) - _PADDING
    pitch = (points.amax(1) + _PADDING - low) / (MAP_SIDE - 1)
    objects, slots, layers = edges.nonzero().unbind(1)
    places = (points[objects, slots] - low[objects]) / pitch[objects]
    nodes = (places.long()[..., None] + upload_like(objects, _WINDOW)).clamp(0, MAP_SIDE - 1)
    gaps = ((nodes - places[..., None]) * pitch[objects, :, None]).square()
    maps = points.new_zeros(len(points), edges.shape[2], len(PLANES), MAP_SIDE, MAP_SIDE)
    for plane, (a, b) in enumerate(PLANES):
        k, i, j = (gaps[:, a, :, None] + gaps[:, b, None] <= _REACH**2).nonzero().unbind(1)
        maps[objects[k], layers[k], plane, nodes[k, a, i], nodes[k, b, j]] = maps.new_ones(())
    return maps.flatten(1, 2)
